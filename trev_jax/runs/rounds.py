"""When two rounds are on the same data, so that the second may take over work from the first."""

import hashlib
import math
from typing import Any

import numpy as np

from trev_jax.checks import withholding
from trev_jax.core import lazy
from trev_jax.core.dataset import Dataset
from trev_jax.features.featurisers import Featuriser
from trev_jax.runs import workdir
from trev_jax.runs.setup import Setup
from trev_jax.util import threads
from trev_jax.util.memo import Memo, Shelf

# The most rows × classes whose logits and posteriors are kept, at 8 bytes each.
_MOST_KEPT = 32_000_000


def memo(
    shelf: Shelf, dataset: Dataset, given: Any, featuriser: Featuriser, setup: Setup
) -> Memo | None:
    """The memo of these features, labels and settings. `given` has the examples as they came."""
    said, inputs = dataset.annotations, dataset.inputs
    if not isinstance(inputs, np.ndarray | lazy.LazyRows):
        return None
    if len(inputs) * dataset.num_classes > _MOST_KEPT:
        return None
    votes = said.votes and (said.votes.item, said.votes.annotator, said.votes.label)
    data = _digest(inputs), _text_digest(dataset.raw), withholding.names_of(given), dataset.groups
    labels = said.labels, said.classes.tolist(), votes, dataset.usable
    settings = setup.recipe, workdir.plain(setup.architecture), setup.seed, setup.preparation
    features = featuriser.plan, featuriser.arrays, setup.keep
    checked = bool((said.gold.known | said.gold.classless).any())
    return Memo(shelf, checked).given(data, labels, settings, features)


def _text_digest(texts: np.ndarray | None) -> bytes:
    """One text at a time. joblib would hold a copy of them all."""
    digest = hashlib.sha256()
    for text in () if texts is None else texts:
        digest.update(repr(text).encode())
    return digest.digest()


def _digest(inputs: Any) -> list[bytes]:
    def of_run(run: slice) -> bytes:
        return hashlib.sha256(np.ascontiguousarray(inputs[run]).data).digest()

    runs = lazy.runs(len(inputs), math.prod(inputs.shape[1:]), 1 << 20)
    return list(threads.each(of_run, list(runs)))
