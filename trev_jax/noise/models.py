"""The noise models: one T for all labels, or a T for each annotator.

docs/how-it-works.md explains them. `tag_noise.py` has one more.
"""

import functools
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from trev_jax.core import evidence, priors, tuned
from trev_jax.core.annotations import Annotations
from trev_jax.core.noise_model import NoiseFit, NoiseModel, Predictions
from trev_jax.core.priors import Prior
from trev_jax.core.votes import Votes
from trev_jax.noise import (
    averaging,
    calibration,
    crowd,
    intervals,
    likelihood,
    probabilities,
    sampling,
)
from trev_jax.noise.tag_noise import TagNoise

_NO_FEATURES = (
    "Without features or an audit, how many labels are wrong cannot be known yet, and none is "
    "flagged. Any confidence still ranks them."
)


def default(
    annotations: Annotations, prior: Prior | None = None, reading: str = "auto"
) -> NoiseModel:
    """The model that suits these annotations. `reading` is one of `averaging.READINGS`."""
    if reading not in averaging.READINGS:
        raise ValueError(
            f"Unknown reading {reading!r}. Choose from {', '.join(averaging.READINGS)}."
        )
    if annotations.tags:
        return TagNoise.of(annotations)
    votes, identity = annotations.votes, np.eye(len(annotations.classes))
    prior = prior or priors.prior(len(identity))
    if not votes:
        return SingleTransition(annotations, identity, prior, reading)
    if not votes.overlap:
        return SparseVotes(annotations, identity, prior, reading)
    model = OverlappingVotes(annotations, identity, prior, crowd.fit(votes, prior))
    return model.with_transition(prior.estimate(evidence.tally(model.soft_labels, model.labels)))


@dataclass(frozen=True)
class SingleTransition(NoiseModel):
    """Each label is drawn through the same T.

    Attributes:
      reading: What a label that disagrees with the features is: `noise`, `overlap` between
        classes, or `auto` to let the data decide.
    """

    reading: str = "auto"

    def calibrated(self, logits: np.ndarray) -> tuple[np.ndarray, Self]:
        """The logits at their best temperature and bias, and the T that is likeliest with them."""
        logits, transition = calibration.calibrate(logits, self.labels, self.transition, self.prior)
        return logits, self.with_transition(transition)

    def fit(self, predictions: Predictions) -> NoiseFit:
        if (imputed := self.annotations.imputed).any() and not imputed.all():
            return self._fit_given_labels(predictions)
        if predictions.probabilities is not None:
            return probabilities.fit(self, predictions.probabilities, self.reading)
        logits = predictions.logits
        if logits is None:
            return self._without_features()
        if (transition := predictions.transition) is not None:
            model = self.with_transition(transition)
            posterior = likelihood.bayes(logits, model.evidence_of(self.annotations))
            return NoiseFit(model, logits, posterior, transition)
        verdict = averaging.infer(
            logits, predictions.label_logits, self.labels, self.transition, self.prior, self.reading
        )
        if verdict.allowed is None:
            return intervals.uninformed(self, verdict.logits, verdict.posterior)
        # Trusted rows may have been picked for looking wrong. So T is fitted to all rows alike,
        # and only then do their true classes replace their posteriors.
        counts = evidence.tally(self.annotations.trusted.settle(verdict.posterior), self.labels)
        transition = self.prior.report(counts)
        interval = intervals.of_transition(verdict, self.labels, counts, self.prior)
        model = self.with_transition(transition)
        return NoiseFit(
            model, verdict.logits, verdict.posterior, transition, interval, verdict.share_range
        )

    def _without_features(self) -> NoiseFit:
        """The fit that takes every label at its word, but for the least rate of mistakes."""
        targets = self.prior.allowed / np.maximum(self.prior.allowed.sum(1, keepdims=True), 1)
        nearly = np.eye(len(targets)) + tuned.LEAST_RATE * targets
        posterior = evidence.of_labels(self.labels, nearly / nearly.sum(0), np.float32)
        fit = intervals.uninformed(self, np.zeros_like(posterior), posterior)
        return replace(fit, notes=[_NO_FEATURES])

    def _fit_given_labels(self, predictions: Predictions) -> NoiseFit:
        """The fit to the rows whose label is not imputed, and certainty on the others."""
        rows = np.flatnonzero(~self.annotations.imputed)
        fit = SingleTransition.fit(self.on(rows), predictions.on(rows)).dense()
        posterior = self.soft_labels.astype(fit.posterior.dtype)
        logits = predictions.as_logits
        logits = np.zeros_like(posterior) if logits is None else logits.copy("K")
        logits[rows], posterior[rows] = fit.logits, fit.posterior
        model = self.with_transition(fit.model.transition)
        return replace(fit, model=model, logits=logits, posterior=posterior)


