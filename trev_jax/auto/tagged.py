"""The steps of `diagnose` for several tags a row, where a posterior has a chance for each tag."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from trev_jax.auto import caveats, dropping
from trev_jax.core import lazy
from trev_jax.core.dataset import Dataset
from trev_jax.core.diagnosis import Diagnosis
from trev_jax.core.inputs import rows_of
from trev_jax.core.learner import Learner, Targets, Trained
from trev_jax.core.noise_model import NoiseFit, NoiseModel
from trev_jax.noise import effort, sampling, tag_estimates, tag_noise
from trev_jax.util import progress


def diagnose(dataset: Dataset, data: Dataset, learner: Learner, model: NoiseModel) -> Diagnosis:
    """`data` is the part of `dataset` to learn from, and `model` its noise model."""
    annotations, gold, given = (
        dataset.annotations,
        data.annotations.gold,
        data.annotations.tag_matrix,
    )

    # 1. Predict each row without its tags, and fit the noise model to those predictions.
    predictions = learner.cross_validate(data, model)
    progress.begin("read T")
    fit, notes = model.fit(predictions), list(predictions.notes)

    # 2. Learn from an audit what the mistakes look like.
    scores = 1 - tag_estimates.doubts(fit.posterior, given)
    if doubt := sampling.doubt(gold, data.annotations.labels, scores, data.groups, given.sum(1)):
        notes.append(caveats.NOT_RANDOM.format(doubt))
        annotations = replace(annotations, gold=annotations.gold.as_corrections())
    elif gold.drawn.any():
        fit = replace(fit, posterior=tag_noise.repaired(fit, gold))
    posterior, own = (
        tag_estimates.settled(fit.posterior, data.annotations),
        ~data.annotations.imputed,
    )
    fit = replace(fit, transition=tag_noise.counted(posterior[own], given[own], fit.transition))

    # 3. Train the classifier. It also judges the rows that were left out.
    trained = learner.fit(Targets(replace(fit, posterior=posterior)))
    if not dataset.usable.all():
        fit = _extended(fit, dataset, trained)

    # 4. Derive what is reported.
    posterior = tag_estimates.settled(fit.posterior, annotations)
    by_row, by_tag = tag_estimates.of_posterior(posterior, annotations)
    estimates = tag_estimates.estimates(fit.posterior, annotations, fit.transition)
    diagnosis = Diagnosis(annotations, fit, trained, dataset.usable, False, None, by_row, estimates)
    if annotations.gold.drawn.any():
        doubts = tag_estimates.doubts(fit.posterior, annotations.tag_matrix)
        checklist, allowed = effort.checklist(annotations, doubts), diagnosis.wrong_share_interval
        diagnosis = replace(diagnosis, checklist=checklist, wrong_share_range=allowed)
    else:
        notes.append(caveats.UNAUDITED_TAGS)
    by_tag = by_tag[~annotations.dropped[by_tag["index"]]].reset_index(drop=True)
    return dropping.without_dropped(replace(diagnosis, tag_issues=by_tag, notes=tuple(notes)))


def _extended(fit: NoiseFit, dataset: Dataset, trained: Trained) -> NoiseFit:
    """The fit with the rows that are not `usable` too, by the classifier and Bayes' rule."""
    usable, model = dataset.usable, tag_noise.TagNoise.of(dataset.annotations)
    logits, posterior = np.empty((2, len(usable), fit.logits.shape[1]))
    logits[usable], posterior[usable], others = fit.logits, fit.posterior, np.flatnonzero(~usable)
    for rows in (others[run] for run in lazy.runs(len(others), logits.shape[1])):
        inputs, part = np.asarray(dataset.inputs[rows]), dataset.annotations.on(rows)
        logits[rows] = trained.predictor.logits(inputs, rows_of(dataset.raw, rows))
        said = model.with_transition(fit.transition).log_ratios(part.tag_matrix)
        posterior[rows] = expit(logits[rows] + said * part.labelled[:, None])
    return replace(fit, logits=logits, posterior=posterior)
