"""The channels of labels whose annotators are known. See docs/annotators.md."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from trev_jax.data.dataset import NoisyData
from trev_jax.methods.auto.learner import Channel
from trev_jax.transition import calibration, crowd, evidence
from trev_jax.transition.likelihood import Reading, Verdict
from trev_jax.transition.priors import Prior
from trev_jax.transition.votes import Votes


def channel(data: NoisyData, prior: Prior) -> Channel:
    """The channel that the loop starts from."""
    plain = data.labels, np.eye(data.num_classes), prior
    if data.votes is None:
        return Channel(*plain)
    if not data.votes.overlap:
        return Signed(*plain, data.votes)
    alone = crowd.fit(data.votes, prior)
    return Voted(*plain, data.votes, alone.evidence, alone.posterior).after(alone)


@dataclass(frozen=True)
class Signed(Channel):
    """Mostly one vote an example. The features show how noisy all are, and then each annotator."""

    votes: Votes

    def on(self, rows: np.ndarray) -> Self:
        return replace(super().on(rows), votes=self.votes.on(rows))

    def read(self, logits: np.ndarray, reading: str, revised: bool) -> tuple[Verdict, Self]:
        verdict, channel = super().read(logits, reading, revised)
        chosen = verdict.chosen
        found = crowd.combine(self.votes, self.prior, chosen.logits, chosen.posterior)
        chosen = replace(chosen, posterior=found.posterior, evidence=found.evidence)
        return replace(verdict, chosen=chosen), channel


@dataclass(frozen=True)
class Voted(Channel):
    """Several votes an example. They show how noisy they are, so no learner's T replaces theirs.

    Attributes:
      known: The evidence of the votes.
      alone: The posterior given the votes alone.
    """

    votes: Votes
    known: np.ndarray
    alone: np.ndarray

    @property
    def given(self) -> np.ndarray:
        return self.alone

    @property
    def evidence(self) -> np.ndarray:
        return self.known

    def through(self, transition: np.ndarray) -> Self:
        return self

    def on(self, rows: np.ndarray) -> Self:
        known, alone = (np.asfortranarray(own[rows]) for own in (self.known, self.alone))
        return replace(super().on(rows), votes=self.votes.on(rows), known=known, alone=alone)

    def calibrated(self, logits: np.ndarray) -> tuple[np.ndarray, Self]:
        return calibration.against(logits, self.known), self

    def after(self, found: crowd.Fit) -> Self:
        transition = self.prior.estimate(evidence.tally(found.posterior, self.labels))
        return replace(self, transition=transition)

    def read(self, logits: np.ndarray, reading: str, revised: bool) -> tuple[Verdict, Self]:
        found = crowd.combine(self.votes, self.prior, logits, self.alone)
        channel, counts = self.after(found), evidence.tally(found.posterior, self.labels)
        chosen = Reading(found.logits, channel.transition, found.posterior, counts, found.evidence)
        return Verdict(chosen, (chosen,)), channel
