"""From labels as people write them to class numbers."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from trev_jax.core import model_answers
from trev_jax.core.tag_sets import TagSets
from trev_jax.core.votes import Votes

MAX_CLASSES = 1000
# A row of T cannot be counted from fewer examples than this.
RARE = 5
_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")
# Labels that often stand for none.
_BLANKS = ("-1", "na", "n/a", "nan", "null", "?")
# A checker's answer to a row whose class they cannot tell, and its place among class numbers.
CANT_TELL, UNCLEAR = "can't tell", -4
# The same for a row that belongs to none of the classes.
NONE_OF_THESE, NO_CLASS = "none of these", -5
_OTHER_ANSWERS = {
    UNCLEAR: re.compile(r"can(['’]?t| ?not)[ _]tell"),
    NO_CLASS: re.compile(r"none[ _]of[ _](these|them|the[ _]above)|no[ _]class"),
}


@dataclass(frozen=True)
class Labels:
    """Labels as class numbers.

    Attributes:
      codes: (examples,) int32 positions in `classes`, -1 for no label.
      classes: (classes,) in the labels' own type: sorted, or in the order declared.
      notes: What the labels' owner should know: merged spellings, rare and absent classes.
      votes: Who gave which label, if that is known. Of several votes, `codes` has the majority.
      answers: A row for each `answer` that is not spelled as a declared class, the commonest first:
        the class that it was `read_as` or None, and its number of `rows`.
      unmatched: The mask of the examples that have an answer and no class.
      tags: With several tags a row, the tags of each of `classes`, which are then sets of tags.
    """

    codes: np.ndarray
    classes: np.ndarray
    notes: tuple[str, ...]
    votes: Votes | None = None
    answers: pd.DataFrame | None = None
    unmatched: np.ndarray | None = None
    tags: TagSets | None = None

    def reordered(self, order: np.ndarray) -> "Labels":
        """With the classes in this order."""
        numbers = np.r_[np.argsort(order), -1].astype(np.int32)
        votes = self.votes and replace(self.votes, label=numbers[self.votes.label])
        codes = votes.majority if votes else numbers[self.codes]
        return replace(self, codes=codes, classes=self.classes[order], votes=votes)


def encode(labels: Any, classes: Any = None, *, strict: bool = False) -> Labels:
    """Numbers the classes of `labels`, keeping their names as written.

    None, NaN and blank text are no label; "NA" and "None" are labels. Spellings that differ only
    in case, spaces or a final .0 are one class, named by the commonest.

    Args:
      labels: (examples,) numbers or text.
      classes: Every class, in the order wanted. Declared classes are never merged with each
        other, nor taken for an id or a measurement. A label that is none of them is read as a
        model's answer: it is matched to one, or else is no label.
      strict: Whether to refuse such a label.

    Raises:
      ValueError: If the labels cannot be classes, or do not fit those declared.
    """
    codes, values, counts = _distinct(labels)
    if classes is None:
        names = _merge(values, counts)
        _refuse_if_no_classes(names, int(counts.sum()))
    else:
        names = declared(classes)
    if len(names) > MAX_CLASSES:
        raise ValueError(
            f"There are {len(names):,} classes, and the limit is {MAX_CLASSES:,}. "
            "Merge or leave out the rare ones."
        )
    positions = spelled = locate(values, names)
    answers = unmatched = None
    if (odd := spelled < 0).any():
        if not strict:
            positions = spelled.copy()
            positions[odd] = model_answers.match(map(str, values[odd]), [*map(str, names)])
        _refuse_unmatched(values, counts, positions, names, strict)
        read_as = np.array([*names.tolist(), None], object)[positions[odd]]
        answers = pd.DataFrame({"answer": values[odd], "read_as": read_as}, dtype=object)
        answers = answers.assign(rows=counts[odd]).sort_values("rows", ascending=False)
        unmatched = np.r_[positions < 0, False][codes]
    codes = np.r_[positions, -1][codes].astype(np.int32)
    sizes = np.bincount(codes[codes >= 0], minlength=len(names))
    if not sizes.any():
        raise ValueError(f"None of the labels is among the declared classes, {listed(names)}.")
    if np.count_nonzero(sizes) == 1:
        raise ValueError(
            f"There is only one class, {listed(names[sizes > 0])}. Finding wrong labels takes "
            "at least two."
        )
    notes = [*on_answers(answers), *_notes(values[~odd], spelled[~odd], names, sizes, len(codes))]
    if classes is None and (blanks := _blanks(names)):
        notes.append(
            f"{listed(blanks)} was read as a class. If it means no label, pass it to trev as "
            "--unlabelled, or in Python replace it by None."
        )
    return Labels(codes, names, tuple(notes), None, answers, unmatched)


def without(column: pd.Series, blanks: Sequence[str]) -> pd.Series:
    """The labels, with none in place of those that are one of `blanks`."""
    if not blanks:
        return column
    codes, values = pd.factorize(column)
    blank = locate(map(str, values.tolist()), np.array(blanks, object)) >= 0
    return column.astype(object).mask(np.r_[blank, False][codes])


def is_blank(text: str) -> bool:
    """Whether a label is empty, or one of those that often stand for none."""
    return key(text) in ("", *_BLANKS)


def locate_answers(values: Iterable[Any], classes: np.ndarray) -> np.ndarray:
    """`locate` for a checker's answers. One that is no class may be `UNCLEAR` or `NO_CLASS`."""
    values = list(values)
    positions = locate(values, classes)
    for at in np.flatnonzero(positions < 0):
        said = str(key(values[at]))
        positions[at] = next((n for n, word in _OTHER_ANSWERS.items() if word.fullmatch(said)), -1)
    return positions


