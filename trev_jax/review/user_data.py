"""The user's data together with their audits, corrections and probabilities."""

import dataclasses
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from trev_jax.core import labels, limits
from trev_jax.core.gold import GoldLabels
from trev_jax.core.labels import Labels
from trev_jax.files import probabilities, votes
from trev_jax.files.source import Layout, Source
from trev_jax.review import answer_files, answers, audit_reading, corrections
from trev_jax.review.trails import Trail


@dataclass(frozen=True)
class Files:
    """The files that a user has named.

    Attributes:
      data: The examples and their labels.
      layout: How to read those.
      classes: Every class, if the user declared them.
      audits: Answers to an audit.
      corrections: Answers from a review.
      probabilities: Another model's out-of-fold probabilities.
    """

    data: Path
    layout: Layout = Layout()
    classes: Sequence[str] = ()
    audits: Sequence[Path] = ()
    corrections: Sequence[Path] = ()
    probabilities: Path | None = None


@dataclass(frozen=True)
class UserData:
    """The content of the user's `Files`.

    Attributes:
      files: Where it is from.
      source: The examples.
      given: Their labels. A dropped example has none.
      stated: Their labels before any was dropped.
      gold: The gold labels of the audit and the corrections. A dropped example has none.
      stated_gold: The same before any was dropped, so that the audit is still a whole sample.
      dropped: The mask of the examples that the corrections drop.
      probabilities: Another model's, if they are given.
      notes: On all of these.
      unlearnable: Whether no column has turned out to be a feature.
      trails: The answers that each decided row has had.
    """

    files: Files
    source: Source
    given: Labels
    stated: Labels
    gold: GoldLabels
    stated_gold: GoldLabels
    dropped: np.ndarray
    probabilities: np.ndarray | None
    notes: list[str]
    trails: Mapping[int, Trail]
    unlearnable: bool = False

    @property
    def trains(self) -> bool:
        """Whether a model is trained: not from another's probabilities, or from votes alone."""
        votes_alone = self.source.raw_votes and self.source.featureless
        return self.probabilities is None and not (votes_alone or self.unlearnable)

    @property
    def names(self) -> list[str]:
        return [str(name) for name in self.given.classes.tolist()]

    @property
    def answers(self) -> np.ndarray:
        """The class number, `UNCLEAR`, `NO_CLASS` or -1 of each example. A dropped one has -1."""
        return self.gold.answers

    def fingerprint(self) -> str:
        """A hash of the content. Workdirs store it, so what is absent must add nothing to it."""
        digest = hashlib.sha256(self.source.fingerprint())
        digest.update(self.gold.classes.astype(np.int32).tobytes())
        digest.update(np.flatnonzero(self.gold.drawn).astype("<i8").tobytes())
        if sets := self.given.tags:  # The numbers of new sets say nothing about their tags.
            digest.update(sets.matrix(self.gold.classes[self.gold.known]).tobytes())
        if self.probabilities is not None:
            digest.update(np.ascontiguousarray(self.probabilities).data)
        if self.files.layout.votes:
            digest.update(Path(self.files.layout.votes).read_bytes())
        digest.update((-1 - np.flatnonzero(self.dropped)).astype("<i8").tobytes())
        stated = self.stated_gold
        for name, mask in {b"unclear": stated.unclear, b"classless": stated.classless}.items():
            for rows in (mask, mask & stated.sample) if mask.any() else ():
                digest.update(name + np.flatnonzero(rows).astype("<i8").tobytes())
        return digest.hexdigest()


def labelled(
    files: Files, progress: bool = False, *, to_learn: bool = True
) -> tuple[Source, Labels]:
    """The examples and their labels alone. See `votes.read`."""
    source = votes.read(files.data, files.layout, progress, to_learn=to_learn)
    answered = (*files.audits, *files.corrections)
    return source, answer_files.with_tag_sets(source.labels(files.classes), answered, source)


def read(files: Files, progress: bool = False) -> UserData:
    """Reads all the files, and refuses any that do not fit the data."""
    (source, given), table, notes = labelled(files, progress), None, list[str]()
    amount = len(source) * len(given.tags.tags if given.tags else given.classes)
    limits.check("Examples times classes make", amount, "values", limits.EXAMPLES_TIMES_CLASSES)
    if (path := files.probabilities) and given.tags:
        names = [str(name) for name in given.tags.tags.tolist()]
        table, _, notes = probabilities.read(path, names, len(source), source.encoding, tags=True)
    elif path:
        names = [str(name) for name in given.classes.tolist()]
        order = probabilities.usual_order(names, source.class_names) if files.classes else names
        table, columns, notes = probabilities.read(path, names, len(source), source.encoding, order)
        if source.raw_votes and not files.layout.votes:
            first = labels.listed(source.raw_votes.items[:3])
            notes.append(f"The rows of {path.name} were taken to be the items {first} and so on.")
        given = given if columns == names else source.labels(columns)
    audits = audit_reading.read(files.audits, source, given)
    reviews = corrections.read(files.corrections, source, given)
    decided = answers.decide([*audits, *reviews], given)
    stated, dropped = given, decided.dropped
    stated_gold = GoldLabels.of(given.codes, None, decided.classes)
    if audits:
        stated_gold, audit_notes = audit_reading.gold_labels(audits, source, given, reviews)
        notes += audit_notes
    notes += [*corrections.notes(reviews), *answers.changes([*audits, *reviews], decided)]
    if len(both := np.flatnonzero(dropped & stated_gold.known)):
        listed = labels.listed(both, len(both))
        notes.append(f"The audit gives a class to index {listed}, which your corrections drop.")
    gold = stated_gold.without(dropped)
    if dropped.any():
        given = _without(given, dropped)
        notes.append(
            f"You dropped {dropped.sum():,} rows. They do not train the classifier, and the "
            "share of wrong labels is that among the rest."
        )
    if gold:
        checked = gold.classes >= 0
        kinds = " and ".join(["audit"] * bool(audits) + ["corrections"] * bool(reviews))
        notes.append(
            f"{checked.sum():,} labels come from your {kinds} and are trusted; "
            f"{(checked & (gold.classes != given.codes)).sum():,} of them differ from the "
            "data's. The list of issues has them as corrected; T and the share of wrong labels "
            "describe the data's own labels."
        )
    if unclear := gold.unclear.sum():
        notes.append(
            f"You could not tell the class of {unclear:,} of the rows. Their labels stay as they "
            "are, and are not listed for review again."
        )
    if classless := gold.classless.sum():
        notes.append(
            f"You found {classless:,} of the rows to be of no class. Their labels count as wrong, "
            "they are not learned from, and trev export leaves them out."
        )
    notes = [*source.notes, *given.notes, *notes]
    trails = answers.trails_of([*audits, *reviews], decided)
    return UserData(files, source, given, stated, gold, stated_gold, dropped, table, notes, trails)


def _without(given: Labels, dropped: np.ndarray) -> Labels:
    codes = np.where(dropped, -1, given.codes).astype(np.int32)
    if len(np.unique(codes[codes >= 0])) < 2:
        raise ValueError("Without the dropped rows, fewer than two classes are left.")
    kept = given.votes and given.votes.among(~dropped[given.votes.item])
    return dataclasses.replace(given, codes=codes, votes=kept)
