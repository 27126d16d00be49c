"""Several tags a row. A row's label is its set of tags, and each distinct set gets a number.

So all that only compares labels takes them as it takes classes: gold labels, audits and reviews.
"""

import json
from dataclasses import dataclass
from typing import Self

import numpy as np

NO_TAGS = "(no tags)"


@dataclass(frozen=True)
class TagSets:
    """The tags, and the sets of them that have been met so far.

    Attributes:
      tags: (tags,), in their own type.
      members: (sets, tags), whether each set has each tag.
      names: (sets,), such as "red;round".
    """

    tags: np.ndarray
    members: np.ndarray
    names: np.ndarray

    @classmethod
    def of(cls, tags: np.ndarray) -> Self:
        return cls(tags, np.zeros((0, len(tags)), bool), np.empty(0, object))

    def matrix(self, numbers: np.ndarray) -> np.ndarray:
        """(rows, tags) for the numbers of sets. A negative one has no tag."""
        return self.members[numbers.clip(0)] & (numbers >= 0)[:, None]

    def numbered(self, matrix: np.ndarray) -> tuple[Self, np.ndarray]:
        """These sets and then any new ones of `matrix`, and the number of each of its rows."""
        both, known = np.r_[self.members, matrix], len(self.members)
        packed = np.ascontiguousarray(np.packbits(both, axis=1))
        _, firsts, which, _ = np.unique_all(packed.view(f"V{packed.shape[1]}")[:, 0])
        members = both[np.sort(firsts)]
        names = np.array([*self.names, *map(self._name, members[known:])], object)
        numbers = firsts.argsort().argsort()[which[known:]].astype(np.int32)
        return type(self)(self.tags, members, names), numbers

    def named(self, matrix: np.ndarray) -> np.ndarray:
        """The name of each row's set."""
        sets, numbers = self.of(self.tags).numbered(matrix)
        return sets.names[numbers]

    def _name(self, members: np.ndarray) -> str:
        """`review_tags.js` spells a set in the same way."""
        tags = [str(tag) for tag in self.tags[members].tolist()]
        if any(";" in tag or tag.startswith(("[", "(")) for tag in tags):
            return json.dumps(tags, ensure_ascii=False, separators=(",", ":"))
        return ";".join(tags) or NO_TAGS
