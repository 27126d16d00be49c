"""The types that every part shares. docs/extending.md introduces them."""