def are_numbers_of(classes: Iterable[Any], names: Sequence[str]) -> bool:
    """Whether `classes` are the numbers from 0 of the classes with these `names`.

    The first of them that can only be a name, or only a number, decides.
    """
    named, numbers = set(map(key, names)), set(map(str, range(len(names))))
    keys = (key(str(name)) for name in classes)
    return next((k in numbers for k in keys if (k in numbers) != (k in named)), False)


def locate(values: Iterable[Any], classes: np.ndarray) -> np.ndarray:
    """The position of each value in `classes`, whatever its case and spaces; -1 if absent."""
    exact = {name: position for position, name in enumerate(classes.tolist())}
    loose = {key(name): position for name, position in exact.items()}
    return np.array([exact.get(v, loose.get(key(v), -1)) for v in values], np.int32)


def beside(values: Any, given: Labels, name: str) -> np.ndarray | None:
    """The class numbers of gold labels, such as the argument `name`. See `locate_answers`."""
    if values is None:
        return None
    cells = np.asarray(values, object)
    if cells.shape != given.codes.shape:
        raise ValueError(
            f"{name} needs an entry for each of the {len(given.codes):,} examples: the true label "
            f"of a checked one, and None or NaN elsewhere. Its shape is {cells.shape}."
        )
    codes, distinct = pd.factorize(cells)
    booleans = any(isinstance(value, bool | np.bool_) for value in distinct)
    if booleans and (given.classes.dtype.kind != "b" or (codes >= 0).all()):
        raise ValueError(
            f"{name} takes the true labels of the checked rows and None elsewhere, not a mask."
        )
    positions = locate_answers(distinct, given.classes)
    unknown = [v for v, at in zip(distinct, positions, strict=True) if at == -1 and key(v) != ""]
    if unknown:
        raise ValueError(
            f"{name} holds {listed(unknown, 5)}, and the classes are {listed(given.classes)}. Use "
            f"None or NaN for a row that nobody checked, {CANT_TELL!r} for an unclear one, and "
            f"{NONE_OF_THESE!r} for one of no class. Declare a class that no label has."
        )
    return np.r_[positions, -1][codes].astype(np.int32)


def never_predicted(classes: Iterable[Any], predicted: np.ndarray) -> list[str]:
    """A note on the classes whose number is not in `predicted`, if there are any."""
    present = set(np.unique(predicted).tolist())
    unseen = [name for position, name in enumerate(classes) if position not in present]
    if not unseen:
        return []
    return [f"No example is predicted to be {listed(unseen)}, so T's rows for these are guesses."]


