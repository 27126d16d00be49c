"""Theorem 1's bound, for users' scripts."""

from trev_jax.methods.bound import Bound, covered, generalisation_bound

__all__ = ["Bound", "covered", "generalisation_bound"]
