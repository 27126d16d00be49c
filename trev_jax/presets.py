"""The schedules that users' configs import."""

from trev_jax.config.presets import VARIANTS, cifar, lenet, paper, quick, schedule, shorten

__all__ = ["VARIANTS", "cifar", "lenet", "paper", "quick", "schedule", "shorten"]
