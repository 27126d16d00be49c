"""The one route from annotations to T and the wrong labels. See docs/how-it-works.md."""

import functools
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from trev_jax.auto import caveats, dropping, judging, tagged, views
from trev_jax.core import evidence, lazy
from trev_jax.core.annotations import Annotations
from trev_jax.core.dataset import Dataset
from trev_jax.core.diagnosis import Diagnosis
from trev_jax.core.gold import GoldLabels
from trev_jax.core.inputs import rows_of
from trev_jax.core.learner import Learner, Targets, Trained
from trev_jax.core.noise_model import NoiseFit, NoiseModel, Predictions
from trev_jax.noise import (
    class_shares,
    confidence,
    consensus,
    effort,
    estimates,
    issues,
    likelihood,
    models,
    probabilities,
    repair,
    sampling,
)
from trev_jax.util.memo import Memo

_ROWS_AT_ONCE = 2048


def diagnose(
    dataset: Dataset,
    learner: Learner,
    noise_model: Callable[[Annotations], NoiseModel] = models.default,
    memo: Memo | None = None,
) -> Diagnosis:
    """Finds T and the wrong labels, and trains a classifier in spite of them.

    Args:
      dataset: The features and the annotations.
      learner: What predicts the classes from the features.
      noise_model: Makes the noise model of the rows to learn from.
      memo: May hold step 1 from an earlier round. Its key covers these three, but for gold labels.
    """
    annotations = dataset.annotations
    if annotations.gold.classless.any():
        left = np.maximum(annotations.labels, annotations.gold.classes)[dataset.usable]
        if len(np.unique(left)) < 2:
            raise ValueError("Without the rows of no class, fewer than two classes are left.")
    data = dataset.for_learning()
    model = noise_model(data.annotations)
    if annotations.tags:
        return tagged.diagnose(dataset, data, learner, model)
    data.annotations.gold.refuse_ruled_out(data.annotations.labels, model.prior.zeros)

    # 1. Predict each row without its annotations, and fit the noise model to those predictions.
    memo = memo and memo.given(dataset.usable)
    predictions, fit = judging.judged(data, learner, model, memo)
    notes, featureless = list(predictions.notes), predictions.featureless
    predictions = replace(predictions, logits=None, label_logits=())  # Frees their memory.

    # 2. Learn from the gold labels what the mistakes look like.
    if data.annotations.confidence is not None:
        fit = confidence.weighed(fit)
    targets, gold, doubts = Targets(fit), data.annotations.gold, None
    if gold:
        fit = fit.dense()
    # An audit moves rows in and out of those that are of no class, so only all rows can test it.
    sifted = annotations.outlying is not None or annotations.gold.classless.any()
    if gold.drawn.any() and not sifted and (doubt := _doubt(data, fit)):
        notes.append(caveats.NOT_RANDOM.format(doubt))
        gold = gold.as_corrections()
        annotations = replace(annotations, gold=annotations.gold.as_corrections())
    if gold and not predictions.saw_gold:
        targets, doubts = _repaired(data, predictions, featureless, fit, gold)
        fit = targets.fit

    # 3. Train the classifier. It also judges the rows that were left out.
    trained = learner.fit(targets)
    notes += fit.notes
    if not featureless:
        repaired = targets.moved is not None
        notes += caveats.on_classes(
            annotations, fit.posterior.argmax(1) if repaired else fit.predicted
        )
    if not dataset.usable.all():
        fit = _extended(fit, dataset, trained)
    if (annotations.gold.drawn & (sifted | ~dataset.usable)).any():  # Step 2 did not see them all.
        tested = fit = fit.dense()
        if featureless or predictions.probabilities is not None:
            # This predictor has learned nothing from the audit, and scores all rows alike.
            tested = replace(fit, logits=trained.predictor.logits(np.asarray(dataset.inputs)))
        if doubt := _doubt(dataset, tested):
            notes.append(caveats.NOT_RANDOM.format(doubt))
            annotations = replace(annotations, gold=annotations.gold.as_corrections())

    # 4. Derive what is reported.
    diagnosis = Diagnosis(
        annotations,
        fit,
        trained,
        dataset.usable,
        predictions.saw_gold,
        predictions.transition_initial,
        issues.of_posterior(fit.posterior, annotations, fit.columns),
    )
    made = {name: estimate(diagnosis) for name, estimate in estimates.ESTIMATES.items()}
    diagnosis = replace(diagnosis, estimates={name: e for name, e in made.items() if e})
    diagnosis = replace(diagnosis, wrong_share_range=estimates.wrong_share_range(diagnosis))
    if annotations.gold.sample.any() and not annotations.gold.drawn.any():
        notes.append(caveats.NO_ANSWERS)
    left_out = ~np.any(class_shares.population(annotations), axis=0)
    if annotations.gold.drawn.any() and left_out.any():
        notes.append(caveats.LEFT_OUT.format(left_out.sum(), (~left_out).sum()))
    if by_group := made["group_shares"]:
        shares, differences = class_shares.tables(annotations, by_group)
        diagnosis = replace(diagnosis, group_shares=shares, group_differences=differences)
    blind = estimates.blind(diagnosis) if annotations.gold.drawn.any() else None
    if blind is not None:
        every = evidence.doubts(blind, annotations.labels)
        if doubts is not None:
            every[dataset.usable] = doubts
        if annotations.outlying is not None:
            every = np.maximum(every, annotations.outlying)
        diagnosis = replace(diagnosis, checklist=effort.checklist(annotations, every))
    if annotations.votes:
        voted = consensus.summarise(annotations, fit.posterior, featureless, blind)
        notes += voted.notes
        diagnosis = replace(diagnosis, consensus=replace(voted, notes=tuple(notes)))
    if not featureless or annotations.votes or (gold and not gold.drawn.any()):
        notes += caveats.on_flags(diagnosis)
    return dropping.without_dropped(replace(diagnosis, notes=tuple(notes)))


