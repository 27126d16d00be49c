"""`auto`: a first estimate T̂, then a ΔT that really corrects it. See docs/auto.md."""

import numpy as np

from trev_jax.data.dataset import NoisyData
from trev_jax.methods import learners
from trev_jax.methods.base import Recipe, Result
from trev_jax.training.trainer import Trainer
from trev_jax.transition import intervals, likelihood, priors, readings


def auto(trainer: Trainer, recipe: Recipe) -> Result:
    """Learns T from out-of-fold predictions, without needing anchor points."""
    prior = priors.prior(trainer.data.num_classes, recipe.prior, recipe.zeros)
    labels, (rows, truth) = trainer.data.labels, _trusted_rows(trainer.data)
    learner = learners.learner(trainer, recipe)

    def read(
        logits: np.ndarray, start: np.ndarray, revised: bool = False
    ) -> tuple[likelihood.Verdict, np.ndarray]:
        # Trusted rows may have been picked for looking wrong. So T is fitted to all rows alike,
        # and only then do their true classes replace their posteriors.
        verdict = readings.read(logits, labels, start, prior, recipe.reading, revised=revised)
        posterior = verdict.chosen.posterior.copy()
        posterior[:, rows] = np.eye(len(start))[:, truth]
        return verdict, posterior

    # 1. Fit the given labels, and count T̂ where the classifier is surest.
    noisy = likelihood.softmax(learner.fit_labels())
    estimate = prior.count(noisy.T, labels)

    # 2. Fit the forward loss, which turns the noisy classifier into a clean one.
    verdict, posterior = read(*learner.fit_forward(estimate, prior))

    # 3. Revise: fit the posterior of the true class, and read T again.
    for _ in range(learner.revisions):
        transition = verdict.chosen.transition
        verdict, posterior = read(
            learner.fit_posterior(posterior, transition), transition, revised=True
        )

    found = intervals.conclude(verdict, labels, likelihood.tally(posterior, labels), prior)
    return Result(
        model=learner.classifier(posterior).with_transition(found.transition),
        transition_initial=estimate,
        slack=found.transition - estimate,
        posterior=likelihood.softmax(verdict.chosen.logits).T,
        interval=found.interval,
        notes=found.notes,
    )


def _trusted_rows(data: NoisyData) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the data that are trusted examples, and their true classes."""
    if data.trusted is None or data.trusted.rows is None:
        return np.zeros(0, int), np.zeros(0, int)
    return data.trusted.rows, data.trusted.labels
