"""Ways to look at the examples, in which a few gold labels can show where the mistakes lie.

Each is a function from row numbers to features, (rows, features).
scikit-learn is imported where it is used, since a run without gold labels needs none of it.
"""

import math
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from trev_jax.core import lazy, tuned
from trev_jax.core.dataset import Dataset
from trev_jax.core.inputs import Inputs
from trev_jax.core.lazy import LazyRows
from trev_jax.features import bases, featurisers
from trev_jax.noise import calibration
from trev_jax.noise.repair import View
from trev_jax.util import threads

_MOST_NGRAMS = 50_000


def of(dataset: Dataset, probabilities: np.ndarray | LazyRows | None = None) -> list[View]:
    """The views of the features, of a learner's probabilities of the labels, and of the votes."""
    views = [] if probabilities is dataset.inputs else _of_features(dataset.inputs, dataset.raw)
    if (probs := probabilities) is not None:  # Their map to clean logits may mislead.
        views.append(lambda rows: calibration.log(np.asarray(probs[rows])))
        views.append(lambda rows: np.asarray(probs[rows]))
    return [*views, votes.view] if (votes := dataset.annotations.votes) else views


def _of_features(inputs: Inputs, raw: Any) -> list[View]:
    """Pixels have no view."""
    sample = np.random.default_rng(0).permutation(len(inputs))[: tuned.VIEW_ROWS]
    texts = np.asarray(raw) if np.ndim(raw) == 1 else None
    views = _of_texts(texts, sample) if texts is not None and texts.dtype.kind in "OU" else []
    if not inputs.shape[1] and raw is not None:
        # The user's classifier takes the examples as they were given.
        inputs = _numbers(raw)
    if not (
        isinstance(inputs, np.ndarray | LazyRows) and inputs.dtype == np.float32 and inputs.size
    ):
        return views
    flat = inputs.reshape(len(inputs), -1)

    def plain(rows: np.ndarray) -> np.ndarray:
        return np.asarray(flat[rows])

    typical = plain(sample)
    kernel = bases.Kernel.of(typical, tuned.LANDMARKS, 0)
    return [plain, lambda rows: kernel(plain(rows), None), _neighbours(plain, typical), *views]


def _numbers(raw: Any) -> Any:
    """Standardised features of the numbers in `raw`, or None."""
    if isinstance(raw, pd.DataFrame):
        raw = raw.select_dtypes(["number", "bool"]).to_numpy(float, na_value=np.nan)
    numeric = raw.ndim > 1 and raw.dtype.kind in "biuf" and raw.shape[1]
    if not (scipy.sparse.issparse(raw) or numeric):
        return None
    return featurisers.fit(raw, featurisers.Options(lazy=True))[1]


def _neighbours(plain: View, typical: np.ndarray) -> View:
    """The features averaged twice over the nearest rows, which brings out their clusters."""
    points = typical / (np.linalg.norm(typical, axis=1, keepdims=True) + np.float32(1e-12))
    count = min(tuned.NEIGHBOURS, len(points))

    def summed(values: np.ndarray, queries: np.ndarray) -> np.ndarray:
        def of_run(run: slice) -> np.ndarray:
            return values[_highest(queries[run] @ points.T, count)].sum(1)

        return np.concatenate(list(threads.each(of_run, list(lazy.runs(len(queries), 1024)))))

    once = summed(typical, typical)
    return lambda rows: summed(once, plain(rows))


def _highest(scores: np.ndarray, count: int) -> np.ndarray:
    """The columns of each row's highest scores, which lie in the groups with the highest tops."""
    size = math.isqrt(scores.shape[1] // count)
    groups = scores.shape[1] // size
    tops = scores[:, : groups * size].reshape(len(scores), size, groups).max(1)
    best = tops.argpartition(-count)[:, -count:]
    rest = np.tile(np.arange(groups * size, scores.shape[1]), (len(scores), 1))
    columns = np.hstack([*(best + groups * place for place in range(size)), rest])
    picked = np.take_along_axis(scores, columns, 1).argpartition(-count)[:, -count:]
    return np.take_along_axis(columns, picked, 1)


def _of_texts(texts: np.ndarray, sample: np.ndarray) -> list[View]:
    """The leading directions of the texts' runs of characters, if any run occurs twice."""
    from sklearn.preprocessing import normalize
    from sklearn.utils.extmath import randomized_svd

    texts = np.array([str(text) for text in texts], object)
    runs = bases.Ngrams.of(texts[sample], tuned.NGRAM_LENGTHS, _MOST_NGRAMS)
    if not runs.hashes.size:
        return []
    counts = runs(sample, texts)
    topics = randomized_svd(counts[sample], tuned.TOPICS, random_state=0)[2].T
    return [normalize(counts @ topics).__getitem__]