def _doubt(data: Dataset, fit: NoiseFit) -> str:
    """Why the audit cannot be a random sample. Empty if it can."""
    rows = np.flatnonzero(data.annotations.labelled)
    labels, gold = data.annotations.labels[rows], data.annotations.gold.on(rows)
    chances = fit.posterior if data.annotations.votes else likelihood.softmax(fit.logits)
    scores = chances[rows, labels]
    if data.annotations.outlying is not None:  # The check has not seen the audit.
        scores[data.annotations.outlying[rows] > 0] = 0
    return sampling.doubt(gold, labels, scores, rows_of(data.groups, rows))


def _repaired(
    data: Dataset, predictions: Predictions, featureless: bool, fit: NoiseFit, gold: GoldLabels
) -> tuple[Targets, np.ndarray]:
    """The targets after `noise/repair.py` has learned from the gold labels, and T counted again.

    Also the doubts about the labels by the audit alone, which stay the same from round to round.
    """
    annotations, prior, base = data.annotations, fit.model.prior, repair.BasePosterior.of(fit)
    if featureless and not annotations.votes:
        learn = functools.partial(repair.without_features, base)
    else:
        seen = views.of(data, predictions.probabilities) if repair.uses_views(base, gold) else []
        learn = functools.partial(repair.repair, base, views=seen)

    def cross_fitted(rows: np.ndarray) -> np.ndarray:
        if not gold.drawn[rows].any():
            return settled
        others = gold.without(rows)
        return others.settle(annotations.trusted.settle(learn(others).posterior))

    posterior, doubts = learn(gold)
    if gold.drawn.any() and gold.corrected.any():
        doubts = learn(gold.without(gold.corrected)).doubts
    posterior = annotations.trusted.settle(posterior)
    settled, before = gold.settle(posterior), annotations.trusted.settle(fit.posterior)
    transition = prior.report(annotations.confusions(settled))
    targets = Targets(
        replace(fit, posterior=posterior, transition=transition, notes=()),
        moved=float(np.abs(settled - before).sum(1).mean() / 2),
        # Only an audit can test it. The given labels leak into it through the other folds' logits.
        cross_fitted=cross_fitted if gold.drawn.any() else None,
    )
    return targets, doubts


def _extended(fit: NoiseFit, dataset: Dataset, trained: Trained) -> NoiseFit:
    """The fit with the rows that are not `usable` too, by the classifier and Bayes' rule."""
    usable, model = dataset.usable, fit.model.with_transition(fit.transition)

    def spread(values: np.ndarray) -> np.ndarray:
        whole = np.empty((len(usable), values.shape[1]), values.dtype)
        whole[usable] = values
        return whole

    others, (temperature, biases) = np.flatnonzero(~usable), trained.calibration
    logits, posterior = spread(fit.logits), spread(fit.posterior)
    columns = None if fit.columns is None else spread(fit.columns)
    for rows in np.array_split(others, 1 + len(others) // _ROWS_AT_ONCE):
        inputs, part = dataset.inputs[rows], dataset.annotations.on(rows)
        inputs = np.asarray(inputs) if isinstance(inputs, lazy.LazyRows) else inputs
        predicted = np.asarray(trained.predictor.logits(inputs, rows_of(dataset.raw, rows)), float)
        predicted = temperature * predicted + biases
        chances = likelihood.bayes(predicted, model.evidence_of(part))
        if columns is not None:
            first = np.where(part.labelled, part.labels, chances.argmax(1))
            columns[rows] = probabilities.likeliest(chances.copy(), first)
            predicted = np.take_along_axis(predicted, columns[rows], 1)
            chances = np.take_along_axis(chances, columns[rows], 1)
        logits[rows], posterior[rows] = predicted, chances
    return replace(fit, logits=logits, posterior=posterior, columns=columns)
