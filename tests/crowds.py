"""A simulated crowd whose members have known habits."""

import numpy as np
import pandas as pd

EYE = np.eye(3)
MATRICES = {
    **{f"fair{n}": 0.7 * EYE + 0.1 for n in range(5)},
    "expert": 0.94 * EYE + 0.02,
    "guesser": np.full((3, 3), 1 / 3),
    "lazy": EYE[[2, 2, 2]],
    "swapper": (0.91 * EYE + 0.03)[[1, 0, 2]],
}


def votes(truth, each=4, seed=0, matrices=MATRICES):
    """`each` different annotators vote on every item."""
    rng, names = np.random.default_rng(seed), np.array(list(matrices))
    who = rng.random((len(truth), len(names))).argsort(1)[:, :each].ravel()
    item = np.arange(len(truth)).repeat(each)
    limits = np.stack(list(matrices.values()))[who, truth[item]].cumsum(1)[:, :-1]
    label = (rng.random((len(item), 1)) > limits).sum(1)
    return pd.DataFrame({"item": item, "annotator": names[who], "label": label})


def blobs(size=900, seed=0, apart=2.5):
    rng = np.random.default_rng(seed)
    truth = rng.integers(3, size=size)
    return (apart * EYE[truth] + rng.normal(size=(size, 3))).astype(np.float32), truth


def best_possible(frame, size, logits=0):
    """The posterior under the true matrices."""
    logs = np.zeros((size, 3)) + logits
    for item, who, label in frame.itertuples(index=False):
        logs[item] += np.log(MATRICES[who][:, label] + 1e-12)
    odds = np.exp(logs - logs.max(1, keepdims=True))
    return odds / odds.sum(1, keepdims=True)


def noisy(rng, labels, kept, voters=1, classes=2):
    """(items, voters). Each keeps a label with the chance `kept`, or else gives any other."""
    labels = np.tile(np.reshape(labels, (-1, 1)), voters)
    others = (labels + rng.integers(1, classes, labels.shape)) % classes
    return np.where(rng.random(labels.shape) < kept, labels, others)


def with_copies(copies=4, classes=2, missing=0.0):
    """Votes of near copies of a 64% voter and then of three independent 90% ones; and the truth."""
    rng = np.random.default_rng(0)
    truth = rng.integers(classes, size=1000)
    copied = noisy(rng, noisy(rng, truth, 0.64, 1, classes), 0.96, copies, classes)
    wide = np.c_[copied, noisy(rng, truth, 0.9, 3, classes)]
    return np.where(rng.random(wide.shape) < missing, np.nan, wide), truth
