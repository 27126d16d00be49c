"""Rows that are nearly copies of each other, found in about linear time. See docs/checking.md.

A row's near copies are its nearest neighbours up to a gap in their distances that chance does not
explain. In m dimensions, the ratio r of the j-th distance to the next one makes r^(m·j) uniform.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.preprocessing import normalize

from trev_jax.core import lazy
from trev_jax.util import threads

# Near copies lie within this share of the distance between rows of one class, and within this
# share of the distance to the next neighbour.
_REACH, _GAP = 0.55, 0.6
# The expected share of rows that get a near copy by chance, among those that get one.
_FALSE_DISCOVERIES = 0.01
# The first gap with this much evidence, in nats, ends a set, though a later one may have more.
_CERTAIN = 13
# The size of the largest set.
_MOST_ROWS = 100
# Measurements alone can show copies if they span this many dimensions. One is left out of those if
# neighbours differ in it this many times as much as in most.
_LEAST_DIMENSIONS, _ODD, _ODD_ROWS = 4, 30, 20_000
# Rows are compared within buckets, whose size keeps a round near this many products.
_LEAST_BUCKET, _MOST_BUCKET, _PRODUCTS, _ROUNDS = 256, 2048, 4e9, 4
# Another round follows one that finds near copies for this share of the rows.
_WORTH_A_ROUND = 0.005
# The fewest rows that are searched, and the rows from which scales are estimated.
_LEAST_DISTINCT, _SAMPLE = 30, 1000
# A sparse matrix is projected to this many columns, and each of its own goes to this many.
_WIDTH, _SPREAD = 128, 16
# The cosine of the runs of characters of two texts that are near copies.
_ALIKE = 0.7


def first(points: Any, rows: np.ndarray, codes: np.ndarray, texts: Any = None) -> np.ndarray:
    """For each row, the first row of its set of near copies, or -1.

    Args:
      points: (examples, features), as an array or as `LazyRows`.
      rows: The rows to search, of which no two are equal.
      codes: All labels, with -1 for none.
      texts: If given, these must be alike too: an encoder gives all words it lacks one meaning.
    """
    firsts = np.full(len(points), -1)
    if len(rows) < _LEAST_DISTINCT or not (links := _links(points, rows, codes)).size:
        return firsts
    if texts is not None:
        linked, ends = np.unique(links, return_inverse=True)
        runs, ends = _runs_of_characters(texts[linked]), ends.reshape(links.shape)
        links = links[:, np.ravel(runs[ends[0]].multiply(runs[ends[1]]).sum(1)) >= _ALIKE]
    from scipy.sparse.csgraph import connected_components  # Slow to load.

    graph = scipy.sparse.coo_array((np.ones(links.shape[1]), links), (len(points),) * 2)
    _, starts, sets, sizes = np.unique_all(connected_components(graph, False)[1])
    return np.where((sizes > 1) & (sizes <= _MOST_ROWS), starts, -1)[sets]


def points_of(given: Any) -> np.ndarray:
    """Rows of numbers that are close where these examples are, whatever those are made of."""
    if scipy.sparse.issparse(given):
        # A random projection, in which each column that is used goes to a few of the new ones.
        given, rng = scipy.sparse.csr_array(given), np.random.default_rng(0)
        used = np.flatnonzero(np.bincount(given.indices, minlength=given.shape[1]))
        shape, count = (given.shape[1], _WIDTH), _SPREAD * len(used)
        places = used.repeat(_SPREAD), rng.integers(_WIDTH, size=count)
        weights = rng.standard_normal(count, np.float32) / np.float32(math.sqrt(_SPREAD))
        return (given @ scipy.sparse.csr_array((weights, places), shape)).toarray()
    if isinstance(given, np.ndarray) and given.dtype.kind in "biuf":
        numbers, parts = given.reshape(len(given), -1), []
    else:
        frame = pd.DataFrame(given)
        numbers = frame.select_dtypes(["number", "bool"]).to_numpy(float, na_value=0)
        others = frame.select_dtypes(exclude=["number", "bool"]).astype(str)
        parts = [points_of(_runs_of_characters(column.fillna(""))) for _, column in others.items()]
    scale = np.nan_to_num(numbers[:: 1 + len(numbers) // _SAMPLE].std(0), nan=1)
    scaled = np.nan_to_num(np.divide(numbers, np.where(scale, scale, 1), dtype=np.float32))
    return np.concatenate([scaled, *parts], axis=1) if parts else scaled


def _runs_of_characters(texts: Any) -> scipy.sparse.csr_array:
    hasher = HashingVectorizer(
        analyzer="char", ngram_range=(3, 3), binary=True, norm=None, n_features=2**18
    )
    return scipy.sparse.csr_array(normalize(hasher.transform(text[:2000] for text in texts)))


def _links(points: Any, rows: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """(2, links): the edges from rows to their near copies."""
    rng = np.random.default_rng(0)
    shuffled = rng.permutation(rows)
    by_label = shuffled[codes[shuffled].argsort(kind="stable")]
    picked = rng.permutation(len(rows) - 1)[:_SAMPLE]
    # Each row of the sample has a mate, which nearly always has the same label.
    sample, mates = (np.asarray(points[by_label[picked + n]]).astype(np.float32) for n in (0, 1))
    steps = np.diff(np.sort(sample, axis=0), axis=0)
    # Rows that agree in their categories are close by chance. So only features that seldom tie
    # count, as dimensions and in the distance within a class.
    counted = (np.count_nonzero(steps, axis=0) >= 10) * (sample[1:] != sample[:-1]).mean(0) ** 4
    # The lower quartile, since rows with one label are not always of one class.
    reach = _REACH * math.sqrt(np.quantile((sample - mates) ** 2 @ counted, 0.25))
    if not reach:
        return np.empty((2, 0), int)
    grid = np.where(steps > 0, steps, np.inf).min(0, initial=np.inf, where=counted > 0)
    floor = float(np.sum(grid[counted > 0] ** 2 * counted[counted > 0])) / 4
    space = _Space(points, np.ones(len(counted), bool), sample, reach, counted, floor)
    links = _search(space, rows, rng)
    # Copies may differ in a category or a date, as when two sources give the same row.
    measured = space._replace(used=counted > 0.1)
    if counted.sum() >= _LEAST_DIMENSIONS:
        measured = _without_odd_features(measured, rows, rng)
        if not measured.used.all():
            links = np.c_[links, _search(measured, rows, rng)]
    return links


class _Space(NamedTuple):
    """The features that distances are measured on.

    Attributes:
      points: All examples.
      used: The mask of those features.
      sample: Some of the `points`.
      reach: The largest distance between near copies.
      counted: How far each feature counts as a dimension.
      floor: The least squared distance, since rounded values are often equal by chance.
    """

    points: Any
    used: np.ndarray
    sample: np.ndarray
    reach: float
    counted: np.ndarray
    floor: float

    def of(self, rows: np.ndarray) -> np.ndarray:
        values = np.asarray(self.points[rows])
        return values if self.used.all() else values[:, self.used]

    @property
    def centre(self) -> np.ndarray:
        return self.sample.mean(0)[self.used]


def _without_odd_features(space: _Space, rows: np.ndarray, rng: np.random.Generator) -> _Space:
    """Without the few features in which nearest neighbours differ, if they agree in the rest."""
    values = space.of(next(_buckets(space, rows[:_ODD_ROWS], rng))) - space.centre
    nearest = _squared_distances(values, np.arange(len(values))).argmin(1)
    differences = np.median((values - values[nearest]) ** 2, axis=0)
    differences /= values.var(0) + 1e-12
    used = space.used.copy()
    used[space.used] = differences <= _ODD * np.median(differences)
    return space._replace(used=used) if space.counted[used].sum() >= _LEAST_DIMENSIONS else space


def _search(space: _Space, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The edges whose gaps are significant, over a few rounds of new buckets."""
    links, linked, centre = [], np.zeros(len(space.points), bool), space.centre

    def search(bucket: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        pairs, p_values = _gaps(space.of(bucket) - centre, space)
        return bucket[pairs], p_values

    for _ in range(_ROUNDS):
        buckets = list(_buckets(space, rows, rng))
        each_pairs, each_p_values = zip(*threads.each(search, buckets), strict=True)
        pairs, p_values = np.concatenate(each_pairs, axis=1), np.concatenate(each_p_values)
        # Benjamini and Hochberg's rule, with one test a row.
        tests = np.sort(p_values[np.unique(pairs[0], return_index=True)[1]])
        passed = tests[tests <= _FALSE_DISCOVERIES * np.arange(1, len(tests) + 1) / len(rows)]
        links.append(pairs[:, p_values <= passed.max(initial=-1)])
        before = linked.sum()
        linked[links[-1]] = True
        if len(buckets) == 1 or linked.sum() - before < _WORTH_A_ROUND * len(rows):
            break
    return np.concatenate(links, axis=1)


def _buckets(space: _Space, rows: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """The leaves of a random projection tree: close rows mostly share one."""
    width, sample = int(space.used.sum()), space.sample[:, space.used] - space.centre
    size = np.clip(_PRODUCTS / len(rows) / max(width, 100), _LEAST_BUCKET, _MOST_BUCKET)
    depth = max(math.ceil(math.log2(len(rows) / size)), 0)
    directions = sample.T @ rng.standard_normal((len(sample), depth), np.float32)
    places = np.empty((len(rows), depth), np.float32)
    for run in lazy.runs(len(rows), width) if depth else ():
        places[run] = space.of(rows[run]) @ directions
    leaves = [np.arange(len(rows))]
    for level in places.T:
        ordered = (leaf[level[leaf].argpartition(len(leaf) // 2)] for leaf in leaves)
        leaves = [half for leaf in ordered for half in np.split(leaf, [len(leaf) // 2])]
    return (rows[np.sort(leaf)] for leaf in leaves)


def _squared_distances(points: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The squared distance from each of `rows` to each row, and infinity to itself."""
    lengths = np.einsum("ij,ij->i", points, points)
    squares = -2 * points[rows] @ points.T
    squares += lengths
    squares += lengths[rows, None]
    squares[np.arange(len(rows)), rows] = np.inf
    return squares


def _gaps(points: np.ndarray, space: _Space) -> tuple[np.ndarray, np.ndarray]:
    """Links from rows to their neighbours before a gap, and each gap's p-value."""
    most, reach = min(_MOST_ROWS, len(points) // 4), space.reach
    near, ranked = [], []
    for run in np.array_split(np.arange(len(points)), 1 + len(points) // _LEAST_BUCKET):
        squares = _squared_distances(points, run)
        squares = squares[close := squares.min(1) <= reach**2]
        squares.partition(2 * most)
        near.append(run[close])
        ranked.append(np.sort(squares[:, : 2 * most]))
    rows, nearest = np.concatenate(near), np.concatenate(ranked)
    if not rows.size:
        return np.empty((2, 0), int), np.empty(0)
    rounding = 1e-6 * (points[rows] ** 2).sum(1, keepdims=True) + 1e-12  # That of float32.
    logs = np.log(np.maximum(nearest, rounding + space.floor)) / 2
    gaps = np.diff(logs[:, : most + 1])
    # The dimension that the rows really span, from how the distance grows as the neighbours double.
    # Copies, and the way to another class, make it look lower at some of these scales.
    ranks = np.array([most // 4, most // 2, most]).clip(1)
    growth = np.median(logs[:, 2 * ranks - 1] - logs[:, ranks - 1], axis=0).min()
    spanned = math.log(2) / max(float(growth), 1e-6)
    nats = gaps * np.arange(1, most + 1) * min(space.counted[space.used].sum(), spanned)
    nats[(gaps < -math.log(_GAP)) | (logs[:, :most] > math.log(reach))] = 0
    found = nats.any(1)
    rows, nats, logs = rows[found], nats[found], logs[found]
    gap, each = np.minimum(nats, _CERTAIN).argmax(1), np.arange(len(rows))
    middle = np.exp(logs[each, gap] + logs[each, gap + 1])
    source, target = np.nonzero(_squared_distances(points, rows) <= middle[:, None])
    # The j-th gap gets the share 1 / (j (j + 1)) of a row's chance of a false alarm.
    p_values = (gap + 1) * (gap + 2) * np.exp(-nats[each, gap].astype(float))
    return np.stack([rows[source], target]), p_values[source]
