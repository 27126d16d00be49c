"""T and the wrong labels from any model's out-of-fold probabilities."""

import functools
import warnings
from dataclasses import replace

from numpy.typing import ArrayLike

from trev_jax.auto import given
from trev_jax.auto.diagnose import diagnose
from trev_jax.core import labels as label_codes
from trev_jax.core import priors, tags
from trev_jax.core.annotations import Annotations
from trev_jax.core.diagnosis import Diagnosis
from trev_jax.noise import models
from trev_jax.report.findings import Findings
from trev_jax.report.notebook import Displayed, Shown, attribute_names


class NoiseEstimate(Displayed, Diagnosis):
    """A `Diagnosis` that a notebook shows as the report, and that plots itself."""

    def _shown(self) -> Shown:
        return Shown.of(Findings.of(self, "estimate_noise", "estimate_noise"), attribute_names())


def estimate_noise(
    labels: ArrayLike,
    pred_probs: ArrayLike | None,
    *,
    audit: ArrayLike | None = None,
    corrections: ArrayLike | None = None,
    confidence: ArrayLike | None = None,
    by: ArrayLike | None = None,
    classes: ArrayLike | None = None,
    reading: str = "auto",
    zeros: ArrayLike | None = None,
    prior: str = "auto",
) -> NoiseEstimate:
    """Finds T and the wrong labels without training a model.

    Args:
      labels: (examples,) numbers or text. None and NaN are no label. For several tags a row, a 0/1
        matrix or a list of tags for each row; the classes below are then the tags.
      pred_probs: (examples, classes), from a model trained on these labels. Each row must come
        from a model that did not see that example, as `cross_val_predict` gives them. With None,
        all that is known comes from the audit and the confidence.
      audit: Like `labels`: the true label of each row of a random sample, and None elsewhere.
        It gives intervals that hold whatever the model, and teaches what the mistakes look like.
      corrections: The same for rows that were picked in any way. They only teach.
      confidence: The labeller's own, a number for each label on any scale. Higher is surer.
      by: A group for each example. It gives `group_shares` and `group_differences`.
      classes: The class of each column. By default, the labels in sorted order; a data frame's
        columns are matched by name if they name every class.
      reading: What a label that disagrees with the probabilities is: `noise`, `overlap` between
        classes, or `auto` to let the data decide.
      zeros: A boolean (classes, classes) mask of entries of T known to be zero.
      prior: The prior on the rows of T: `auto`, `none`, `shared` or `sparse`.

    Raises:
      ValueError: If the labels are no classes, or the probabilities do not fit them.
    """
    encoded = (tags.encode if tags.are_tags(labels) else label_codes.encode)(labels, classes)
    if encoded.tags and (zeros is not None or (reading, prior) != ("auto", "auto")):
        raise tags.refuse("Setting reading, zeros or prior")
    annotations = Annotations.read(encoded, audit, corrections).with_columns(confidence, by)
    dataset, learner = given.of(annotations, pred_probs)
    known = priors.prior(dataset.num_classes, prior, zeros)
    diagnosis = diagnose(
        dataset, learner, functools.partial(models.default, prior=known, reading=reading)
    )
    diagnosis = replace(diagnosis, notes=(*encoded.notes, *diagnosis.notes))
    for note in diagnosis.notes:
        warnings.warn(note, stacklevel=2)
    return NoiseEstimate(**vars(diagnosis))
