"""What is reported about votes: each item's label, and each annotator's record."""

import functools
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from trev_jax.core import tuned
from trev_jax.core.annotations import Annotations
from trev_jax.noise import annotator_audit, annotator_copies, crowd, issues, sampling
from trev_jax.noise.crowd import Annotators
from trev_jax.noise.intervals import Z

GUESSES, ONE_LABEL, SWAPS = "guesses", "gives one label", "swaps two classes"
CONSISTENT = "consistently wrong"
# What two of those words mean: an informedness below this, and this share of the votes.
_LITTLE_SKILL, _NEARLY_ALL = 0.2, 0.95
_MOST_ENTRIES = 250_000_000
_TWO_CAMPS = (
    "Two camps of annotators disagree on {:,} of {:,} items. One camp shares its mistakes, and the "
    "votes cannot tell which, so those items' probabilities are split. An audit decides."
)


@dataclass(frozen=True)
class Consensus:
    """What the votes add up to.

    Attributes:
      classes: The labels, in the order of every array's classes.
      labels: A row for each item: its likeliest `label`, the chance `label_quality` that this is
        right, the plain `majority_label`, the number of `votes`, and `vote_priority`, which is 1
        for the item that most needs another vote.
      probabilities: (items, classes), the chance of each true class.
      annotators: A row for each: the number of their `labels`, their `accuracy` with a 90% interval
        from `accuracy_low` to `accuracy_high`, any `pattern` with its `pattern_classes`, and
        `copy_of`, which names the first of a group of near copies for each of its members.
        With an audit, `audited` counts their items in it. An annotator `guesses` if they are under
        a fifth of the way from chance to perfect, and `gives one label` if 95% of their votes are
        the same. One who is `consistently wrong` is hardly right, yet their label tells the class.
      confusions: A row for each annotator, `true_class` and `given_label` that probably occurred:
        the expected number of `votes`, and their `share` of the annotator's votes on that class.
      notes: Sentences to read before trusting the result.
      comparisons: With an audit, a row for each pair of annotators: on the `items` that both
        labelled, the `first` is more accurate than the `second` by `difference`, with a 90%
        interval from `low` to `high`. "(consensus)" is `labels` as it is on unchecked items.
    """

    classes: np.ndarray
    labels: pd.DataFrame
    probabilities: np.ndarray
    annotators: pd.DataFrame
    confusions: pd.DataFrame
    notes: tuple[str, ...]
    _model: Annotators = field(repr=False)
    comparisons: pd.DataFrame | None = None

    @functools.cached_property
    def transitions(self) -> np.ndarray:
        """(annotators, classes, classes); row i holds the chance of each label for true class i."""
        if (size := len(self.annotators) * len(self.classes) ** 2) > _MOST_ENTRIES:
            raise ValueError(
                f"All annotators' matrices have {size:,} entries, and the limit is "
                f"{_MOST_ENTRIES:,}. Read confusions in their place."
            )
        return self._model.transitions()


def summarise(
    annotations: Annotations,
    posterior: np.ndarray,
    featureless: bool,
    blind: np.ndarray | None = None,
) -> Consensus:
    """The consensus of the votes, given the `posterior` of the true classes, (items, classes).

    With an audit, `blind` is a posterior that has not seen it.
    """
    votes, classes, gold = annotations.votes, annotations.classes, annotations.certain
    assert votes
    # The items about which nothing is known but their votes.
    posterior, unaided = gold.settle(posterior), featureless & ~gold.known
    model = Annotators.of(votes, posterior)
    unknown = (unaided & (votes.sizes == 0)) | gold.classless
    best = np.where(unknown, -1, posterior.argmax(1))
    quality = np.where(unknown, np.nan, posterior.max(1).astype(float))
    neediest = np.lexsort((votes.sizes, np.nan_to_num(quality), gold.classless))
    columns = {
        "label": issues.named(best, classes),
        "label_quality": quality,
        "majority_label": issues.named(votes.majority, classes),
        "votes": votes.sizes,
        "vote_priority": 1 + neediest.argsort(),
    }
    labels = pd.DataFrame(columns, votes.items.rename("item"))
    confusions = _confusions(model)
    annotators = _annotators(
        model, posterior, ~(unaided & (votes.opinions < 2)), confusions, classes
    )
    comparisons = None
    if blind is not None:
        records = annotator_audit.Records(votes, blind, annotations.gold)
        annotators, comparisons = _audited(annotators, records.accuracies()), records.comparisons()
    compared = annotator_copies.Comparisons.of(votes)
    groups, disputed = crowd.near_copies(compared, posterior), crowd.undecided(compared, posterior)
    firsts = votes.names.astype(str)[groups]
    annotators["copy_of"] = np.where(np.bincount(groups)[groups] > 1, firsts, "")
    notes = (_TWO_CAMPS.format(disputed, len(votes.items)),) if disputed else ()
    names = {name: classes[confusions[name]] for name in ("true_class", "given_label")}
    confusions = confusions.assign(annotator=votes.names[confusions["annotator"]], **names)
    own = posterior.copy("K")  # The user may change it, and a next round may use the original.
    return Consensus(classes, labels, own, annotators, confusions, notes, model, comparisons)


def _confusions(model: Annotators) -> pd.DataFrame:
    """`Consensus.confusions` with numbers in place of names."""
    pair, true = np.nonzero(model.counts >= 0.5)
    who, label = model.votes.pairs.annotator[pair], model.votes.pairs.label[pair]
    counts = model.counts[pair, true]
    columns = {"annotator": who, "true_class": true, "given_label": label, "votes": counts}
    frame = pd.DataFrame(columns).assign(share=counts / model.totals[who, true])
    return frame.sort_values(["annotator", "true_class", "given_label"], ignore_index=True)


