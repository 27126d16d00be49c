"""Learning T and the wrong labels inside any training loop. See docs/online.md.

    state = online.init(labels, num_classes=10, epochs=30)
    targets, state = online.update(state, rows, logits)  # Train on these soft labels.

It is expectation-maximisation with a memory. The targets are the posterior of the true class,

    q ∝ g · m^λ · T[:, y],

where g is the network's present prediction, m the running mean of its earlier ones, and y the
label. With λ = 0, their cross-entropy has the gradient of the forward loss, which lets a weak
network still learn from labels that surprise it. With λ = 1, an example keeps the class that it
was long predicted to be, so that a strong network cannot memorise its label. Each example has its
own λ, which nears 1 only where m is sure. A class that is dwindling is lifted in q.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from trev_jax.core import priors, tuned

__all__ = ["State", "init", "update"]

_EM_STEPS = 5
# The floor under probabilities; the examples that are added to each count of T, and to a whole row.
_TINY, _PSEUDO_COUNT, _PSEUDO_ERRORS = 1e-9, 0.01, 0.1


class State(NamedTuple):
    """A pytree of arrays. Its field names are in checkpoints, and never change.

    Attributes:
      transition: T, (classes, classes), with true classes as rows. The identity in the warm-up.
      transition_initial: T̂, as it was counted when the warm-up ended.
      lift: (classes,), what is added to the logits of a class that is dwindling. Mostly 0.
      sums: (examples, classes), each example's predictions, summed with fading weights.
      labels: (examples,), the given labels, or -1.
      gold: (examples,), the true classes that are known, or -1.
      evidence: As `init` got it.
      allowed: (classes, classes), the entries of T off the diagonal that may be above zero.
      revises: For each epoch, whether T is revised at its end.
      warmup: The epochs of plain cross-entropy at the start.
      epoch_size: The examples that make an epoch.
      epoch: The epochs that have ended.
      seen: The examples since then.
    """

    transition: jax.Array
    transition_initial: jax.Array
    lift: jax.Array
    sums: jax.Array
    labels: jax.Array
    gold: jax.Array
    evidence: jax.Array | None
    allowed: jax.Array
    revises: jax.Array
    warmup: jax.Array
    epoch_size: jax.Array
    epoch: jax.Array
    seen: jax.Array

    @property
    def mean(self) -> jax.Array:
        """(examples, classes), the running mean of the predictions. It is uniform at first."""
        return _normalised(self.sums)

    @property
    def posterior(self) -> jax.Array:
        """(examples, classes), the chance of each true class, given the mean and the label."""
        return _posterior(self, slice(None), tuned.SHARPNESS * jnp.log(self.mean))

    @property
    def label_quality(self) -> jax.Array:
        """(examples,), each label's chance of being right, or NaN for none. Flag those below ½."""
        chances = jnp.take_along_axis(self.posterior, self.labels[:, None], 1)[:, 0]
        return jnp.where(self.labels < 0, jnp.nan, chances)


def init(
    labels: ArrayLike,
    num_classes: int,
    epochs: int,
    *,
    gold: ArrayLike | None = None,
    evidence: ArrayLike | None = None,
    zeros: ArrayLike | None = None,
    revisions: int | None = None,
    epoch_size: int | None = None,
) -> State:
    """The state before training.

    Args:
      labels: The class number of every training example, or -1 for none.
      num_classes: The number of logits.
      epochs: How many passes over the examples there will be.
      gold: The true class of each example that a person checked, and -1 for the others.
      evidence: (examples, classes), the chance of all that was said about an example, such as
        several votes, under each true class. It takes the place of `T[:, y]`.
      zeros: A boolean (classes, classes) mask of the entries of T that are known to be zero.
      revisions: How often T is revised, at even intervals. By default it is after every epoch.
      epoch_size: The examples that `update` gets in an epoch, if not one for each label.

    Raises:
      ValueError: If an argument does not fit the others.
    """
    if num_classes < 2 or epochs < 1:
        raise ValueError(
            f"num_classes must be 2 or more, and epochs 1 or more; they are {num_classes} and "
            f"{epochs}."
        )
    given = _class_numbers(labels, "labels", num_classes)
    known = jnp.full_like(given, -1) if gold is None else _class_numbers(gold, "gold", num_classes)
    shape = len(given), num_classes
    if len(known) != len(given) or (evidence is not None and np.shape(evidence) != shape):
        raise ValueError(f"gold needs the shape {shape[:1]}, and evidence the shape {shape}.")
    warmup = math.ceil(tuned.WARMUP * math.sqrt(epochs))
    revises = np.arange(epochs) >= warmup
    if revisions is not None:
        ends = np.linspace(warmup - 1, epochs - 1, revisions + 1)[1:].round()
        revises &= np.isin(np.arange(epochs), ends)
    return State(
        transition=jnp.eye(num_classes, dtype=jnp.float32),
        transition_initial=jnp.eye(num_classes, dtype=jnp.float32),
        lift=jnp.zeros(num_classes, jnp.float32),
        sums=jnp.zeros(shape, jnp.float32),
        labels=given,
        gold=known,
        evidence=None if evidence is None else jnp.asarray(evidence, jnp.float32),
        allowed=jnp.asarray(priors.prior(num_classes, zeros=zeros).allowed),
        revises=jnp.asarray(revises),
        warmup=jnp.int32(warmup),
        epoch_size=jnp.int32(epoch_size or len(given)),
        epoch=jnp.int32(0),
        seen=jnp.int32(0),
    )


