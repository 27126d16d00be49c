"""Keeping from the model the columns that would hide wrong labels. See docs/checking.md."""

import math
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse

from trev_jax.checks import leakage, stretches
from trev_jax.checks.inspection import Finding, Inspection
from trev_jax.checks.leakage import Column, Leak
from trev_jax.checks.stretches import Stretch
from trev_jax.core import labels
from trev_jax.core.annotations import Annotations
from trev_jax.core.dataset import Dataset
from trev_jax.core.diagnosis import Diagnosis
from trev_jax.core.inputs import rows_of
from trev_jax.core.lazy import LazyRows
from trev_jax.features import featurisers
from trev_jax.features.featurisers import Featuriser
from trev_jax.noise.issues import SUGGESTION

# The search takes a sample of this many rows; more for many classes, up to this many values.
_LEAST_ROWS, _SAMPLE, _SAMPLE_A_CLASS, _MOST_VALUES = 50, 4000, 20, 50_000_000
# A leak repeats this share of the mistakes that the other columns show, which are this share of
# the labels that it gives away; twice that if it errs at times.
_REPEATED, _LEAST_WRONG = 2 / 3, 0.01
_BOOKKEEPING = re.compile(
    r"(week|(created|updated|labell?ed)([ _]?(at|on|by))?"
    r"|(.*[ _])?(date|timestamp|batch|annotator|labell?er|rater))([ _]?(id|no|number|name))?",
    re.IGNORECASE,
)
_SEQUENTIAL = re.compile(r"time|day|month|year", re.IGNORECASE)
# Seconds since 1970, from 2001 to 2049.
_TIME_STAMPS = 1e9, 2.5e9
_MOST_RUNS = 6
_READY = Featuriser({"kind": "array"}, {})
_TO_KEEP = "If that is wrong, name it with --keep, or with keep= in Python."


