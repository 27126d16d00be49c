"""The scikit-learn face of the methods."""

import warnings
from typing import Any, Self

import flax.linen as nn
import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from trev_jax import methods, models
from trev_jax.data import labels as label_codes
from trev_jax.data import split
from trev_jax.data.dataset import NoisyData
from trev_jax.methods import Recipe, Trainer
from trev_jax.training.feed import predict_logits
from trev_jax.transition.issues import label_issues


class TRevisionClassifier(ClassifierMixin, BaseEstimator):
    """Learns a classifier, the transition matrix and the wrong labels from noisy labels.

    Args:
      model: `linear`, `mlp`, another network's name, or a Flax module that gives a logit a class.
      method: `auto`, `reweight_r`, or any other method's name.
      random_state: Fixes the split, the weights and the order of batches.
      reading: For `auto`, what a label that disagrees with the features is: `noise`, `overlap`
        between classes, or `auto` to let the data decide.
      zeros: For `auto`, a boolean (classes, classes) mask of entries of T known to be zero.
      prior: For `auto`, the prior on the rows of T: `auto`, `none`, `shared` or `sparse`.
      revisions: How often T is revised. None is the method's own number.
      noise_rate: For the methods that need it. None estimates it.
      verbose: Whether to show progress bars.

    Attributes:
      classes_: The labels, sorted.
      transition_: (classes, classes); row i holds the chance of each label for true class i.
      transition_interval_: (2, classes, classes), the low and high ends of 90% intervals.
      label_issues_: A data frame with a row for each example, in input order.
    """

    def __init__(
        self,
        model: str | nn.Module = "linear",
        method: str = "auto",
        random_state: int | np.random.RandomState | None = 0,
        *,
        reading: str = "auto",
        zeros: ArrayLike | None = None,
        prior: str = "auto",
        revisions: int | None = None,
        noise_rate: float | None = None,
        verbose: bool = False,
    ) -> None:
        self.model = model
        self.method = method
        self.random_state = random_state
        self.reading = reading
        self.zeros = zeros
        self.prior = prior
        self.revisions = revisions
        self.noise_rate = noise_rate
        self.verbose = verbose

    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Trains on features of any scale. Rows that share a group stay in one fold."""
        method = methods.get(self.method)
        labels = label_codes.encode(y)
        X = validate_data(self, X, dtype=[np.float32, np.float64])
        self.scaler_ = StandardScaler().fit(X)
        inputs = self.scaler_.transform(X).astype(np.float32, copy=False)
        classes = len(labels.classes)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        group_codes = None if groups is None else np.unique(groups, return_inverse=True)[1]
        rows = split.hold_out(len(inputs), 0.1, np.random.default_rng(seed), group_codes)
        data = NoisyData(inputs, labels.codes, classes, *rows, groups=group_codes)
        self.network_ = models.build(self.model, classes)
        self.network_.check(inputs, classes)
        recipe = Recipe(
            # The rank is among all examples, so it must lie within an average class's share.
            anchor_quantile=max(0.97, 1 - 0.3 / classes),
            noise_rate=self.noise_rate,
            reading=self.reading,
            zeros=None if self.zeros is None else np.asarray(self.zeros, bool),
            prior=self.prior,
            revisions=self.revisions,
        )
        result = method(Trainer(self.network_, data, seed=seed, progress=self.verbose), recipe)
        self.classes_, self.variables_ = labels.classes, result.model.variables
        self.transition_, self.transition_interval_ = result.transition, result.interval
        self.label_issues_ = label_issues(
            result.posterior, labels.codes, self.transition_, self.classes_
        )
        for note in (*labels.notes, *result.notes):
            warnings.warn(note, stacklevel=2)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """The clean posterior, (examples, classes)."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=[np.float32, np.float64], reset=False)
        inputs = self.scaler_.transform(X).astype(np.float32, copy=False)
        return softmax(predict_logits(self.network_, self.variables_, inputs).astype(float), axis=1)

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest true class of each example."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]
