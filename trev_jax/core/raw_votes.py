"""From votes as people write them down to numbers."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from trev_jax.core import labels
from trev_jax.core.votes import UNKNOWN, Votes

# The usual names of the columns. The second ones are crowd-kit's.
NAMES = {"item": ("item", "task"), "annotator": ("annotator", "worker"), "label": ("label",)}
_MOST_COUNTS = 100_000_000


@dataclass(frozen=True)
class RawVotes:
    """Votes as they were written. One without a label is an abstention.

    Attributes:
      items: The name of every item.
      row: Each vote's position in `items`.
      annotator: Who gave it.
      label: What it says.
    """

    items: pd.Index
    row: np.ndarray
    annotator: pd.Series
    label: pd.Series

    @classmethod
    def of_rows(cls, item: pd.Series, annotator: pd.Series, label: pd.Series) -> Self:
        """From a row a vote. The items are in the order in which they first occur."""
        return cls(*_items(item), annotator, label)

    @classmethod
    def of_columns(cls, item: pd.Series, columns: pd.DataFrame) -> Self:
        """From a row an item, and a column an annotator."""
        (items, row), columns = _items(item), columns.reset_index(drop=True)
        voted = [column[~_blank(column)].astype(object) for _, column in columns.items()]
        if len(voted) < 2:
            raise ValueError(
                "Votes need the columns item, annotator and label, or a column for each of several "
                f"annotators. These have {labels.listed(columns) or 'no other column'}."
            )
        _refuse_if_no_votes(columns.columns, voted, repeated=len(items) < 0.7 * len(row))
        label = pd.concat(voted)
        annotator = columns.columns.repeat([len(column) for column in voted])
        return cls(items, row[label.index], pd.Series(annotator), label)

    def about(self, items: pd.Index, places: np.ndarray, rule: str = "") -> Self:
        """Renumbers the votes by a new list of `items`, in which ours have these `places`.

        An item whose place is -1 is refused, with a message that an item must be `rule`.
        """
        if (places < 0).any():
            unknown = labels.listed(self.items[places < 0], 5)
            raise ValueError(f"The votes name the items {unknown}, but an item must be {rule}.")
        return dataclasses.replace(self, items=items, row=places[self.row])

    def row_numbers(self, size: int) -> np.ndarray:
        """Each item as a number from 0 to below `size`, or -1 if it is none."""
        numbers = pd.to_numeric(self.items.astype(object), errors="coerce")
        return pd.RangeIndex(size).get_indexer(numbers)

    def by_row_number(self, size: int, of: str, otherwise: str = "") -> Self:
        """As votes on `size` rows, which the items number from 0."""
        rule = f"a row number of {of} from 0 to {size - 1}{otherwise}"
        return self.about(pd.RangeIndex(size), self.row_numbers(size), rule)

    def sorted(self) -> Self:
        places, items = pd.factorize(self.items, sort=True)
        return self.about(items, places)

    def encode(self, classes: Any = None) -> labels.Labels:
        """Each item's majority label, with the votes attached."""
        has_label = ~_blank(self.label)
        if not has_label.any():
            raise ValueError("None of the votes has a label.")
        encoded = labels.encode(self.label[has_label], classes)
        matched, lost = encoded.codes >= 0, np.zeros(len(has_label), bool)
        lost[has_label] = ~matched
        votes = self.numbered(has_label & ~lost, encoded.codes[matched], len(encoded.classes))
        unmatched = (np.bincount(self.row[lost], minlength=len(self.items)) > 0) & (
            votes.sizes == 0
        )
        notes = [note for note in encoded.notes if not note.startswith("No label on")]
        if lost.any():
            theirs = self.annotator[lost].astype(str).value_counts()
            counts = ", ".join(f"{count:,} of {name}" for name, count in theirs[:8].items())
            notes.append(f"Answers without a class are in no annotator's accuracy: {counts}.")
        if silent := int((votes.sizes == 0).sum()):
            notes.append(f"No vote on {silent:,} of {len(self.items):,} items.")
        if repeats := len(votes.item) - round(votes.pairs.matrix.sum(dtype=float)):
            notes.append(
                f"{repeats:,} votes repeat an annotator and an item. One annotator's votes on an "
                "item count as one vote together."
            )
        return dataclasses.replace(
            encoded, codes=votes.majority, notes=tuple(notes), votes=votes, unmatched=unmatched
        )

    def numbered(self, has_label: np.ndarray, codes: np.ndarray, num_classes: int) -> Votes:
        """The votes of the mask `has_label`, whose labels have these class numbers."""
        annotator, names = distinct(self.annotator[has_label], sort=True)
        if (annotator < 0).any():
            names = names if UNKNOWN in names else names.append(pd.Index([UNKNOWN]))
            annotator[annotator < 0] = names.get_loc(UNKNOWN)
        votes = Votes(self.row[has_label], annotator, codes, self.items, names, num_classes)
        if (size := len(votes.pairs.label) * num_classes) > _MOST_COUNTS:
            raise ValueError(
                f"The annotators' confusions take {size:,} numbers, and the limit is "
                f"{_MOST_COUNTS:,}. Merge classes, or leave the names of rare annotators empty."
            )
        return votes


