"""Rows for a person to judge: the worst of a run, or an audit's sample. See docs/review.md."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from trev_jax.checks import outliers
from trev_jax.core import labels
from trev_jax.files.source import Source, cell_text
from trev_jax.noise.issues import SUGGESTION
from trev_jax.report.cards import Card
from trev_jax.report.columns import (
    AGAINST,
    CORRECTED,
    DRAW,
    DROP,
    KEY,
    TO_CHECK,
    TRAIL,
    VOTES,
    carried_name,
)
from trev_jax.review import tag_answers, trails
from trev_jax.review.trails import Trail
from trev_jax.review.user_data import UserData

# What the pages save.
CORRECTIONS, AUDIT_ANSWERS = "corrections.csv", "audit_answers.csv"
# In the names of files, a page puts "" for this, and from its second save on "_v2" and so on.
VERSION = "%version%"
# A review has the flagged rows and some more, within these numbers of rows and of characters.
_UNFLAGGED, _MIN_ROWS, _MAX_ROWS, _MAX_CHARACTERS = 100, 200, 2000, 40_000_000
# The most rows that reach a target, and the most earlier ones that show their example.
_MAX_TO_CHECK, _MAX_EARLIER = 20_000, 2000
_PICTURE_SIDE = 256


class Hint(NamedTuple):
    """What is known of a row's label. An audit shows none of it. It may suggest `NO_CLASS`."""

    given: int
    suggested: int
    quality: float
    annotators: list[str]
    remarks: list[str]


class Earlier(NamedTuple):
    """What a page shows of a row that was decided before. Its label may be -1."""

    given: int
    audited: bool
    card: Card | None


class NextSteps(NamedTuple):
    """What a page says to do with its answers.

    Attributes:
      saved_as: The name of the file that holds them.
      folder: Where that file belongs.
      go_there: The command that changes to that folder.
      commands: What to run there.
    """

    saved_as: str = CORRECTIONS
    folder: str = ""
    go_there: str = ""
    commands: Sequence[str] = ()


@dataclass(frozen=True)
class Worklist:
    """What a page, a spreadsheet or a set of tasks holds.

    Attributes:
      title: The name of the data.
      classes: The class names.
      rows: What the saved file has for each row, as text. It includes any answer so far.
      cards: Each row's example.
      hints: Each row's label and suggestion, or None if the list is to be judged blind.
      steps: What to do with the answers.
      about: Which rows are here, and which are not.
      earlier: Rows that were decided before. They are saved too, so that one file holds all.
      earlier_details: More on each of those.
      trails: The answers that each decided row has had, by index.
      flagged: For each class, how many labels the report counts as flagged.
      tags: With several tags a row, those. The classes are then sets of them.
    """

    title: str
    classes: Sequence[str]
    rows: pd.DataFrame
    cards: Sequence[Card]
    hints: Sequence[Hint] | None
    steps: NextSteps = NextSteps()
    about: str = ""
    earlier: pd.DataFrame = field(default_factory=pd.DataFrame)
    earlier_details: Sequence[Earlier] = ()
    trails: Mapping[int, Trail] = field(default_factory=dict)
    flagged: Sequence[int] = ()
    tags: Sequence[str] = ()

    @property
    def choices(self) -> list[str]:
        """All that `corrected_label` may hold."""
        words = trails.words(self.classes)
        return [*self.classes, words[labels.NO_CLASS], words[labels.UNCLEAR]]

    def with_trails(self, lines: pd.DataFrame) -> pd.DataFrame:
        """`rows` or `earlier`, with a column of trails if any row has an answer."""
        if not self.trails:
            return lines
        had = (self.trails.get(int(index), ()) for index in lines.get("index", ()))
        return lines.assign(**{TRAIL: trails.as_cells(had, self.classes)})


def of_issues(issues: pd.DataFrame, data: UserData, steps: NextSteps) -> Worklist:
    """The rows `to_check`, or else the worst unchecked ones. `issues` is in the data's order."""
    source, codes, answers = data.source, data.given.codes, data.answers
    quality = issues["label_quality"].to_numpy(float)
    flagged, unchecked = (codes >= 0) & (quality < 0.5), (codes >= 0) & (answers == -1)
    if has_target := TO_CHECK in issues:
        wanted, size = np.flatnonzero(unchecked & issues[TO_CHECK].to_numpy(bool)), _MAX_TO_CHECK
    else:
        wanted = np.flatnonzero(unchecked)
        size = np.clip(flagged[wanted].sum() + _UNFLAGGED, _MIN_ROWS, _MAX_ROWS)
    rows = wanted[np.argsort(quality[wanted], kind="stable")][:size]
    cards = list(_cards(source, rows, _MAX_CHARACTERS, with_id=True))
    rows = rows[: len(cards)]
    data = replace(data, given=tag_answers.knowing(data.given, issues[SUGGESTION].iloc[rows]))

    def saved(rows: np.ndarray) -> pd.DataFrame:
        columns = {"index": rows}
        if "id" in source.roles:
            ids = source.roles["id"].iloc[rows].astype("string").fillna("")
            columns[carried_name(ids)] = ids.to_numpy(object)
        columns["given_label"] = trails.typed(codes[rows], data.names)
        columns[CORRECTED] = trails.typed(answers[rows], data.names)
        columns[DROP] = np.where(data.dropped[rows], "yes", "")
        columns |= {} if source.path.is_dir() else {KEY: source.keys.iloc[rows].to_numpy(object)}
        return pd.DataFrame(columns).astype(str)

    about = (_on_target if has_target else _on_worst)(len(rows), len(wanted))
    about += _on_flags(flagged.sum(), flagged[rows].sum(), (flagged & ~unchecked).sum())
    earlier = np.flatnonzero((answers != -1) | data.dropped)
    return Worklist(
        source.path.resolve().name,
        data.names,
        saved(rows),
        cards,
        _hints(issues.iloc[rows], rows, data),
        steps,
        about,
        saved(earlier),
        _earlier(earlier, data, _MAX_CHARACTERS - sum(card.size for card in cards)),
        data.trails,
        np.bincount(codes[flagged], minlength=len(data.names)).tolist(),
        _tags(data.given),
    )


