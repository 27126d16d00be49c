"""DivideMix (Li et al., 2020): two networks divide the labels for each other, and use MixMatch."""

import warnings
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import log_softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import minmax_scale

from trev_jax.core.noisy_data import NoisyData
from trev_jax.methods.base import Recipe, Result
from trev_jax.training.batch import Batch
from trev_jax.training.stage import Objective, Stage
from trev_jax.training.state import Model
from trev_jax.training.trainer import Trainer

_OTHER = {"network": "peer", "peer": "network"}
_RAMP_EPOCHS = 16


def dividemix(
    trainer: Trainer,
    recipe: Recipe,
    *,
    warmup_share: float = 10 / 300,
    unlabelled_weight: float = 25.0,
    threshold: float = 0.5,
    temperature: float = 0.5,
    alpha: float = 4.0,
    confidence_penalty: float = 0.0,
) -> Result:
    """Treats the labels with large losses as missing, and learns from those rows without them.

    Like the original, it pulls the mean prediction towards equal classes, which does not suit rare
    ones. The authors take a `warmup_share` of 30/300 for CIFAR-100, an `unlabelled_weight` of 0
    for 20% or asymmetric noise, and a `confidence_penalty` of 1 for asymmetric noise. It departs
    from their code in these ways:

    - Both networks pass together over all rows, where theirs take turns over their labelled rows.
    - A batch's rows are divided as they come, where theirs has 64 labelled and 64 unlabelled ones.
      Each loss is a mean over its own part.
    - MixUp's partners are drawn with replacement, and the mean prediction is taken, with weights
      that make each part count half.
    - The warm-up takes the mean loss of two views, and not of one.
    - The classifier is the first network, and not the sum of both networks' logits.
    - The latest losses are divided, where at 90% noise theirs are averaged over five epochs.

    Args:
      trainer: Holds the data.
      recipe: Holds the schedule, `initialise`.
      warmup_share: The share of the epochs that are plain cross-entropy. At least one is.
      unlabelled_weight: λᵤ, the weight of the unlabelled rows' loss, from 16 epochs after warm-up.
      threshold: τ. A label is kept if its chance of being clean is higher.
      temperature: Sharpens the targets.
      alpha: MixUp draws its proportion from Beta(α, α).
      confidence_penalty: The weight of the negative entropy in the warm-up.
    """
    needs = {
        "a warmup_share from 0 to 1": 0 <= warmup_share <= 1,
        "an unlabelled_weight of 0 or more": unlabelled_weight >= 0,
        "a threshold from 0 to below 1": 0 <= threshold < 1,
        "a positive temperature": temperature > 0,
        "a positive alpha": alpha > 0,
        "a confidence_penalty of 0 or more": confidence_penalty >= 0,
    }
    for need, met in needs.items():
        if not met:
            raise ValueError(f"dividemix needs {need}.")
    warmup = max(round(warmup_share * recipe.initialise.epochs), 1)
    loss = DivideMix(warmup, unlabelled_weight, threshold, temperature, alpha, confidence_penalty)
    stage = Stage("train", loss, recipe.initialise)
    return Result.counted(trainer, trainer.run(stage, trainer.initial_model(peer=True)))


