"""Learning from noisy labels with T-Revision."""

from trev_jax import losses
from trev_jax.config.keys import default_config
from trev_jax.config.loading import load_config
from trev_jax.estimator import TRevisionClassifier
from trev_jax.noise_estimate import estimate_noise
from trev_jax.runs.experiment import load as load_data
from trev_jax.runs.experiment import train_and_evaluate
from trev_jax.scoring import noisy_scorer

__all__ = [
    "TRevisionClassifier",
    "default_config",
    "estimate_noise",
    "load_config",
    "load_data",
    "losses",
    "noisy_scorer",
    "train_and_evaluate",
]