def listed(values: Iterable[Any], most: int = 12) -> str:
    """Values for a message, quoted, with a count in place of a long tail."""
    shown = [repr(v.item() if isinstance(v, np.generic) else v) for v in values]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def _distinct(labels: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each label's position among the sorted distinct ones (or -1), those, and their counts."""
    if isinstance(labels, list | tuple):
        # NumPy would turn a NaN among text into the text "nan".
        labels = np.array(labels, object)
    elif isinstance(labels, pd.Series) and not isinstance(labels.dtype, np.dtype):
        # Nullable integers would turn into floats.
        labels = labels.astype(object)
    array = np.asarray(labels)
    if array.ndim != 1:
        raise ValueError(f"Expected one label an example, and got an array of {array.shape}.")
    try:
        codes, values = pd.factorize(array)
    except TypeError:
        raise ValueError(
            "The labels are lists or objects. For several tags a row, use --tags."
        ) from None
    blank = np.array([isinstance(v, str) and not v.strip() for v in values], bool)
    if blank.all():
        raise ValueError(f"None of the {len(array):,} examples has a label.")
    values, order = np.unique(_one_type(values[~blank]), return_inverse=True)
    positions = np.full(len(blank) + 1, -1)
    positions[np.flatnonzero(~blank)] = order
    codes = positions[codes]
    if values.dtype.kind == "f" and np.isinf(values).any():
        raise ValueError("The labels contain infinity, which is no class.")
    return codes, values, np.bincount(codes[codes >= 0])


def _one_type(values: np.ndarray) -> np.ndarray:
    """Numbers as a numeric array. If anything is text, all is."""
    if values.dtype != object:
        return values
    if all(isinstance(v, int | float | np.number | np.bool_) for v in values):
        return np.array(values.tolist())
    return np.array([str(v) for v in values], object)


def key(label: Any) -> Any:
    """The normal form of a label's spellings. pandas writes 1 as 1.0 in a column with a gap."""
    if not isinstance(label, str):
        return label
    text = " ".join(unicodedata.normalize("NFC", label).casefold().split())
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(text)) else text


