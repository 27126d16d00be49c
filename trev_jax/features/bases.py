"""Basis expansions: fixed maps to richer features, on which a linear model fits curves.

Each is a named tuple of arrays, whose stored names are in `training/stack.py`. It is called with
standardised features, (examples, features), and their texts if they have any.
"""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import normalize

from trev_jax.core.lazy import LazyRows

# Only this many characters of a text are read for its n-grams.
_CHARACTERS = 2000
# E-mail addresses and long numbers, which could be pieced together from a saved model's n-grams.
_PRIVATE = re.compile(r"(?<!\S)\S+@\S+|\d(?:[ ()./-]{0,2}\d){5,}")
# A basis of more values than this is computed when its rows are asked for.
_MAX_HELD = 1 << 25


class Plain(NamedTuple):
    """The features as they are."""

    def __call__(self, inputs: np.ndarray, texts: Any) -> np.ndarray:
        return inputs


class Kernel(NamedTuple):
    """Nyström features of a Gaussian kernel, whose bandwidth is the data's total variance.

    The landmarks are saved with the model, so they are no rows of the data. They are drawn from
    the normal distribution that has the rows' mean and covariance.
    """

    landmarks: np.ndarray
    gamma: np.ndarray
    whitening: np.ndarray

    @classmethod
    def of(cls, inputs: np.ndarray, landmarks: int, seed: int) -> Self:
        gamma = 1 / (float(inputs.var(0).sum()) or 1)
        count, mean = min(landmarks, len(inputs)), inputs.mean(0)
        # From the covariance alone. Random mixtures of the rows could be undone, given the seed.
        rng, centred = np.random.default_rng(seed), inputs - mean
        probes, normal = rng.standard_normal((2, count, len(mean)), np.float32)
        span = np.linalg.qr(centred.T @ (centred @ probes[: len(mean)].T))[0]
        along = centred @ span
        scatter, turn = np.linalg.eigh(along.T @ along)
        deviations, axes = np.sqrt(scatter.clip(0) / len(inputs)), span @ turn
        drawn = mean + normal @ axes * deviations @ axes.T
        fitted = Nystroem(gamma=gamma, n_components=count, random_state=seed).fit(drawn)
        return cls(fitted.components_, np.array(gamma), fitted.normalization_.T)

    def __call__(self, inputs: np.ndarray, texts: Any) -> np.ndarray:
        return rbf_kernel(inputs, self.landmarks, self.gamma.item()) @ self.whitening


class Codes(NamedTuple):
    """The features, and an indicator for each value of those that have few: they may be codes.

    Attributes:
      columns: The feature of each indicator.
      values: A short hash of its value, which may be a customer's number. Models of format 2
        have the value itself.
    """

    columns: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, inputs: np.ndarray, min_rows_per_code: int, max_indicators: int) -> Self:
        """Takes the columns with the fewest values first, up to `max_indicators`."""
        max_values = len(inputs) / min_rows_per_code
        # A measurement shows too many values in its first rows already.
        heads = np.sort(inputs[: int(max_values) * 2].T.copy())
        candidates = np.flatnonzero((np.diff(heads) != 0).sum(1) < max_values)
        distinct = ((column, np.unique(inputs[:, column])) for column in candidates)
        coded = {column: codes for column, codes in distinct if 2 < len(codes) <= max_values}
        columns: list[int] = []
        values: list[float] = []
        for column, codes in sorted(coded.items(), key=lambda item: len(item[1])):
            if len(values) + len(codes) <= max_indicators:
                columns += [int(column)] * len(codes)
                values += list(codes)
        return cls(np.array(columns, np.int32), _short_hashes(np.array(values, np.float32)))

    def __call__(self, inputs: np.ndarray, texts: Any) -> np.ndarray:
        cells = inputs[:, self.columns]
        if self.values.dtype == np.uint16:
            equal = _short_hashes(cells) == self.values
        else:  # These were standardised in whichever precision the data had.
            equal = np.isclose(cells, self.values, rtol=1e-6, atol=2e-6)
        # On the scale of a declared category.
        return np.c_[inputs, np.float32(2) * equal]


def _short_hashes(values: np.ndarray) -> np.ndarray:
    # Adding zero turns -0.0 into 0.0. The factor is Knuth's for multiplicative hashing.
    bits = np.add(values, 0, dtype=np.float32).view(np.uint32)
    return (bits * np.uint32(2654435761) >> 16).astype(np.uint16)


class Ngrams(NamedTuple):
    """TF-IDF of character n-grams, which needs no knowledge of the language.

    Attributes:
      lengths: The least and the greatest n.
      hashes: The n-grams that are kept, by their hash.
      idf: The inverse document frequency of each.
    """

    lengths: np.ndarray
    hashes: np.ndarray
    idf: np.ndarray

    @staticmethod
    def characters(texts: np.ndarray) -> int:
        """How many characters of the texts would be read."""
        return sum(min(len(text), _CHARACTERS) for text in texts)

    @classmethod
    def of(cls, texts: np.ndarray, lengths: tuple[int, int], max_features: int) -> Self:
        """Keeps the commonest of the n-grams that occur in at least two texts."""
        public = (_PRIVATE.sub(" ", text[:_CHARACTERS]) for text in texts)
        counts = np.bincount(_counts(public, np.array(lengths)).indices)
        size = min(max_features, (counts > 1).sum())
        hashes = np.sort(np.argsort(-counts, kind="stable")[:size])
        idf = 1 + np.log((1 + len(texts)) / (1 + counts[hashes]))
        return cls(np.array(lengths), hashes.astype(np.int32), idf.astype(np.float32))

    def __call__(self, inputs: np.ndarray, texts: Any) -> scipy.sparse.csr_array:
        counts = _counts(texts, self.lengths)[:, self.hashes]
        counts.data = (1 + np.log(counts.data)) * self.idf[counts.indices]
        return normalize(counts, copy=False)


def _counts(texts: Iterable[str], lengths: np.ndarray) -> scipy.sparse.csr_array:
    hasher = HashingVectorizer(
        analyzer="char_wb",
        ngram_range=tuple(lengths.tolist()),
        n_features=2**20,
        alternate_sign=False,
        norm=None,
        dtype=np.float32,
    )
    return scipy.sparse.csr_array(hasher.transform(text[:_CHARACTERS] for text in texts))


Basis = Plain | Kernel | Codes | Ngrams


def applied(basis: Basis, inputs: Any, texts: Any) -> Any:
    """Applies `basis` to all examples. The inputs may be `LazyRows`, and a large result is too."""
    if isinstance(basis, Plain | Ngrams):
        return basis(inputs, texts)
    width = basis(np.asarray(inputs[:1]), None).shape[1]

    def fill(rows: slice | np.ndarray, into: np.ndarray) -> None:
        into[:] = basis(np.asarray(inputs[rows]), None)

    if len(inputs) * width > _MAX_HELD:
        return LazyRows(fill, np.arange(len(inputs)), (width,))
    return basis(np.asarray(inputs), None)