def _annotators(
    model: Annotators,
    posterior: np.ndarray,
    telling: np.ndarray,
    confusions: pd.DataFrame,
    classes: np.ndarray,
) -> pd.DataFrame:
    """`Consensus.annotators`. Only the items of the mask `telling` can show a vote to be wrong."""
    votes, sizes, pull = model.votes, model.sizes, tuned.CROWD_RATE_VOTES / 2
    pairs = votes.pairs
    usual = np.average((model.right + 1) / (sizes + 2), weights=sizes / (sizes + 10))
    accuracy = (model.right + pull * usual) / (sizes + pull)
    # Doubt about an item's class is information that its vote lacks (Louis, 1982).
    doubts = pairs.matrix.T @ (posterior * (1 - posterior) * telling[:, None])
    missing = pairs.of_annotator @ doubts[np.arange(len(doubts)), pairs.label]
    told = pairs.of_annotator @ (pairs.matrix.T @ np.float32(telling))
    ends = sampling.wilson(accuracy, np.maximum(told - missing / (accuracy * (1 - accuracy)), 0))
    # The doubtful items may also all be wrong the same way, which more votes do not average out.
    shaky = pairs.of_annotator @ (pairs.matrix.T @ (1 - posterior.max(1))) / sizes
    below, above = np.hypot(ends - accuracy, shaky)
    columns = {
        "labels": np.bincount(votes.annotator, minlength=len(sizes)),
        "accuracy": accuracy,
        "accuracy_low": np.maximum(accuracy - below, 0),
        "accuracy_high": np.minimum(accuracy + above, 1),
        **_patterns(model, confusions, classes),
    }
    return pd.DataFrame(columns, votes.names.rename("annotator"))


def _audited(annotators: pd.DataFrame, audit: pd.DataFrame) -> pd.DataFrame:
    """With the audit's accuracies, wherever it has enough votes or a narrower interval."""
    table, names = annotators.reset_index(), ["accuracy", "accuracy_low", "accuracy_high"]
    width = (table["accuracy_high"] - table["accuracy_low"])[audit.index]
    used = audit[(audit["audited"] >= annotator_audit.ENOUGH) | (audit.high - audit.low < width)]
    table.loc[used.index, names] = used[["accuracy", "low", "high"]].to_numpy()
    table["audited"] = audit["audited"].reindex(table.index, fill_value=0).astype(int)
    return table.set_index("annotator")


def _patterns(
    model: Annotators, confusions: pd.DataFrame, classes: np.ndarray
) -> dict[str, np.ndarray]:
    pairs, sizes = model.votes.pairs, model.sizes
    pattern, about = np.full((2, len(sizes)), "", object)
    pattern[_guessers(model)] = GUESSES
    for who in np.flatnonzero(_consistent(model)):
        theirs = confusions[confusions["annotator"] == who]
        worst = theirs[theirs["true_class"] != theirs["given_label"]].nlargest(3, "votes")
        named = zip(classes[worst["true_class"]], classes[worst["given_label"]], strict=True)
        pattern[who], about[who] = CONSISTENT, ", ".join(f"{a} as {b}" for a, b in named)
    for who, first, second in _swaps(confusions):
        pattern[who], about[who] = SWAPS, f"{classes[first]}, {classes[second]}"
    for pair in _habits(model):
        who = pairs.annotator[pair]
        pattern[who], about[who] = ONE_LABEL, str(classes[pairs.label[pair]])
    return {"pattern": pattern, "pattern_classes": about}


def _guessers(model: Annotators) -> np.ndarray:
    """The mask of those who surely know little, and are not surely worse than chance either."""
    actual, perfect = model.beyond_chance
    # The standard error is that of a coin on two classes, the largest that it can be.
    informedness, margin = actual / perfect, Z * np.sqrt(0.5 / perfect)
    return (informedness + margin < _LITTLE_SKILL) & (informedness + 2 * margin > 0)


def _consistent(model: Annotators) -> np.ndarray:
    """The mask of those who are hardly right beyond chance, yet whose labels tell the class.

    The measure is Goodman and Kruskal's lambda. Each label's first vote only picks its class.
    """
    actual, perfect = model.beyond_chance
    told = model.votes.pairs.of_annotator @ np.maximum(model.counts.max(1) - 1, 0)
    commonest = model.totals.max(1)
    gain, room = told - commonest, model.sizes - commonest
    return (actual / perfect < _LITTLE_SKILL) & (gain > np.maximum(room / 2, 3 * np.sqrt(room + 1)))


def _swaps(confusions: pd.DataFrame) -> np.ndarray:
    """Rows of an annotator and two classes, each of which clearly gets mostly the other's label."""
    share, names = confusions["share"].to_numpy(), ["annotator", "true_class", "given_label"]
    mostly = sampling.wilson(share, confusions["votes"].to_numpy() / share)[0] > 0.5
    one_way = confusions.loc[mostly, names]
    both = one_way.merge(one_way.set_axis([names[0], names[2], names[1]], axis=1)).to_numpy()
    return both[both[:, 1] < both[:, 2]]


def _habits(model: Annotators) -> np.ndarray:
    """The pairs whose annotator gives that label to nearly all, also where it is not the class."""
    pairs = model.votes.pairs
    given, sizes = model.counts.sum(1), model.totals.sum(1)[pairs.annotator]
    others = sizes - model.totals[pairs.annotator, pairs.label]
    blindly = (given - model.hits) / np.maximum(others, 1e-9)
    always = given >= _NEARLY_ALL * sizes
    return np.flatnonzero(always & (sampling.wilson(blindly.clip(0, 1), others)[0] > 0.6))