def usual(role: str, columns: Sequence[Any]) -> Any:
    """The column that has one of the role's usual names, or None."""
    names = np.array(list(columns), object)
    return next((names[at] for at in labels.locate(NAMES[role], names) if at >= 0), None)


def of_frame(votes: Any, rows: int | None = None) -> RawVotes:
    """From a data frame with a row a vote, or from any table with a column an annotator.

    Such a table that names no items and has `rows` rows goes by position, like the features.
    """
    if not isinstance(votes, pd.DataFrame) and np.ndim(votes) != 2:
        raise ValueError("votes must be a data frame with the columns item, annotator and label.")
    frame = pd.DataFrame(votes)
    if isinstance(frame.columns, pd.MultiIndex):  # As `pivot` leaves them.
        frame = frame.set_axis(frame.columns.get_level_values(-1), axis=1)
    if frame.columns.has_duplicates:
        raise ValueError(
            f"votes has the column {frame.columns[frame.columns.duplicated()][0]!r} twice."
        )
    if any(usual(role, frame.index.names) is not None for role in NAMES):
        frame = frame.reset_index([name for name in frame.index.names if name not in frame])
    elif len(frame) == rows:
        frame = frame.reset_index(drop=True)
    item, annotator, label = columns = [usual(role, frame.columns) for role in NAMES]
    if None not in columns:
        return RawVotes.of_rows(frame[item], frame[annotator], frame[label])
    if annotator is not None or label is not None:
        raise ValueError(
            f"votes has no column {list(NAMES)[columns.index(None)]!r}. It needs item, annotator "
            f"and label, and has {labels.listed(frame.columns)}."
        )
    if item is None:
        return RawVotes.of_columns(frame.index.to_series(), frame)
    return RawVotes.of_columns(frame[item], frame.drop(columns=item))


def distinct(column: pd.Series, sort: bool = False) -> tuple[np.ndarray, pd.Index]:
    """Each cell's position among the distinct ones, or -1 if it is blank. Text is trimmed."""
    try:
        codes, values = pd.factorize(column)
    except TypeError:
        raise ValueError(
            f"The column {column.name!r} holds lists, and not one value a cell."
        ) from None
    if not is_numeric_dtype(values):
        tidy = [v.strip() or None if isinstance(v, str) else v for v in values.tolist()]
        values = pd.Index(tidy, tupleize_cols=False)
    merged, values = pd.factorize(values, sort=sort)
    return np.r_[merged, -1][codes], values


def _items(column: pd.Series) -> tuple[pd.Index, np.ndarray]:
    row, items = distinct(column)
    if (row < 0).any():
        raise ValueError(f"The votes' row of index {row.argmin()} names no item.")
    return items, row


def _blank(column: pd.Series) -> np.ndarray:
    return distinct(column)[0] < 0


def _refuse_if_no_votes(names: pd.Index, columns: list[pd.Series], repeated: bool) -> None:
    """Refuses a column whose values mostly occur in no other, and items that are `repeated`."""
    value_sets = [{labels.key(str(value)) for value in column.unique()} for column in columns]
    columns_with = Counter(value for values in value_sets for value in values)
    odd = [
        name
        for name, values in zip(names, value_sets, strict=True)
        if sum(columns_with[value] == 1 for value in values) > max(len(values) / 2, 5)
    ]
    if odd or repeated:
        cause = f"{odd[0]!r} holds values that no other column has" if odd else "the items repeat"
        raise ValueError(
            f"The votes were read as a column an annotator, but {cause}. Such a table may have "
            "only one other column, called item. One with a row a vote needs the columns item, "
            "annotator and label. On the command line, --item, --annotator and --label name others."
        )