@dataclass(frozen=True)
class _PerAnnotator(NoiseModel):
    """What the models of votes share.

    Attributes:
      posterior: That of the last fit, from which each annotator's T is counted.
    """

    posterior: np.ndarray | None = field(default=None, kw_only=True)

    @property
    def votes(self) -> Votes:
        assert self.annotations.votes
        return self.annotations.votes

    def evidence_of(self, others: Annotations) -> np.ndarray:
        if self.posterior is None or not (others.votes and others.votes.item.size):
            return super().evidence_of(others)
        pairs = others.votes.pairs
        columns = crowd.Annotators.of(self.votes, self.posterior).columns(
            pairs.annotator, pairs.label
        )
        return likelihood.softmax(pairs.matrix @ np.log(columns))

    def _pooled(self, fit: crowd.Fit) -> NoiseFit:
        """The fit with the T of all votes together."""
        posterior = self.annotations.trusted.settle(fit.posterior)
        transition = self.prior.report(self.annotations.confusions(posterior))
        # One item's votes are far from independent, so it counts once, as far as it is known.
        sizes = (self.votes.sizes > 0) @ posterior**2
        interval = sampling.wilson(transition, sizes[:, None]) * ~self.prior.zeros
        model = replace(
            self,
            transition=self.prior.report(evidence.tally(posterior, self.labels)),
            posterior=posterior,
        )
        interval = sampling.including(interval, transition)
        return NoiseFit(model, fit.logits, fit.posterior, transition, interval)


@dataclass(frozen=True)
class SparseVotes(_PerAnnotator, SingleTransition):
    """Mostly one vote a row. The features show how noisy all are, and then each annotator."""

    def fit(self, predictions: Predictions) -> NoiseFit:
        if predictions.featureless:
            fit = self._pooled(crowd.fit(self.votes, self.prior))
            unknown = intervals.unknown(self.prior)
            return fit if self.votes.several else replace(fit, interval=unknown)
        single = SingleTransition.fit(self, predictions).dense()
        each = crowd.without_overlap(self.votes, self.prior, single.logits, single.posterior)
        fit = self._pooled(each)
        if single.interval is None:  # T was trained with the classifier.
            return fit if self.votes.several else replace(single, posterior=fit.posterior)
        ends = np.concatenate([single.interval, np.asarray(fit.interval)])
        interval = np.stack([ends.min(0), ends.max(0)])
        return replace(fit, interval=interval, share_range=single.share_range, notes=single.notes)


@dataclass(frozen=True)
class OverlappingVotes(_PerAnnotator):
    """Several votes a row. They show how noisy they are, so no learner's T replaces theirs.

    Attributes:
      alone: The fit of the votes without any features.
    """

    alone: crowd.Fit

    @functools.cached_property
    def labels(self) -> np.ndarray:
        aggregated = self.alone.posterior.argmax(1).astype(np.int32)
        return np.where(self.votes.sizes > 0, aggregated, self.annotations.labels)

    @property
    def soft_labels(self) -> np.ndarray:
        return self.alone.posterior

    @property
    def evidence(self) -> np.ndarray:
        return self.alone.evidence

    def calibrated(self, logits: np.ndarray) -> tuple[np.ndarray, Self]:
        return calibration.against(logits, self.evidence), self

    def counted(self, label_probabilities: np.ndarray) -> Self:
        return self

    def on(self, rows: np.ndarray) -> Self:
        alone = crowd.Fit(*(np.asfortranarray(array[rows]) for array in self.alone))
        return replace(super().on(rows), alone=alone)

    def fit(self, predictions: Predictions) -> NoiseFit:
        if (logits := predictions.as_logits) is None:
            return self._pooled(self.alone)
        logits = np.asfortranarray(logits, np.float32)
        return self._pooled(crowd.with_overlap(self.votes, self.prior, logits, self.alone))
