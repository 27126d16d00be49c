"""A row's trail: the answers that it has had, ending with the one that counts.

A line that trev writes for an answered row has its trail in the column `answers_so_far`. Another
answer on that line is a change, and lengthens the trail. It replaces every answer whose trail is
part of its own. So a change does not clash with the file that it came from, while two people's
changes still clash with each other. `review_answers.js` follows the same rule.
"""

import json
import operator
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import reduce

import numpy as np

from trev_jax.core import labels

# An answer is a class number, `labels.UNCLEAR`, `labels.NO_CLASS`, or one of these. `KEEP` says
# nothing of the class.
DROP, KEEP = -2, -3
Trail = tuple[int, ...]
_SPELLINGS = {
    labels.UNCLEAR: (labels.CANT_TELL, "cannot tell", "can not tell", "cant tell"),
    labels.NO_CLASS: (labels.NONE_OF_THESE, "no class", "none of them", "none of the above"),
}


def words(classes: Sequence[str]) -> dict[int, str]:
    """What each answer is called. Where "can't tell" is a class, `UNCLEAR` is spelled otherwise."""
    others, names = {DROP: "(drop)", KEEP: "(keep)"}, np.array(classes, object)
    for answer, spellings in _SPELLINGS.items():
        others[answer] = spellings[(labels.locate(spellings, names) < 0).argmax()]
    return others | dict(enumerate(classes))


def typed(answers: np.ndarray, classes: Sequence[str], none: str | None = "") -> np.ndarray:
    """What `corrected_label` holds for these class numbers, `UNCLEAR`, `NO_CLASS` or -1."""
    said = words(classes)
    # A negative answer counts from the end.
    others = [said[labels.NO_CLASS], said[labels.UNCLEAR], none, none, none]
    return np.array([*classes, *others], object)[answers]


def as_cells(trails: Iterable[Trail], classes: Sequence[str]) -> list[str]:
    """Each trail as a JSON list of names, or as "" if it is empty."""
    names = words(classes)
    lists = ([names[answer] for answer in trail] for trail in trails)
    return [json.dumps(said, ensure_ascii=False) if said else "" for said in lists]


def of_cell(cell: str, classes: Sequence[str]) -> Trail | None:
    """Undoes `as_cells`, without the names that are no class now. None for any other text."""
    try:
        said = json.loads(cell or "[]")
    except ValueError:
        return None
    if not isinstance(said, list) or not all(isinstance(name, str) for name in said):
        return None
    numbers = {name: answer for answer, name in words(classes).items()}
    return tuple(numbers[name] for name in said if name in numbers)


def extended(trail: Trail, answer: int) -> Trail:
    """The trail of a line that came with `trail`, and now has `answer`."""
    return trail if trail[-1:] == (answer,) else (*trail, answer)


def replaces(later: Trail, earlier: Trail) -> bool:
    return len(later) > len(earlier) and Counter(earlier) <= Counter(later)


def joined(trails: Sequence[Trail], answer: int) -> Trail:
    """The shortest trail that holds all of these, and ends with `answer`."""
    if len(trails) == 1 and trails[0][-1] == answer:
        return trails[0]
    counts = reduce(operator.or_, map(Counter, trails)) - Counter([answer])
    return (*counts.elements(), answer)
