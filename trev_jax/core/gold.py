"""Gold labels: the true classes of the rows that a person has checked."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from trev_jax.core.labels import NO_CLASS, UNCLEAR


@dataclass(frozen=True)
class GoldLabels:
    """An audit and corrections. It is false if they give no row a class.

    Attributes:
      classes: (rows,), the true class number of each row, or -1 if that is not known.
      sample: The mask of the audit, which is a random sample. The other checked rows are
        corrections, and may have been picked for any reason.
      drawn: The part of `sample` that has both a label and a true class.
      unclear: The mask of the rows whose class the checker could not tell.
      classless: The mask of the rows that the checker found to be of no class.
      proven: Whether the audit is known to be a whole random sample, and needs no test.
    """

    classes: np.ndarray
    sample: np.ndarray
    drawn: np.ndarray
    unclear: np.ndarray
    classless: np.ndarray
    proven: bool = False

    @classmethod
    def of(
        cls,
        labels: np.ndarray,
        audit: np.ndarray | None = None,
        corrections: np.ndarray | None = None,
        proven: bool = False,
    ) -> Self:
        """From arrays of class numbers, with -1 for no answer. Any other settles an `UNCLEAR`."""
        nothing = np.full(len(labels), -1, np.int32)
        audit = nothing if audit is None else audit
        corrections = nothing if corrections is None else corrections
        firm = [(said >= 0) | (said == NO_CLASS) for said in (audit, corrections)]
        if (clash := firm[0] & firm[1] & (audit != corrections)).any():
            raise ValueError(
                "The audit and the corrections disagree on the rows of index "
                f"{', '.join(map(str, np.flatnonzero(clash)))}. Give each the same label in both."
            )
        classes, sample = np.maximum(audit, corrections).clip(-1), audit != -1
        unclear = ((audit == UNCLEAR) | (corrections == UNCLEAR)) & ~firm[0] & ~firm[1]
        classless = (audit == NO_CLASS) | (corrections == NO_CLASS)
        drawn = sample & (classes >= 0) & (labels >= 0)
        return cls(classes, sample, drawn, unclear, classless, proven)

    def __bool__(self) -> bool:
        return bool(self.known.any())

    @property
    def known(self) -> np.ndarray:
        """The mask of the rows that have a gold label."""
        return self.classes >= 0

    @property
    def corrected(self) -> np.ndarray:
        """The mask of the corrections."""
        return self.known & ~self.drawn

    @property
    def answers(self) -> np.ndarray:
        """The class number, `UNCLEAR`, `NO_CLASS` or -1 of each row."""
        return np.select([self.unclear, self.classless], [UNCLEAR, NO_CLASS], self.classes)

    def wrong(self, labels: np.ndarray) -> np.ndarray:
        """The mask of the `labels` that are known to be wrong."""
        return ((self.known & (self.classes != labels)) | self.classless) & (labels >= 0)

    def seen(self, facts: np.ndarray) -> np.ndarray:
        """`facts` about the rows of `sample` as numbers, with NaN for the unclear rows."""
        seen = facts.astype(float)
        seen[self.unclear[self.sample]] = np.nan
        return seen

    def on(self, rows: np.ndarray | slice) -> Self:
        masks = self.sample[rows], self.drawn[rows], self.unclear[rows], self.classless[rows]
        return type(self)(self.classes[rows], *masks, self.proven)

    def without(self, rows: np.ndarray) -> Self:
        """As if the rows of this mask had never been checked."""
        masks = self.sample & ~rows, self.drawn & ~rows, self.unclear & ~rows
        classless = self.classless & ~rows
        return type(self)(np.where(rows, -1, self.classes), *masks, classless, self.proven)

    def as_corrections(self) -> Self:
        nothing = np.zeros_like(self.drawn)
        return replace(self, sample=nothing, drawn=nothing)

    def settle(self, posterior: np.ndarray) -> np.ndarray:
        """`posterior` with one-hot rows for the gold labels. Without any, it is not copied."""
        if not self:
            return posterior
        rows, settled = np.flatnonzero(self.known), posterior.copy("K")
        settled[rows] = 0
        settled[rows, self.classes[rows]] = 1
        return settled

    def counts(self, labels: np.ndarray) -> dict[str, int]:
        """How many rows were audited and corrected, and how many labels of each kind were wrong."""
        audited = self.drawn | (self.classless & self.sample & (labels >= 0))
        kinds = {"audited": audited, "corrected": (self.known | self.classless) & ~audited}
        wrong = self.wrong(labels)
        sizes = {name: int(rows.sum()) for name, rows in kinds.items()}
        sizes |= {f"{name}_wrong": int(wrong[rows].sum()) for name, rows in kinds.items()}
        unclear = int((self.unclear & self.sample & (labels >= 0)).sum())
        return sizes | ({"audited_unclear": unclear} if unclear else {})

    def refuse_ruled_out(self, labels: np.ndarray, zeros: np.ndarray) -> None:
        """Raises if a gold label shows a confusion that the user has declared impossible."""
        if (shown := self.known & (labels >= 0) & zeros[self.classes, labels]).any():
            entry = int(self.classes[shown][0]), int(labels[shown][0])
            raise ValueError(f"zeros rules out the entry {entry} of T, which a checked row shows.")