def _merge(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """One spelling of each class: the commonest of those without stray spaces."""
    if values.dtype.kind not in "OU":
        return values
    best: dict[str, int] = {}
    for i in sorted(range(len(values)), key=lambda i: (values[i] != values[i].strip(), -counts[i])):
        best.setdefault(key(values[i]), i)
    return values[sorted(best.values())]


def _blanks(names: np.ndarray) -> list[Any]:
    keys = [key(str(name)) for name in names.tolist()]
    scale = set(keys) == {"-1", "1"} or "-2" in keys
    usual = _BLANKS[1:] if scale else _BLANKS
    return [name for name, spelling in zip(names.tolist(), keys, strict=True) if spelling in usual]


def distinct(values: Sequence[Any]) -> np.ndarray:
    """One spelling of each value, sorted. Text that is all numbers sorts as numbers do."""
    names = _merge(*_distinct(values)[1:]) if values else np.empty(0, object)
    numbers = pd.to_numeric(names.astype(str), errors="coerce")
    return names if np.isnan(numbers).any() else names[np.argsort(numbers, kind="stable")]


def declared(classes: Any) -> np.ndarray:
    """The classes that a user has listed, in one type."""
    names = _one_type(np.array(list(classes), object))
    repeated = names[pd.Index(names).duplicated()]
    if len(repeated):
        raise ValueError(f"The declared classes repeat {listed(repeated)}.")
    return names


def _refuse_if_no_classes(names: np.ndarray, examples: int) -> None:
    """Refuses ids and measurements, which would give a class for nearly every value."""
    some = listed(names[:3])
    summary = f"{len(names):,} different values in {examples:,} examples, such as {some}"
    fix = "Choose another label, or declare the classes if they really are these."
    numbers = pd.to_numeric(pd.Series(names).astype(str).str.replace(",", "."), errors="coerce")
    numeric = numbers.notna().mean() > 0.9
    numbers = numbers.dropna()
    fractions = numeric and (numbers % 1 != 0).any()
    mostly_unique = len(names) > examples / 2
    measurement = f"The labels look like a continuous measurement, not classes: {summary}. {fix}"
    # Half-star ratings have fractions too, but few values.
    if fractions and (len(names) > 20 or mostly_unique):
        raise ValueError(measurement)
    if mostly_unique and examples > 20:
        raise ValueError(f"The labels look like an id, not classes: {summary}. {fix}")
    # Ages and prices: many thinly spread numbers that do not count up from 0 or 1.
    if numeric and len(names) > max(30, examples / 20):
        counted = 0 <= numbers.min() <= 1 and numbers.max() < 1.5 * len(names)
        if not counted:
            raise ValueError(measurement)


def _refuse_unmatched(
    values: np.ndarray, counts: np.ndarray, positions: np.ndarray, names: np.ndarray, strict: bool
) -> None:
    """Refuses labels without a class if the declared classes seem at fault, not the labeller."""
    lost = np.flatnonzero(positions < 0)
    lost = lost[np.argsort(-counts[lost], kind="stable")]
    odd = [at for at in lost if not model_answers.is_refusal(str(values[at]))]
    short = [at for at in odd[:100] if len(str(values[at]).split()) <= 3]
    unused = [str(key(name)) for name in np.delete(names, positions[positions >= 0])]
    misspelled = any(
        counts[at] >= counts.sum() / len(names) / 10
        and difflib.get_close_matches(str(key(values[at])), unused, cutoff=0.8)
        for at in short
    )
    forgotten = counts[short].max(initial=0) > counts.sum() / 5
    if lost.size and (strict or misspelled or forgotten or 2 * counts[odd].sum() > counts.sum()):
        advice = (
            " So many look like a mistake in the classes. Declare those labels, or if they mean no "
            "label, pass them to trev as --unlabelled, or in Python replace them by None."
        )
        raise ValueError(
            f"The labels {_quoted(values[lost])} are not among the declared classes, "
            f"{listed(names)}.{'' if strict else advice}"
        )


def on_answers(answers: pd.DataFrame | None) -> Iterable[str]:
    """Notes on `Labels.answers`."""
    if answers is None:
        return
    if len(some := answers[answers["read_as"].notna()]):
        yield (
            f"{some['rows'].sum():,} labels were read as the one class that they name, such as "
            f"{_quoted(some['answer'][:3])}."
        )
    if len(some := answers[answers["read_as"].isna()]):
        yield (
            f"{some['rows'].sum():,} labels are none of the declared classes, and count as no "
            f"label: {_quoted(some['answer'])}."
        )


def _quoted(answers: Iterable[Any]) -> str:
    """`listed` for values that may be whole paragraphs."""
    return listed((f"{a[:60]}…" if isinstance(a, str) and len(a) > 60 else a for a in answers), 8)


def _notes(
    values: np.ndarray, positions: np.ndarray, names: np.ndarray, sizes: np.ndarray, examples: int
) -> Iterable[str]:
    spellings = defaultdict(list)
    for value, position in zip(values, positions, strict=True):
        spellings[position].append(value)
    merged = [
        f"{listed(same)} as {listed([names[position]])}"
        for position, same in spellings.items()
        if same != [names[position]]
    ]
    if merged:
        rest = f"; and {len(merged) - 12} more" if len(merged) > 12 else ""
        yield (
            "Labels that differ only in case, spaces or a final .0 were read as one class: "
            f"{'; '.join(merged[:12])}{rest}."
        )
    if missing := examples - sizes.sum():
        yield f"No label on {missing:,} of {examples:,} examples: they were left out of training."
    if (rare := (sizes > 0) & (sizes < RARE)).any():
        yield (
            f"Fewer than {RARE} examples are labelled {listed(names[rare], 30)}, too few to "
            "judge these classes."
        )
    if (sizes == 0).any():
        yield (
            f"No example is labelled {listed(names[sizes == 0], 30)}, so nothing is known about "
            "these classes but what checked rows show."
        )