@dataclass(frozen=True)
class DivideMix(Objective):
    """Its memory holds, for each network, the other's chance that each row's label is clean.

    The warm-up is the same step with every label clean and nothing mixed, so that one schedule
    and one optimiser run through both parts.
    """

    warmup_epochs: int
    unlabelled_weight: float
    threshold: float
    temperature: float
    alpha: float
    confidence_penalty: float

    def init(self, data: NoisyData) -> dict[str, np.ndarray]:
        return {name: np.ones(len(data.labels), np.float32) for name in _OTHER}

    def before_epoch(self, trainer: Trainer, model: Model, epoch: int) -> dict[str, np.ndarray]:
        clean, rows = self.init(trainer.data), trainer.data.train
        if epoch < self.warmup_epochs:
            return clean
        for name, other in _OTHER.items():
            log_posterior = log_softmax(trainer.logits(model, rows, other), axis=1)
            loss = -log_posterior[np.arange(len(rows)), trainer.data.labels[rows]]
            seed = int(trainer.rng("mixture", other, epoch).integers(2**31))
            clean[name][rows] = clean_chance(loss, seed)
        return clean

    def __call__(
        self, batch: Batch, memory: dict[str, jax.Array]
    ) -> tuple[jax.Array, dict[str, jax.Array]]:
        proportion_key, *partner_keys = jax.random.split(batch.key, 3)
        drawn = jax.random.beta(proportion_key, self.alpha, self.alpha, (2,))
        proportions = jnp.where(batch.epoch < self.warmup_epochs, 1, jnp.maximum(drawn, 1 - drawn))
        total = jnp.zeros(())
        for number, name in enumerate(_OTHER):
            views = jnp.concatenate([batch.view(2 * number), batch.view(2 * number + 1)])
            clean = memory[name][batch.rows]
            targets = jnp.tile(self._targets(batch, name, views, clean), (2, 1))
            labelled = jnp.tile(clean > self.threshold, 2)
            partners = jax.random.choice(
                partner_keys[number], len(views), (len(views),), p=_balanced(labelled)
            )
            views, targets = (_mixed(x, partners, proportions[number]) for x in (views, targets))
            total += self._loss(batch.logits(views, name), targets, labelled, batch.epoch)
        return total, memory

    def _targets(self, batch: Batch, name: str, views: jax.Array, clean: jax.Array) -> jax.Array:
        """Co-refined labels for the labelled rows and co-guessed ones for the rest, sharpened."""
        own = _mean_over_views(jax.lax.stop_gradient(batch.logits(views, name)))
        other = _mean_over_views(batch.predict(views, _OTHER[name]))
        clean = clean[:, None]
        refined = clean * jax.nn.one_hot(batch.labels, own.shape[1]) + (1 - clean) * own
        targets = jnp.where(clean > self.threshold, refined, (own + other) / 2)
        return jax.nn.softmax(jnp.log(targets) / self.temperature)

    def _loss(
        self, logits: jax.Array, targets: jax.Array, labelled: jax.Array, epoch: jax.Array
    ) -> jax.Array:
        """One network's loss on its mixed views."""
        log_posterior = jax.nn.log_softmax(logits)
        posterior = jnp.exp(log_posterior)
        cross_entropy = -jnp.sum(targets * log_posterior, axis=1)
        squared_error = jnp.mean((posterior - targets) ** 2, axis=1)
        supervised = jnp.sum(_normalised(labelled) * cross_entropy)
        unsupervised = jnp.sum(_normalised(~labelled) * squared_error)
        ramp = jnp.clip((epoch - self.warmup_epochs) / _RAMP_EPOCHS, 0, 1)

        confidence = self.confidence_penalty * jnp.sum(posterior * log_posterior, axis=1).mean()
        log_mean = jax.nn.logsumexp(log_posterior, axis=0, b=_balanced(labelled)[:, None])
        from_uniform = -jnp.log(len(log_mean)) - log_mean.mean()  # KL(uniform ‖ mean posterior)
        penalty = jnp.where(epoch < self.warmup_epochs, confidence, from_uniform)
        return supervised + ramp * self.unlabelled_weight * unsupervised + penalty


def clean_chance(loss: np.ndarray, seed: int) -> np.ndarray:
    """Each loss's chance of belonging to the lower of two Gaussians."""
    scaled = minmax_scale(loss.astype(float))[:, None]
    mixture = GaussianMixture(2, max_iter=10, tol=1e-2, reg_covar=5e-4, random_state=seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # It is meant to stop early.
        mixture.fit(scaled)
    return mixture.predict_proba(scaled)[:, mixture.means_.argmin()]


def _mean_over_views(logits: jax.Array) -> jax.Array:
    return jax.nn.softmax(logits).reshape(2, -1, logits.shape[1]).mean(axis=0)


def _mixed(values: jax.Array, partners: jax.Array, proportion: jax.Array) -> jax.Array:
    return proportion * values + (1 - proportion) * values[partners]


def _balanced(labelled: jax.Array) -> jax.Array:
    """Weights under which a batch is half labelled and half unlabelled, as the original's are."""
    weights = _normalised(labelled) + _normalised(~labelled)
    return weights / weights.sum()


def _normalised(chosen: jax.Array) -> jax.Array:
    """The weights of a mean over the chosen rows; zeros if there are none."""
    weights = chosen.astype(jnp.float32)
    return weights / jnp.maximum(weights.sum(), 1)
