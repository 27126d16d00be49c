"""Users' own tables, arrays and pictures, and their features."""