def decide(inspection: Inspection) -> Finding:
    """Searches a sample for leaks and stretches, in every plain column but those to keep."""
    if not inspection.in_memory or inspection.dataset.annotations.tags:
        return Finding()
    dataset, given, featuriser = inspection.dataset, inspection.given, inspection.featuriser
    as_given, annotations = featuriser.plan["kind"] == "given", dataset.annotations
    width = math.prod((given if as_given else dataset.inputs).shape[1:])
    size = min(_SAMPLE_A_CLASS * dataset.num_classes, _MOST_VALUES // max(width, 1))
    eligible = np.flatnonzero(dataset.usable & annotations.labelled & ~inspection.copies.repeated)
    rows = np.sort(np.random.default_rng(0).permutation(eligible)[: max(_SAMPLE, size)])
    values = _numbers(rows_of(given, rows)) if as_given else np.asarray(dataset.inputs[rows])
    columns = list(_columns(featuriser, given, values))
    if absent := set(inspection.keep) - {*names_of(given), *(column.name for column in columns)}:
        raise ValueError(f"There is no column {labels.listed(sorted(absent))} to keep.")
    columns = [column for column in columns if column.name not in inspection.keep]
    if len(rows) < _LEAST_ROWS or not columns:
        return Finding()

    codes, inputs = annotations.labels[rows], rows_of(given, rows)
    groups = pd.factorize(rows if dataset.groups is None else dataset.groups[rows])[0]
    sample, leaking = Dataset(inputs, Annotations.of(codes, annotations.classes), groups), Finding()
    if leaks := leakage.suspects(columns, codes, dataset.num_classes):
        suspected = [name for leak in leaks for name in leak.names]
        rest, diagnosis = _zeroed(values, columns, suspected), None
        if np.ptp(rest, axis=0).any():
            others = _Blanking.of(inputs, suspected).raw(inputs) if as_given else rest
            diagnosis = inspection.trial(
                replace(sample, inputs=others), None if as_given else _READY
            )
        leaking = _guilty(leaks, diagnosis, sample.annotations)
        values = _zeroed(values, columns, leaking.withheld)

    columns = [column for column in columns if column.name not in leaking.withheld]
    gathered = stretches.find(columns, values, codes, groups)
    hiding = dict.fromkeys(stretch.column.name for stretch in gathered if not stretch.may_be_rule)
    notes = [*leaking.notes, *(_on_stretch(stretch, sample) for stretch in gathered)]
    return Finding(notes, withheld=[*leaking.withheld, *hiding])


def without(names: list[str], inspection: Inspection, options: featurisers.Options) -> Inspection:
    """The data with these columns left out, now and when predicting."""
    given, featuriser, features = inspection.given, inspection.featuriser, inspection.dataset.inputs
    lazy = isinstance(features, LazyRows)
    if featuriser.plan["kind"] == "given":
        featuriser = _Blanking.of(given, names)
    elif featuriser.plan["kind"] == "table":
        rest = given.loc[:, ~np.isin(names_of(given), names)]
        options = replace(options, lazy=lazy)
        featuriser, features, _ = featurisers.fit(rest, options, inspection.dataset.usable)
    else:
        scale = featuriser.arrays["scale"].copy()
        for name, at in featuriser.by_column(np.arange(len(scale))[None]):
            scale[at] = np.inf if name in names else scale[at]
        featuriser = Featuriser(featuriser.plan, featuriser.arrays | {"scale": scale})
        features = featuriser.transform(given)[0]
        features = features if lazy else np.asarray(features)
    dataset = replace(inspection.dataset, inputs=features, raw=featuriser.raw(given))
    return replace(inspection, dataset=dataset, featuriser=featuriser)


class _Blanking(Featuriser):
    """For a classifier that takes the inputs as given: some columns always hold one value."""

    @classmethod
    def of(cls, inputs: Any, names: Collection[str]) -> Self:
        frame, places = pd.DataFrame(inputs), np.flatnonzero(np.isin(names_of(inputs), list(names)))
        cells = {at: frame.iloc[:, at].dropna().array[:1].copy() for at in places.tolist()}
        return cls({"kind": "given", "blanks": cells}, {})

    def raw(self, inputs: Any) -> Any:
        inputs = inputs.copy()
        for at, cell in self.plan["blanks"].items():
            if isinstance(inputs, pd.DataFrame):
                inputs.isetitem(at, cell.repeat(len(inputs)))
            else:
                inputs[:, at] = cell[0]
        return inputs


def _zeroed(values: np.ndarray, columns: list[Column], names: Collection[str]) -> np.ndarray:
    values = values.copy()
    for column in columns:
        if column.name in names:
            values[:, column.features] = 0
    return values


def _guilty(leaks: list[Leak], diagnosis: Diagnosis | None, sample: Annotations) -> Finding:
    """The suspects that repeat the mistakes which the other columns show."""
    guilty: list[str] = []
    if diagnosis:
        rows = np.flatnonzero(diagnosis.label_issues["is_label_issue"])
        suggested = pd.Index(sample.classes).get_indexer(diagnosis.label_issues[SUGGESTION])
        # Classes that overlap get flags now and then. Few honest columns never err, though.
        certain = (diagnosis.wrong_share_range or (0, 1))[0] >= _LEAST_WRONG
        # A class that the other columns cannot see is one that the suspect defines.
        flagged = np.bincount(sample.labels[rows], minlength=len(sample.classes))
        seen = 2 * flagged < np.bincount(sample.labels, minlength=len(sample.classes))
        rows = rows[seen[sample.labels[rows]]]
        for leak in leaks:
            hidden = leak.hidden(rows, sample.labels[rows], suggested[rows])
            share = _LEAST_WRONG * (1 if leak.exact else 2)
            least = max(_REPEATED * len(hidden), share * leak.classes[sample.labels].sum(), 5)
            guilty += leak.names if (certain or leak.exact) and hidden.sum() >= least else ()
    if names := list(dict.fromkeys(guilty)):
        note = (
            f"Not used as features, because they hide wrong labels: {labels.listed(names)}. The "
            "label can be read off them, even where the other columns show that it is wrong. They "
            f"may be made from the label, or follow the order of a sorted file. {_TO_KEEP}"
        )
        return Finding([note], withheld=names)
    exact = [leak for leak in leaks if leak.exact]
    if not leakage.give_all_away(exact, sample.labels):
        return Finding()
    names = list(dict.fromkeys(name for leak in exact for name in leak.names))
    note = (
        f"The label can be read off {labels.listed(names)}. No other column shows that to be a "
        "leak, so the model uses it. If it was made from the label, or follows the order of a "
        "sorted file, nothing is known of wrong labels: leave it out, with --ignore on the command "
        "line."
    )
    return Finding([note])


def _where(stretch: Stretch, inputs: Any) -> str:
    """The stretch in the user's own values, such as "from 3 to 8 and from 12 to 14"."""
    column = stretch.column
    firsts = np.unique(column.values, return_index=True)[1]
    inside, shown = stretch.rows[firsts], rows_of(inputs, firsts)
    at = (
        names_of(shown).index(column.name)
        if isinstance(shown, pd.DataFrame)
        else column.features[0]
    )
    cells = pd.DataFrame(shown.toarray() if scipy.sparse.issparse(shown) else shown).iloc[:, at]
    texts = np.array([f"{c:.10g}" if isinstance(c, float) else str(c) for c in cells], object)
    starts, ends = np.flatnonzero(np.diff(np.r_[False, inside, False])).reshape(-1, 2).T
    if not column.ordered or inside.sum() <= 2 * len(starts) or len(starts) > _MOST_RUNS:
        return labels.listed(texts[inside])
    return " and ".join(map("from {} to {}".format, texts[starts], texts[ends - 1]))


def _on_stretch(stretch: Stretch, sample: Dataset) -> str:
    what = "of the labels differ from what the other columns say"
    if stretch.confusion:
        predicted, given = (
            labels.listed(sample.annotations.classes[[at]]) for at in stretch.confusion
        )
        what = f"of the rows that the other columns call {predicted} are labelled {given}"
    seen = (
        f"where {stretch.column.name!r} is {_where(stretch, sample.inputs)}. There, "
        f"{stretch.inside:.0%} {what}, and elsewhere {stretch.outside:.0%}."
    )
    if stretch.may_be_rule:
        return (
            f"Labels differ {seen} That was taken for a true rule. If those are mistakes, leave "
            "the column out, with --ignore on the command line."
        )
    return f"Wrong labels gather {seen} The column would hide them, and is not used. {_TO_KEEP}"


def names_of(inputs: Any) -> list[str]:
    """What the columns of a table or a dense matrix are called."""
    if isinstance(inputs, pd.DataFrame):
        return [str(name) for name in inputs]
    plain = isinstance(inputs, np.ndarray) and inputs.ndim == 2
    return [f"column {number}" for number in range(inputs.shape[1])] if plain else []


def _numbers(given: Any) -> np.ndarray:
    """A number for each cell of inputs of which no features were made."""
    if not names_of(given):
        return np.zeros((given.shape[0], 0), np.float32)
    ranks = [
        pd.factorize(cells if cells.dtype.kind in "biufmM" else cells.astype(str), sort=True)[0]
        for _, cells in pd.DataFrame(given).items()
    ]
    return np.array(ranks, np.float32).T


def _columns(featuriser: Featuriser, inputs: Any, values: np.ndarray) -> Iterator[Column]:
    if values.ndim != 2:
        return
    positions = np.arange(values.shape[1])[None]
    if featuriser.plan["kind"] == "given":
        blocks: Any = zip(names_of(inputs), positions.T[..., None], strict=True)
        types = map(str, inputs.dtypes) if isinstance(inputs, pd.DataFrame) else ()
        kinds = {name: _kind(dtype) for name, dtype in zip(names_of(inputs), types, strict=False)}
    else:
        blocks = featuriser.by_column(positions)
        kinds = {plan["name"]: plan.get("kind") for plan in featuriser.plan.get("columns", ())}
    for name, (features,) in blocks:
        numbers = values[:, features] @ np.arange(1.0, len(features) + 1)
        steps = np.diff(numbers)
        rising, falling = (steps > 0).sum(), (steps < 0).sum()
        sequential = max(rising, falling) > 20 * min(rising, falling) + 1
        mean = featuriser.arrays["mean"][features[0]] if featuriser.arrays else 0
        stamped = any(_TIME_STAMPS[0] < mean / unit < _TIME_STAMPS[1] for unit in (1, 1000))
        stamped = stamped and featuriser.arrays["scale"][features[0]] < mean / 10
        yield Column(
            name,
            numbers,
            features,
            ordered=kinds.get(name) != "category",
            bookkeeping=bool(kinds.get(name) == "date" or stamped or _BOOKKEEPING.fullmatch(name)),
            sequential=bool(sequential or _SEQUENTIAL.fullmatch(name)),
        )


def _kind(dtype: str) -> str:
    return "date" if "datetime" in dtype else "number" if re.search(r"\d", dtype) else "category"
