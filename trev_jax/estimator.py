"""`TRevisionClassifier`: the package as a scikit-learn estimator."""

from __future__ import annotations

import dataclasses
import os
import traceback
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
import scipy.sparse
from numpy.typing import ArrayLike
from pandas.api.types import is_numeric_dtype
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.pipeline import Pipeline
from sklearn.utils import (
    Tags,
    check_consistent_length,
    check_random_state,
    column_or_1d,
    estimator_html_repr,
)
from sklearn.utils.validation import check_is_fitted, validate_data

from trev_jax import models
from trev_jax.core import labels as label_codes
from trev_jax.core import raw_votes, tags
from trev_jax.core.annotations import Annotations
from trev_jax.core.checklist import NEEDS_AUDIT, Checklist
from trev_jax.core.dataset import Dataset, group_numbers
from trev_jax.core.diagnosis import TABLES, shares_frame
from trev_jax.features import featurisers
from trev_jax.files import pictures
from trev_jax.methods import Recipe
from trev_jax.noise.estimates import ESTIMATES
from trev_jax.report import notebook
from trev_jax.report.findings import Findings
from trev_jax.report.notebook import Displayed, Shown
from trev_jax.runs import checkpoint_folder, classifier, pickles, pipeline
from trev_jax.runs.classifier import Classifier
from trev_jax.runs.config import validation
from trev_jax.runs.setup import TAG_MODELS, Setup
from trev_jax.util import progress
from trev_jax.util.memo import InMemory

if TYPE_CHECKING:
    import flax.linen as nn

_INPUT_ATTRIBUTES = ("n_features_in_", "feature_names_in_")
_UNSORTED = (
    "The classes are not in sorted order, and predict_proba follows theirs. scikit-learn's scores "
    "such as roc_auc and log_loss assume the sorted order, and would be wrong. Sort classes to use "
    "them."
)
# The column that a list of sentences becomes.
_SENTENCES = "text"
# The fields of `Findings` that the report needs, beside the estimator's attributes.
_REPORTED = ("method", "seed", "classes", "scores", "figures", "checked", "searched_columns")

pickles.register_stored_names()


