"""Frozen pretrained encoders for pictures and text, in JAX."""