def of_audit(
    sample: pd.DataFrame,
    answers: np.ndarray,
    had: Mapping[int, Trail],
    source: Source,
    given: labels.Labels,
    steps: NextSteps,
) -> Worklist:
    """A `sample` from `audit_reading.drawn`. It has no ids, since a picture's names its class.

    `answers` has every example's answer or -1, and `had` has their trails.
    """
    names, rows = list(map(str, given.classes.tolist())), sample["row"].to_numpy()
    typed = trails.typed(answers[rows], names)
    saved = pd.DataFrame({"index": rows, CORRECTED: typed, DRAW: sample[DRAW]}).astype(str)
    cards = list(_cards(source, rows, np.inf, with_id=source.featureless))
    title = source.path.resolve().name
    return Worklist(title, names, saved, cards, None, steps, trails=had, tags=_tags(given))


def _tags(given: labels.Labels) -> list[str]:
    return [str(tag) for tag in given.tags.tags.tolist()] if given.tags else []


def _on_target(shown: int, wanted: int) -> str:
    if not wanted:
        return "The target asks for no more rows to be checked. The report says why."
    if shown == wanted:
        return f"These are the rows that reach the target, if you check them all: {shown:,}."
    return (
        f"These are the worst {shown:,} of the {wanted:,} rows that reach the target. The other "
        f"{wanted - shown:,} wait for the next round."
    )


def _on_worst(shown: int, unchecked: int) -> str:
    return f"This page has the {shown:,} least certain of {unchecked:,} unchecked labels."


def _on_flags(flagged: int, shown: int, answered: int) -> str:
    """A sentence that accounts for each label that the report counts as flagged."""
    if flagged == shown:
        return f" The flagged ones come first: {flagged:,}." if flagged else " None is flagged."
    parts = {
        "first on this page": shown,
        "among the earlier answers": answered,
        "only in label_issues.csv": flagged - shown - answered,
    }
    places = [f"{n:,} {'is' if n == 1 else 'are'} {where}" for where, n in parts.items() if n]
    return f" Of the {flagged:,} flagged, {' and '.join(places)}."


def _earlier(rows: np.ndarray, data: UserData, room: float) -> list[Earlier]:
    """If not all examples fit the `room`, those of unclear rows come first, and of audited last."""
    audited, given = data.stated_gold.sample, data.stated.codes
    first = rows[np.lexsort((audited[rows], ~data.gold.unclear[rows]))][:_MAX_EARLIER]
    cards = dict(zip(first, _cards(data.source, first, room, with_id=True), strict=False))
    return [Earlier(int(given[row]), bool(audited[row]), cards.get(row)) for row in rows]


def _cards(source: Source, rows: np.ndarray, room: float, with_id: bool) -> Iterator[Card]:
    """The rows' examples, until they fill the `room`. One with nothing to show may show its id."""
    for start in range(0, len(rows), 100):
        part = rows[start : start + 100].tolist()
        for row, example in zip(part, source.examples(part, _PICTURE_SIDE), strict=True):
            if with_id and not len(example) and "id" in source.roles:
                example = {str(source.roles["id"].name): str(source.roles["id"].iloc[row])}
            card = Card.of(example, _PICTURE_SIDE)
            if (room := room - card.size) < 0:
                return
            yield card


def _hints(issues: pd.DataFrame, rows: np.ndarray, data: UserData) -> list[Hint]:
    voters, roles = {}, data.source.roles
    if data.given.votes:
        votes = data.given.votes.on(rows)
        by_item = pd.Series(votes.names[votes.annotator].astype(str)).groupby(votes.item)
        voters = by_item.unique().map(list).to_dict()
    carried = [carried_name(roles[role]) for role in ("annotator", "id") if role in roles]
    captions = {AGAINST: "against its label:", VOTES: "votes:"} | {name: name for name in carried}
    suggested = labels.locate(issues[SUGGESTION], np.array(data.names, object))
    if outliers.FLAG in issues:
        suggested[issues[outliers.FLAG].to_numpy(bool)] = labels.NO_CLASS
    suggested = suggested.tolist()
    given, hints = data.given.codes[rows].tolist(), []
    confidences = roles["confidence"].iloc[rows].tolist() if "confidence" in roles else []
    for place, row in enumerate(issues.to_dict("records")):
        filled = [name for name in captions if pd.notna(row.get(name)) and row[name] != ""]
        remarks = [f"{captions[name]} {row[name]}" for name in filled]
        if confidences and (confidence := cell_text(confidences[place]).strip()):
            remarks.append(f"labeller's confidence {confidence}")
        quality = float(row["label_quality"])
        hints.append(Hint(given[place], suggested[place], quality, voters.get(place, []), remarks))
    return hints