class TRevisionClassifier(Displayed, ClassifierMixin, BaseEstimator):
    """Learns a classifier, the transition matrix and the wrong labels from noisy labels.

    Args:
      model: `auto` stacks the learners that predict the labels best; with any other method than
        `auto` it means `linear`. Or `linear`, `mlp`, another network's name, a Flax module that
        gives a logit a class, or any scikit-learn classifier.
      method: `auto`, `reweight_r`, or any other method's name.
      random_state: Fixes the split, the weights and the order of batches.
      reading: For `auto`, what a label that disagrees with the features is: `noise`, `overlap`
        between classes, or `auto` to let the data decide.
      zeros: For `auto`, a boolean (classes, classes) mask of entries of T known to be zero.
      prior: For `auto`, the prior on the rows of T: `auto`, `none`, `shared` or `sparse`.
      revisions: For `auto`, how often T is revised. None is 0, or for a network after every epoch.
      noise_rate: For the methods that need it. None estimates it.
      classes: Every class, in the order wanted. Other labels are matched to them, or count as none.
        scikit-learn's `roc_auc` and `log_loss` need the sorted order, and `cross_val_predict`
        always gives that order.
      encoder: A pretrained encoder's folder, or its name on huggingface.co: a DINOv2 for uint8
        pictures, which are otherwise read as pixels, or another BERT for a data frame's free text.
      categorical: The columns that hold categories as numbers: names, or an array's positions.
      keep: Columns to learn from even if they seem to hide wrong labels, named in the same way.
      verbose: Whether to show progress bars. By default a fit shows them in a notebook.

    Attributes:
      classes_: The labels, sorted or as declared.
      transition_: (classes, classes); row i holds the chance of each label for true class i.
      transition_interval_: (2, classes, classes), the low and high ends of 90% intervals. None
        without an audit, unless the method is `auto`.
      label_issues_: A data frame with a row for each example, in input order.
      tag_issues_: With tags, one with a row for each flagged example and doubtful tag. Then
        `classes_` are the tags, and `transition_` is (tags, 2, 2). Otherwise None.
      wrong_share_: The expected share of wrong labels. Without an audit it counts only the mistakes
        that this model can see, and consistent ones come on top.
      wrong_share_interval_: (low, high) at 90%. None without an audit.
      wrong_share_range_: (low, high), the shares that the data allow, if mistakes depend only on
        the class. With an audit it is `wrong_share_interval_`. Otherwise None with a method other
        than `auto`, with tags, and where a third of the rows or more have several votes.
      class_shares_: A data frame by class: its true `share`, and with an audit a 90% interval from
        `low` to `high`. Without one, the share allows only for the mistakes that the model sees.
      group_shares_: After a fit with `by`, the same for each group and class. Otherwise None.
      group_differences_: With it, the `difference` in each class's share between any two groups.
      held_out_agreement_: The share of held-out rows on which the classifier gives the given label.
      held_out_accuracy_: The classifier's accuracy against the true classes, on held-out rows.
        Without an interval, it assumes that T is right and that no mistake is consistent.
      held_out_accuracy_interval_: (low, high) at 90%, with an audit and the method `auto`.
      check_next_: The positions of the rows that are most worth checking next.
      consensus_: After a fit to `votes`, what `trev_jax.consensus` returns. Otherwise None.
      learners_: The share of each learner that `model="auto"` chose. Otherwise empty.
      withheld_columns_: The columns that were left out because they would hide wrong labels.
    """

    _checklist: Checklist | None
    _report: dict[str, Any] | None
    _shelf: InMemory | None

    def __init__(
        self,
        model: str | nn.Module | BaseEstimator = "auto",
        method: str = "auto",
        random_state: int | np.random.RandomState | None = 0,
        *,
        reading: str = "auto",
        zeros: ArrayLike | None = None,
        prior: str = "auto",
        revisions: int | None = None,
        noise_rate: float | None = None,
        classes: ArrayLike | None = None,
        encoder: str | None = None,
        categorical: Sequence[str | int] | None = None,
        keep: Sequence[str | int] | None = None,
        verbose: bool | None = None,
    ) -> None:
        self.model = model
        self.method = method
        self.random_state = random_state
        self.reading = reading
        self.zeros = zeros
        self.prior = prior
        self.revisions = revisions
        self.noise_rate = noise_rate
        self.classes = classes
        self.encoder = encoder
        self.categorical = categorical
        self.keep = keep
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        trusted: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        audit: ArrayLike | None = None,
        corrections: ArrayLike | None = None,
        confidence: ArrayLike | None = None,
        by: ArrayLike | None = None,
        votes: pd.DataFrame | ArrayLike | None = None,
        checkpoints: str | os.PathLike[str] | None = None,
    ) -> Self:
        """Trains, and judges every label.

        A further fit of this object to the same data, with `audit` or `corrections`, takes over the
        work that those do not enter. Its result is that of a new object.

        Args:
          X: An array of any scale, a sparse matrix, a list of sentences, or a data frame of
            numbers, categories and text. NaN is a missing value.
          y: The noisy labels. Rows with None or NaN are left out of training. For several tags a
            row, a 0/1 matrix or a list of tags for each row.
          groups: Rows that share a group stay in one fold.
          trusted: A boolean mask of the rows whose labels in `y` are known to be right. Unlike
            corrections, they teach nothing about the other rows' mistakes.
          sample_weight: How much each row counts in training the classifier. A row of weight 0 is
            left out, and its label is still judged. With the method `auto` on features, other
            weights change neither T nor the flags.
          audit: Like `y`: the true label of each row of a random sample, and None or NaN elsewhere.
            It gives intervals that hold whatever the noise, and teaches what mistakes look like.
          corrections: The same for rows that were picked in any way. They only teach.
          confidence: The labeller's own, a number for each label on any scale. Higher is surer. It
            is evidence about the label, and no feature of the classifier.
          by: A group for each example, for `group_shares_`.
          votes: In place of `y`, a data frame with the columns `item`, `annotator` and `label`,
            where an item is a row number of `X`; or a table with a column an annotator.
          checkpoints: A folder in which a long fit keeps its progress. If the fit is killed, the
            same call goes on from there. Each data set and setting gets a subfolder of its own.
        """
        if y is None and votes is None:
            raise ValueError(
                "TRevisionClassifier requires y to be passed, but the target y is None."
            )
        if y is not None and votes is not None:
            raise ValueError("Give y or votes, not both. Labels of your own are votes too.")
        tagged = tags.are_tags(y)
        listed = isinstance(y, list | tuple | pd.Series)
        if y is not None and not tagged and (not listed or np.ndim(y) != 1):
            y = column_or_1d(y, warn=True)
        as_given, sentences = self._takes_as_given(X), _are_sentences(X)
        given = X
        X = self._indexable(X, reset=True) if as_given else self._validated(X, reset=True)
        check_consistent_length(X, y, groups, trusted)
        zeros = None if self.zeros is None else np.asarray(self.zeros, bool)
        if tagged:
            labels = tags.encode(y, self.classes)
        elif votes is None and _are_class_numbers(y, self.classes):
            labels, zeros = _by_number(np.asarray(y), self.classes, zeros)
        elif votes is None:
            labels = label_codes.encode(y, self.classes)
        else:
            numbered = raw_votes.of_frame(votes, X.shape[0]).by_row_number(X.shape[0], "X")
            labels = numbered.encode(self.classes)
        annotations = Annotations.read(labels, audit, corrections, trusted)
        annotations = annotations.with_columns(confidence, by)
        weights = None if sample_weight is None else _weights(sample_weight, labels.codes)
        dataset = Dataset(X, annotations, group_numbers(groups), weights)
        setup = self._setup(X, as_given, sentences, zeros)
        folder = None
        if checkpoints is not None:
            name = checkpoint_folder.name(given, groups, trusted, dataset, setup)
            folder = Path(checkpoints, name)
        bars = progress.in_notebook() if self.verbose is None else self.verbose
        shelf = getattr(self, "_shelf", None) or InMemory()
        diagnosis, findings, trained, _ = pipeline.learn(
            dataset, setup, checkpoints=folder, progress=bars, shelf=shelf
        )
        self._set_fitted(trained)
        self._shelf = shelf
        self.label_issues_, self.check_next_ = findings.label_issues, findings.check_next
        self.consensus_, self._checklist = findings.consensus, diagnosis.checklist
        self.group_shares_, self.tag_issues_ = diagnosis.group_shares, diagnosis.tag_issues
        self.group_differences_ = diagnosis.group_differences
        # No error, so that a grid search may cross every method with every setting.
        notes = list(validation.unused(self.method, self.get_params(deep=False)))
        if not tagged and not np.array_equal(self.classes_, np.sort(self.classes_)):
            notes.append(_UNSORTED)
        notes = [*labels.notes, *notes, *findings.notes]
        # Plain values, so that a pickle of the estimator names no further class.
        self._report = {name: getattr(findings, name) for name in _REPORTED} | {"notes": notes}
        for note in notes:
            warnings.warn(note, stacklevel=2)
        return self

    def rows_to_check(self, target: float) -> np.ndarray:
        """Positions, the most doubted first. Once they are right, at most `target` is wrong.

        That holds at 90% confidence, for a share of all labels such as 0.05. It takes a fit with an
        audit, and a loaded model knows no rows.
        """
        check_is_fitted(self)
        if self._checklist is None:
            stored = "A stored model does not know its rows. Fit it again with the audit."
            raise ValueError(stored if self.wrong_share_interval_ else NEEDS_AUDIT)
        return self._checklist.to_reach(target)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The clean posterior, (examples, classes)."""
        return self._predicted(X).posterior

    def outlier_score(self, X: Any) -> np.ndarray:
        """From 0 to 1 for each new example. Above a half, it is unlike anything in training."""
        check_is_fitted(self)
        if self._classifier.novelty is None:
            raise ValueError(
                "This model cannot tell outliers. That takes a fit by this release, on at least 50 "
                "examples whose features trev_jax made: no raw pixels, and no pipeline of your own."
            )
        features, notes = self._classifier.featuriser.transform(self._new(X), bool(self.verbose))
        for note in notes:
            warnings.warn(note, stacklevel=2)
        return self._classifier.novelty.scores(features)

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest true class of each example. With tags, a 0/1 matrix of (examples, tags)."""
        posterior = self.predict_proba(X)
        if self._classifier.has_tags:
            return (posterior > 0.5).astype(int)
        return self.classes_[posterior.argmax(axis=1)]

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of the labels `y` that are predicted. Rows without a label do not count.

        With tags, a row counts only if all of its tags are predicted.
        """
        posterior = self.predict_proba(X)
        check_consistent_length(posterior, y, sample_weight)
        if self._classifier.has_tags:
            right, labelled = tags.all_given(y, self.classes_, posterior > 0.5)
        else:
            which, values = raw_votes.distinct(pd.Series(column_or_1d(np.asarray(y, object))))
            numbers = np.r_[label_codes.locate(values.tolist(), self.classes_), -1][which]
            right, labelled = numbers == posterior.argmax(axis=1), which >= 0
        if not labelled.any():
            raise ValueError("None of the examples has a label to score against.")
        weights = labelled if sample_weight is None else labelled * np.asarray(sample_weight)
        return float(np.average(right, weights=weights))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes one file, without pickle: all but what is about single examples."""
        check_is_fitted(self)
        parameters = {
            name: np.asarray(value).tolist()
            for name, value in self.get_params(deep=False).items()
            if name != "model" and not isinstance(value, np.random.RandomState)
        }
        about = {**self._classifier.about, "parameters": parameters}
        for name in _INPUT_ATTRIBUTES:
            if hasattr(self, name):
                about[name] = np.asarray(getattr(self, name)).tolist()
        dataclasses.replace(self._classifier, about=about).save(Path(path))

    @classmethod
    def load(cls, path: str | os.PathLike[str], model: str | nn.Module | None = None) -> Self:
        """Reads what `save` or `trev fit` wrote. Your own network is given again as `model`.

        A loaded model knows no rows, so of the plots it has only `plot_transition`.
        """
        saved = classifier.load(Path(path), model)
        loaded = cls(saved.predictor.model).set_params(**saved.about["parameters"])
        loaded._set_fitted(saved)
        loaded.consensus_ = None
        if "n_features_in_" in saved.about:
            loaded.n_features_in_ = saved.about["n_features_in_"]
        if "feature_names_in_" in saved.about:
            loaded.feature_names_in_ = np.array(saved.about["feature_names_in_"], object)
        return loaded

    def __getstate__(self) -> dict[str, Any]:
        """Without what only speeds up the next round."""
        return {name: value for name, value in super().__getstate__().items() if name != "_shelf"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Fills in what the pickle of an earlier release lacks: parameters and attributes."""
        if trained := state.get("_classifier"):
            # Unpickling skips `__post_init__`, in which a featuriser updates its plan.
            featuriser = dataclasses.replace(trained.featuriser)
            self._set_fitted(dataclasses.replace(trained, featuriser=featuriser))
            state = state | {"_classifier": self._classifier}
        super().__setstate__(TRevisionClassifier().get_params() | state)

    def __sklearn_tags__(self) -> Tags:
        traits = super().__sklearn_tags__()
        takes = traits.input_tags
        takes.sparse = takes.allow_nan = takes.three_d_array = True
        traits.classifier_tags.multi_label = self.method == "auto" and self.model in TAG_MODELS
        return traits

    def _shown(self) -> Shown:
        check_is_fitted(self)
        if self._report is None:
            return Shown(self.classes_.tolist(), self.transition_, self.transition_interval_)
        findings = Findings(
            title=type(self).__name__,
            transition=self.transition_,
            transition_interval=self.transition_interval_,
            label_issues=self.label_issues_,
            tag_issues=self.tag_issues_,
            consensus=self.consensus_,
            checklist=self._checklist,
            group_shares=self.group_shares_,
            group_differences=self.group_differences_,
            **self._report,
        )
        return Shown.of(findings, notebook.attribute_names("_"))

    def _repr_html_(self) -> str:
        """After a fit, the report. Otherwise scikit-learn's diagram."""
        report = getattr(self, "_report", None) and Displayed._repr_html_(self)
        return report or estimator_html_repr(self)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        bundle = super()._repr_mimebundle_(**options)
        return bundle | {"text/html": self._repr_html_()} if "text/html" in bundle else bundle

    def _new(self, X: Any) -> Any:
        """Examples to predict, checked against those of the fit."""
        as_given = self._classifier.featuriser.plan["kind"] == "given"
        return self._indexable(X, reset=False) if as_given else self._validated(X, reset=False)

    def _predicted(self, X: Any) -> classifier.Prediction:
        check_is_fitted(self)
        prediction = self._classifier.predict(self._new(X), bool(self.verbose))
        for note in prediction.notes:
            warnings.warn(note, stacklevel=3)
        return prediction

    def _set_fitted(self, trained: Classifier) -> None:
        self._classifier, self.classes_ = trained, trained.classes
        self.transition_, self.transition_interval_ = trained.transition, trained.interval
        self.learners_ = dict(trained.about.get("learners", {}))
        self.withheld_columns_ = list(trained.about.get("withheld_columns", ()))
        for name in ESTIMATES.keys() - TABLES:
            setattr(self, f"{name}_", trained.about.get(name))
            setattr(self, f"{name}_interval_", _ends(trained.about.get(f"{name}_interval")))
        shares = trained.about.get("class_shares")
        self.class_shares_ = shares and shares_frame(shares, trained.classes)
        self.group_shares_ = self.group_differences_ = self.tag_issues_ = None
        self._checklist = self._report = self._shelf = None
        self.wrong_share_range_ = _ends(trained.about.get("wrong_share_range"))
        self.held_out_agreement_ = trained.about.get("held_out_agreement")

    def _setup(self, X: Any, as_given: bool, sentences: bool, zeros: np.ndarray | None) -> Setup:
        recipe = Recipe(
            noise_rate=self.noise_rate,
            reading=self.reading,
            zeros=zeros,
            prior=self.prior,
            revisions=self.revisions,
        )
        options = featurisers.Options(
            text=(_SENTENCES,) if sentences else (),
            categorical=self._categorical(X) if self._has_categorical else (),
            names=tuple(getattr(self, "feature_names_in_", ())),
            as_given=as_given,
            encoder=self.encoder or "",
        )
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        named = np.ravel(np.asarray(() if self.keep is None else self.keep, object))
        keep = tuple(
            str(name) if isinstance(X, pd.DataFrame) or isinstance(name, str) else f"column {name}"
            for name in named
        )
        architecture = {"name": self.model}
        return Setup(self.method, recipe, architecture, seed, seed, options, keep=keep)

    @property
    def _has_categorical(self) -> bool:
        return self.categorical is not None and np.size(self.categorical) > 0

    def _categorical(self, frame: pd.DataFrame) -> tuple[str, ...]:
        wanted = [str(name) for name in np.ravel(np.asarray(self.categorical, object))]
        if absent := [name for name in wanted if name not in frame.columns.map(str)]:
            raise ValueError(
                f"categorical names {label_codes.listed(absent)}, and X has the columns "
                f"{label_codes.listed(frame.columns, 30)}."
            )
        return tuple(wanted)

    def _takes_as_given(self, X: Any) -> bool:
        """Whether the model gets `X` itself, and not our features of it."""
        model: Any = self.model
        if not models.is_classifier(model) or self._has_categorical or self.encoder:
            return False
        parts = (model, *model.get_params().values())
        if scipy.sparse.issparse(X) or any(isinstance(part, Pipeline) for part in parts):
            return True
        if isinstance(X, pd.DataFrame):
            return all(map(is_numeric_dtype, X.dtypes)) and not X.isna().any(axis=None)
        values = np.asarray(X)
        return (
            values.ndim == 2 and values.dtype.kind in "biuf" and not np.isnan(values.min(initial=0))
        )

    def _indexable(self, X: Any, *, reset: bool) -> Any:
        """`X` in a form whose rows can be picked, and otherwise as it is."""
        if scipy.sparse.issparse(X):
            X = X.tocsr()
        elif not isinstance(X, pd.DataFrame | pd.Series | np.ndarray):
            texts = isinstance(X, list | tuple) and any(isinstance(row, str) for row in X)
            X = np.asarray(X, object if texts else None)
        if X.ndim == 2:
            validate_data(self, X, reset=reset, skip_check_array=True)
        return X

    def _validated(self, X: Any, *, reset: bool) -> featurisers.Raw:
        """`X` after scikit-learn's checks, as the kind of input that the featuriser takes."""
        kind = None if reset else self._classifier.featuriser.plan["kind"]
        if _are_sentences(X) and kind in (None, "table"):
            needed = [_SENTENCES] if reset else self._classifier.featuriser.columns
            if len(needed) == 1:
                X = pd.DataFrame({needed[0]: list(X)})
        mixed = isinstance(X, pd.DataFrame) and not all(map(is_numeric_dtype, X.dtypes))
        if kind == "table" or (reset and (mixed or self._has_categorical)):
            # A model from `trev fit` picks its columns out of any table.
            if reset or hasattr(self, "n_features_in_"):
                validate_data(self, X, reset=reset, skip_check_array=True)
            if scipy.sparse.issparse(X):
                raise ValueError(
                    "A model with categories takes an array or a data frame, not a sparse X."
                )
            names = getattr(self, "feature_names_in_", None)
            return X if isinstance(X, pd.DataFrame) else pd.DataFrame(X, columns=names)
        # An array of any numbers is not converted, since it may be mapped from a large file.
        keeps_dtype = isinstance(X, np.ndarray) and X.dtype.kind in "biuf" and X.itemsize <= 8
        X = validate_data(
            self,
            X,
            reset=reset,
            accept_sparse="csr",
            dtype=None if keeps_dtype else [np.float64, np.float32, np.uint8],
            ensure_all_finite="allow-nan",
            allow_nd=True,
        )
        if kind in ("pictures", "pixels") or (reset and self.encoder):
            return pictures.from_array(X) or X
        return X[..., None] if X.ndim == 3 and not models.is_own(self.model) else X


def _are_class_numbers(y: Any, classes: Any) -> bool:
    """Whether scikit-learn has replaced the declared classes in `y` by their numbers from 0."""
    if classes is None or not isinstance(y, np.ndarray) or y.dtype.kind != "i" or not y.size:
        return False
    if y.min() < 0 or y.max() >= len(classes):
        return False
    declared = label_codes.locate(np.unique(y).tolist(), np.asarray(classes, object)) >= 0
    named = all(isinstance(name, str) for name in classes) and not declared.any()
    return named or _predicting_across_folds()


def _predicting_across_folds() -> bool:
    """Whether `cross_val_predict` asks for probabilities. For numbers, only the stack tells."""
    return any(
        frame.f_code.co_name == "_fit_and_predict" and frame.f_locals.get("method") != "predict"
        for frame, _ in traceback.walk_stack(None)
    )


def _by_number(
    y: np.ndarray, classes: Any, zeros: np.ndarray | None
) -> tuple[label_codes.Labels, np.ndarray | None]:
    """The labels with those numbers as classes, and `zeros` in their order: the sorted one."""
    order, labels = np.argsort(classes), label_codes.encode(y)
    if zeros is not None and zeros.shape == (len(order),) * 2:
        if y.max() < len(order) - 1:
            raise ValueError("y holds numbers in place of the classes, and too few to tell which.")
        zeros = zeros[np.ix_(order[labels.classes], order[labels.classes])]
    note = "y holds numbers from 0 in place of the declared classes, so the model predicts those."
    return dataclasses.replace(labels, notes=(*labels.notes, note)), zeros


def _are_sentences(X: Any) -> bool:
    flat = isinstance(X, list | tuple) or getattr(X, "ndim", 0) == 1
    return (
        flat
        and getattr(X, "dtype", np.dtype("O")).kind in "OUT"
        and any(isinstance(row, str) for row in X)
    )


def _weights(sample_weight: ArrayLike, codes: np.ndarray) -> np.ndarray:
    weights = np.asarray(sample_weight, float)
    if weights.shape != codes.shape:
        raise ValueError(f"sample_weight has shape {weights.shape}, for {len(codes):,} examples.")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("sample_weight must hold no negative, infinite or missing number.")
    if len(np.unique(codes[(codes >= 0) & (weights > 0)])) < 2:
        raise ValueError("The sample weights are zero for all examples, or for all but one class.")
    return weights


def _ends(interval: Any) -> Any:
    """An interval as (low, high), whether it comes from a fit or from JSON."""
    return None if interval is None else tuple(interval)