@jax.jit
def update(state: State, rows: jax.Array, logits: jax.Array) -> tuple[jax.Array, State]:
    """Soft labels for a batch, and the state after it. No gradient flows through either.

    Args:
      state: From `init`, or from the last call.
      rows: (batch,), the positions of the batch's examples in `labels`. They are not checked,
        since that is impossible under `jit`.
      logits: (batch, classes), from the network before it is updated on this batch.
    """
    if rows.ndim != 1 or logits.shape != (len(rows), state.sums.shape[1]):
        raise ValueError(
            f"rows needs the shape (batch,), and logits (batch, {state.sums.shape[1]}); they have "
            f"{rows.shape} and {logits.shape}."
        )
    log_g = jax.nn.log_softmax(jax.lax.stop_gradient(logits).astype(jnp.float32))
    mean = _normalised(state.sums[rows])
    hold = (state.epoch > state.warmup) * mean.max(1, keepdims=True) ** tuned.HOLDING
    targets = _posterior(state, rows, log_g + hold * jnp.log(mean) + state.lift)

    # The warm-up predicted labels and not classes, so the epoch after it starts the mean afresh.
    fading = jnp.where(state.epoch == state.warmup, 0, tuned.MEMORY)
    # It waits for the targets. Otherwise XLA would copy all sums, to read the old ones later.
    fading += 0 * jnp.nan_to_num(targets[:1, :1]).sum()
    sums = state.sums.at[rows].multiply(fading).at[rows].add(jnp.exp(log_g))
    state = state._replace(sums=sums, seen=state.seen + len(rows))
    ends = state.seen >= state.epoch_size
    transition = jax.lax.cond(ends, _next_transition, lambda state: state.transition, state)
    revised = state._replace(transition=transition)
    lift = jax.lax.cond(ends, _next_lift, lambda state: state.lift, revised)
    in_warmup = state.epoch < state.warmup
    return targets, state._replace(
        transition=transition,
        lift=lift,
        transition_initial=jnp.where(in_warmup, transition, state.transition_initial),
        epoch=state.epoch + ends,
        seen=state.seen - ends * state.epoch_size,
    )


def _posterior(state: State, rows: jax.Array | slice, log_prior: jax.Array) -> jax.Array:
    """Bayes' rule on these rows. A gold label overrules it."""
    labels, gold = state.labels[rows, None], state.gold[rows, None]
    if state.evidence is None:
        evidence = jnp.where(labels < 0, 1, state.transition.T[labels[:, 0]])
    else:
        evidence = state.evidence[rows]
    posterior = jax.nn.softmax(log_prior + jnp.log(evidence))
    return jnp.where(gold < 0, posterior, gold == jnp.arange(log_prior.shape[1]))


def _next_transition(state: State) -> jax.Array:
    """T at the end of an epoch."""
    revises = state.revises[jnp.minimum(state.epoch, len(state.revises) - 1)]
    step = jnp.where(state.epoch + 1 == state.warmup, 1, 2 * revises)
    return jax.lax.switch(step, (lambda state: state.transition, _counted, _revised), state)


def _next_lift(state: State) -> jax.Array:
    """What brings a class with a twin back to nearly the share that the labels and T imply.

    Twins get nearly the same labels, so one can explain those of both, and the other dies out. A
    few steps of EM from the labels' own shares move only as far as T can tell the two apart. Any
    other class may truly be far rarer than its label.
    """
    counted, transition = _informative(state), state.transition
    weights = counted / jnp.maximum(counted.sum(), 1)
    given = jnp.bincount(state.labels.clip(0), weights, length=len(transition))

    def em_step(_: int, shares: jax.Array) -> jax.Array:
        return shares * (transition @ (given / (shares @ transition + _TINY)))

    even = jnp.quantile(transition, 0.5, axis=0, method="lower")  # What all classes add to a label.
    start = jnp.maximum(given - even, given / 10)
    implied = jax.lax.fori_loop(0, tuned.SHARE_STEPS, em_step, start)
    # Under heavy even noise the labels say little about the shares.
    kept = jnp.minimum(tuned.KEPT_SHARE, 2 * (1 - even.sum()))
    shortfall = kept * implied / (weights @ state.mean + _TINY)
    # The distance between two rows of T is 1 without noise, and even noise shrinks it.
    products = transition @ transition.T
    halves = (jnp.diag(products)[:, None] + jnp.diag(products)) / 2 - products
    nearest = jnp.sqrt((halves + jnp.eye(len(halves))).min(1).clip(0))
    has_twin = nearest < tuned.TWINS * (1 - transition.min(0).sum())
    return jnp.log(jnp.maximum(shortfall, 1)) * has_twin * (state.epoch >= state.warmup)


