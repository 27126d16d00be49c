"""The first step of `diagnose`. It sees no gold label, so a later round may take it from a memo."""

from dataclasses import fields, replace

import numpy as np

from trev_jax.auto.stacking import Stack
from trev_jax.core.dataset import Dataset
from trev_jax.core.learner import Learner
from trev_jax.core.noise_model import NoiseFit, NoiseModel, Predictions
from trev_jax.util import progress
from trev_jax.util.memo import Memo
from trev_jax.util.saved_model import Stored

_STEP = "judged"
_BY_ROW = ("logits", "posterior")


def judged(
    data: Dataset, learner: Learner, model: NoiseModel, memo: Memo | None = None
) -> tuple[Predictions, NoiseFit]:
    """Predicts each row without its annotations, and fits the noise model to those predictions.

    Args:
      data: The rows to learn from.
      learner: It is left ready for its `fit`.
      model: The noise model of the rows.
      memo: Its key must cover the rows' features, labels and votes, and the settings.
    """
    if not (memo and isinstance(learner, Stack)):
        return _judged(data, learner, model)
    said = data.annotations
    memo = memo.given(said.labels, said.trusted.classes, said.imputed, data.groups)
    kept = memo.get(_STEP)
    state = kept and Stored(kept.header["learner"], kept.arrays.get("learner", {}))
    if not (kept and state and learner.resume(data, model, state)):
        memo.put(_STEP, kept := _stored(*_judged(data, learner, model), learner.stored()))
    return _restored(kept, model)


def _judged(data: Dataset, learner: Learner, model: NoiseModel) -> tuple[Predictions, NoiseFit]:
    predictions = learner.cross_validate(data, model)
    progress.begin("read T")
    return predictions, (predictions.noise_model or model).fit(predictions)


def _stored(predictions: Predictions, fit: NoiseFit, learner: Stored) -> Stored:
    header = {
        "learner": learner.header,
        "notes": [list(predictions.notes), list(fit.notes)],
        "share_range": fit.share_range and [float(end) for end in fit.share_range],
    }
    arrays = {"learner": learner.arrays, "fit": _arrays(fit), "model": _arrays(fit.model)}
    return Stored(header, arrays | {"first": predictions.transition_initial})


def _arrays(instance: NoiseFit | NoiseModel) -> dict[str, np.ndarray]:
    """Transposed, since a file holds rows in line, and the solver holds classes so."""
    values = {field.name: getattr(instance, field.name) for field in fields(instance)}
    arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
    return {name: np.ascontiguousarray(array.T) for name, array in arrays.items()}


def _restored(kept: Stored, model: NoiseModel) -> tuple[Predictions, NoiseFit]:
    """The small arrays are copied, since the user gets them."""
    of_fit, of_model = (
        {name: a.T if name in _BY_ROW else a.T.copy() for name, a in kept.arrays[part].items()}
        for part in ("fit", "model")
    )
    (notes, caveats), ends = kept.header["notes"], kept.header["share_range"]
    fit = NoiseFit(
        replace(model, **of_model), **of_fit, share_range=ends and tuple(ends), notes=caveats
    )
    return Predictions(fit.logits, transition_initial=kept.arrays["first"], notes=notes), fit
