"""The steps of `auto`, over any learner."""

import numpy as np

from trev_jax.data.dataset import NoisyData
from trev_jax.methods.auto.learner import Channel, Learner
from trev_jax.methods.base import Recipe, Result
from trev_jax.transition import evidence, intervals, likelihood, priors, readings


def revise(learner: Learner, data: NoisyData, recipe: Recipe) -> Result:
    """Counts T̂, and then improves the learner and T in turn."""
    prior = priors.prior(data.num_classes, recipe.prior, recipe.zeros)
    labels, checks = data.labels, evidence.of_checks(data.checked, data.num_classes)
    channel = Channel(labels, np.eye(data.num_classes), prior)

    def read(
        logits: np.ndarray, channel: Channel, revised: bool = False
    ) -> tuple[likelihood.Verdict, np.ndarray]:
        # Checked rows may have been picked for looking wrong. So T is fitted to all rows alike,
        # and only then do their true classes replace their posteriors.
        start = channel.transition
        verdict = readings.read(logits, labels, start, prior, recipe.reading, revised=revised)
        return verdict, np.where(data.checked[:, None] >= 0, checks, verdict.chosen.posterior)

    # 1. Fit the given labels, and count T̂ where the classifier is surest.
    channel = channel.counted(learner.fit_labels(channel))
    estimate = channel.transition

    # 2. Fit the forward loss, which turns the noisy classifier into a clean one.
    verdict, posterior = read(*learner.fit_evidence(channel))

    # 3. Revise: fit the posterior of the true class, and read T again.
    for _ in range(learner.revisions):
        channel = channel.through(verdict.chosen.transition)
        verdict, posterior = read(learner.fit_posterior(posterior, channel), channel, revised=True)

    found = intervals.conclude(verdict, labels, evidence.tally(posterior, labels), prior)
    return Result(
        model=learner.classifier(posterior, found.transition),
        transition_initial=estimate,
        slack=found.transition - estimate,
        posterior=likelihood.softmax(verdict.chosen.logits),
        interval=found.interval,
        notes=found.notes,
    )