def _counted(state: State) -> jax.Array:
    """T̂: the labels of the examples that are most surely of each class."""
    (first, second), (predicted, _) = (pair.T for pair in jax.lax.top_k(state.mean, 2))
    classes = len(state.transition)
    predicted = jnp.where(_informative(state), predicted, classes)  # The others go into no class.
    order = jnp.lexsort((second - first, predicted))
    sizes = jnp.bincount(predicted, length=classes + 1)
    ranks = jnp.argsort(order) - (sizes.cumsum() - sizes)[predicted]
    sure = ranks < tuned.SUREST * sizes[predicted]
    return _estimate(state, jax.nn.one_hot(predicted, classes) * sure[:, None])


def _revised(state: State) -> jax.Array:
    """EM on a power of the mean: the power and the T that make the labels likeliest.

    A network that predicts the noisy labels explains them as well as one that predicts the true
    classes. A bonus for higher powers breaks that tie. It grows with the noise, as does the room
    for memorising. Gold labels stay out, since they may be the worst rows'.
    """
    bonus = tuned.POWER_BONUS * (1 - jnp.diag(state.transition).mean())

    def fitted(power: jax.Array) -> tuple[jax.Array, jax.Array]:
        probs = jax.nn.softmax(power * jnp.log(state.mean))

        def em_step(transition: jax.Array, _: None) -> tuple[jax.Array, jax.Array]:
            joint = probs * transition.T[state.labels]
            chances = joint.sum(1, keepdims=True)
            log_likelihood = jnp.log(chances[:, 0]).mean(where=_informative(state))
            return _estimate(state, joint / chances), log_likelihood

        transition, log_likelihoods = jax.lax.scan(em_step, state.transition, length=_EM_STEPS)
        return transition, log_likelihoods[-1] + bonus * power

    transitions, scores = jax.lax.map(fitted, jnp.array(tuned.POWERS))
    return transitions[scores.argmax()]


def _informative(state: State) -> jax.Array:
    """The mask of the examples that have a label, and have been seen."""
    return (state.labels >= 0) & state.sums.any(1)


def _estimate(state: State, posterior: jax.Array) -> jax.Array:
    """T from the examples' chances of each true class.

    Each class's errors are shrunk toward even ones, as far as counting alone could have spread them
    (James and Stein). Otherwise a confusion that is rare by chance would be ruled out.
    """
    allowed, counted = state.allowed, _informative(state)
    counts = jax.ops.segment_sum(posterior * counted[:, None], state.labels, len(allowed)).T
    errors, width = counts * allowed, jnp.maximum(allowed.sum(1, keepdims=True), 1)
    even = errors.sum(1, keepdims=True) / width
    variance = (allowed * (errors - even) ** 2).sum(1, keepdims=True) / width
    errors += (even - errors) * even / jnp.maximum(variance, even + _TINY)
    errors += jnp.minimum(_PSEUDO_COUNT, _PSEUDO_ERRORS / width)
    counts = errors * allowed + jnp.diag(jnp.diag(counts) + 1)
    return counts / counts.sum(1, keepdims=True)


def _normalised(sums: jax.Array) -> jax.Array:
    return (sums + _TINY) / (sums + _TINY).sum(1, keepdims=True)


def _class_numbers(values: ArrayLike, name: str, num_classes: int) -> jax.Array:
    numbers = values if isinstance(values, jax.Array) else np.asarray(values)
    if numbers.ndim != 1 or not numbers.size or not np.issubdtype(numbers.dtype, np.integer):
        raise ValueError(
            f"{name} must be whole numbers, one for each example; it is {numbers.dtype} of shape "
            f"{numbers.shape}."
        )
    # Under jit the values are not known yet.
    if not isinstance(numbers, jax.core.Tracer) and (
        numbers.min() < -1 or numbers.max() >= num_classes
    ):
        raise ValueError(
            f"{name} must be from 0 to {num_classes - 1}, or -1 for none; it runs from "
            f"{numbers.min()} to {numbers.max()}."
        )
    return jnp.asarray(numbers, jnp.int32)
