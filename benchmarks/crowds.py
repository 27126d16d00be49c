"""Votes, beside crowd-kit and cleanlab: docs/measurements/accuracy.md has the results.

python -m benchmarks.crowds --cifar DIR --real DIR
python -m benchmarks.crowds --parts rare copies speed
"""

import argparse
import multiprocessing
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

SETS = ("bird", "cf", "dog", "product", "sp", "trec", "web", "websites", "zencrowd_us")
# Annotators are scored if the truth is known for this many of their votes.
SCORED_VOTES = 20
# The draws of each simulated crowd.
SIMULATIONS = 20
Row = list[Any]


def load(name: str, folder: Path) -> tuple[pd.DataFrame, pd.Series]:
    """The votes, and the true class of some items or all."""
    votes, gold = (pd.read_csv(folder / f"crowds/{name}_{p}.csv.gz") for p in ("votes", "gold"))
    return votes, gold.set_index("item")["gold"]


def ours(votes: pd.DataFrame) -> pd.DataFrame:
    from trev_jax import consensus

    found = consensus(votes)
    return pd.DataFrame(found.probabilities, found.labels.index, found.classes)


def vote(votes: pd.DataFrame) -> pd.DataFrame:
    from crowdkit.aggregation import MajorityVote

    return MajorityVote().fit_predict_proba(_for_crowd_kit(votes))


def dawid_skene(votes: pd.DataFrame) -> pd.DataFrame:
    from crowdkit.aggregation import DawidSkene

    return DawidSkene().fit_predict_proba(_for_crowd_kit(votes))


def _for_crowd_kit(votes: pd.DataFrame) -> pd.DataFrame:
    return votes.rename(columns={"item": "task", "annotator": "worker"})


def score(probs: pd.DataFrame, gold: pd.Series) -> tuple[float, float]:
    """The accuracy in per cent, and the log loss with chances of at least 1e-6."""
    probs = probs.sort_index(axis=1).loc[gold.index]
    chance = probs.to_numpy()[np.arange(len(gold)), probs.columns.get_indexer(gold)]
    return 100 * (probs.idxmax(axis=1) == gold).mean(), -np.log(chance.clip(1e-6)).mean()


def true_accuracy(votes: pd.DataFrame, gold: pd.Series) -> pd.Series:
    known = votes.join(gold, on="item", how="inner")
    right = (known["label"] == known["gold"]).groupby(known["annotator"])
    return right.mean()[right.size() >= SCORED_VOTES]


def alone(args: argparse.Namespace) -> Iterator[Row]:
    from trev_jax import consensus

    accuracies = "Ours", "Claimed", "Vote", "Dawid-Skene"
    yield ["Set", *accuracies, "Log loss: ours", "Dawid-Skene", "Rank", "Covered"]
    rows = []
    for name in args.sets:
        votes, gold = load(name, args.real)
        scores = np.array([score(way(votes), gold) for way in (ours, vote, dawid_skene)])
        truth = true_accuracy(votes, gold)
        found = consensus(votes)
        people = found.annotators.loc[truth.index]
        claimed = 100 * found.labels.loc[gold.index, "label_quality"].mean()
        covered = truth.between(people["accuracy_low"], people["accuracy_high"]).mean()
        rank = spearmanr(people["accuracy"], truth)[0]
        rows.append([scores[0, 0], claimed, *scores[1:, 0], *scores[::2, 1], rank, covered])
        yield [name, *rows[-1]]
    yield ["Mean", *np.mean(rows, 0)]


def models(args: argparse.Namespace) -> Iterator[Row]:
    """Several language models' labels for the same texts."""
    from trev_jax import consensus

    yield ["Set", "Ours", "Claimed", "Vote", "Dawid-Skene", "Best model", "Near copies"]
    for name in ("media_bias", "products"):
        table = pd.read_csv(args.real / f"llm/{name}.csv.gz")
        gold, wide = table["gold"], table.drop(columns=["text", "label", "gold"])
        found, best = consensus(wide), 100 * wide.eq(gold, axis=0).mean().max()
        peers = [score(way(_long(wide)), gold)[0] for way in (vote, dawid_skene)]
        yield [name, *_claims(found, gold), *peers, best, (found.annotators["copy_of"] != "").sum()]


def rare(args: argparse.Namespace) -> Iterator[Row]:
    """2,000 items, 2% of them in the second of two classes, with five votes each at 80%."""
    from trev_jax import consensus

    yield ["Annotators", "Ours", "Found", "Bayes' rule", "Found", "Vote", "Found", "Guessers"]
    for pool in (5, 50, 200, 1000):
        draws, guessers = [], 0
        for rng in _simulations(args):
            gold = (rng.random(2000) < 0.02).astype(int)
            said = _noisy(rng, np.tile(gold[:, None], 5), 0.8, 2)
            who = rng.random((len(gold), pool)).argsort(1)[:, :5]
            found = consensus(_long(pd.DataFrame(said)).assign(annotator=who.ravel()))
            guessers += (found.annotators["pattern"] == "guesses").sum()
            # Each vote multiplies the odds by 4, so it takes four of five to outweigh 49 to 1.
            ways = found.labels["label"].to_numpy(), said.sum(1) >= 4, said.sum(1) >= 3
            draws.append(np.ravel([(np.mean(own == gold), own[gold == 1].mean()) for own in ways]))
        yield [pool, *100 * np.mean(draws, 0), guessers]
        yield [f"{pool}, at worst", *100 * np.min(draws, 0), ""]


def copies(args: argparse.Namespace) -> Iterator[Row]:
    """2,000 items. Copies of a 64% voter, beside three independent voters who are right on 90%."""
    from trev_jax import consensus

    yield ["Copies", "Faithful", "Classes", "Missing", "Ours", "Claimed", "Worst draw", "Vote"]
    for number, faithful, classes, missing in (
        (4, 0.98, 2, 0.0),
        (4, 0.95, 2, 0.0),
        (4, 0.95, 10, 0.0),
        (4, 0.95, 2, 0.3),
        (40, 0.95, 2, 0.0),
        (4, 0.9, 2, 0.0),
    ):
        draws = []
        for rng in _simulations(args):
            gold = rng.integers(classes, size=(2000, 1))
            copied = _noisy(
                rng, np.tile(_noisy(rng, gold, 0.64, classes), number), faithful, classes
            )
            wide = pd.DataFrame(np.c_[copied, _noisy(rng, np.tile(gold, 3), 0.9, classes)])
            found = consensus(wide.mask(rng.random(wide.shape) < missing))
            plain = 100 * (found.labels["majority_label"] == gold[:, 0]).mean()
            draws.append([*_claims(found, gold[:, 0]), plain])
        right, claimed, plain = np.mean(draws, 0)
        yield [number, faithful, classes, missing, right, claimed, np.min(draws, 0)[0], plain]


def experts(args: argparse.Namespace) -> Iterator[Row]:
    """2,000 items in two classes. Independent 97% experts, beside voters who follow an original."""
    from trev_jax import consensus

    scores = "Ours", "Claimed", "Worst draw", "Vote", "Sure and wrong"
    yield ["Experts", "Others", "Original", "Faithful", *scores]
    for number, others, original, faithful in (
        (3, 5, 0.7, 0.8),
        (3, 5, 0.85, 0.85),
        (3, 5, 0.85, 0.95),
        (5, 3, 0.7, 0.9),
        (3, 20, 0.85, 0.85),
    ):
        draws = []
        for rng in _simulations(args):
            gold = rng.integers(2, size=(2000, 1))
            shared = _noisy(rng, np.tile(_noisy(rng, gold, original, 2), others), faithful, 2)
            found = consensus(np.c_[_noisy(rng, np.tile(gold, number), 0.97, 2), shared])
            plain = found.labels["majority_label"] == gold[:, 0]
            fooled = (found.labels["label"] != gold[:, 0]) & (found.labels["label_quality"] > 0.9)
            draws.append([*_claims(found, gold[:, 0]), 100 * plain.mean(), 100 * fooled.mean()])
        right, claimed, *rest = np.mean(draws, 0)
        yield [number, others, original, faithful, right, claimed, np.min(draws, 0)[0], *rest]


def thin(args: argparse.Namespace) -> Iterator[Row]:
    """The real crowds, cut to two random votes an item."""
    from trev_jax import consensus

    yield ["Set", "Ours", "Claimed", "Vote"]
    rows = []
    for name in args.sets:
        (votes, gold), draws = load(name, args.real), []
        for rng in _simulations(args):
            two = votes.sample(frac=1, random_state=rng).groupby("item").head(2)
            labels = consensus(two).labels.loc[gold.index]
            ways = (
                labels["label"] == gold,
                labels["label_quality"],
                labels["majority_label"] == gold,
            )
            draws.append(100 * np.mean(ways, 1))
        rows.append(np.mean(draws, 0))
        yield [name, *rows[-1]]
    yield ["Mean", *np.mean(rows, 0)]


def _simulations(args: argparse.Namespace) -> Iterator[np.random.Generator]:
    return map(np.random.default_rng, range(args.seed, args.seed + SIMULATIONS))


def _noisy(rng: np.random.Generator, labels: np.ndarray, kept: float, classes: int) -> np.ndarray:
    others = (labels + rng.integers(1, classes, labels.shape)) % classes
    return np.where(rng.random(labels.shape) < kept, labels, others)


def _long(wide: pd.DataFrame) -> pd.DataFrame:
    return wide.stack().dropna().rename_axis(["item", "annotator"]).reset_index(name="label")


def _claims(found: Any, gold: Any) -> Row:
    """The accuracy of a consensus in per cent, and what it takes that to be."""
    labels = found.labels
    return [100 * (labels["label"] == gold).mean(), 100 * labels["label_quality"].mean()]


def features(args: argparse.Namespace) -> Iterator[Row]:
    from cleanlab.multiannotator import get_label_quality_multiannotator
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    from trev_jax import TRevisionClassifier, consensus

    yield ["Set", "Method", "Consensus", "Test accuracy", "Rank of the annotators"]
    for name, (split, votes, strength) in _with_features(args):
        truth = true_accuracy(votes, pd.Series(split.truth, name="gold"))

        def row(labels: Any, model: Any, people: pd.Series, split=split, truth=truth) -> Row:
            tested = (model.predict(split.test_inputs) == split.test_truth).mean()
            rank = spearmanr(people[truth.index], truth)[0] if len(truth) > 3 else np.nan
            return [100 * (labels == split.truth).mean(), 100 * tested, rank]

        draws = []
        for seed in range(args.seed, args.seed + args.draws):
            model = TRevisionClassifier(random_state=seed).fit(split.inputs, None, votes=votes)
            found = model.consensus_
            draws.append(row(found.labels["label"], model, found.annotators["accuracy"]))
        yield [name, "Ours, from the features", *np.mean(draws, 0)]

        peer = make_pipeline(StandardScaler(), LogisticRegression(C=strength))
        majority = found.labels["majority_label"]
        probs = cross_val_predict(peer, split.inputs, majority, method="predict_proba")
        found = consensus(votes, probs)
        labels, people = found.labels["label"], found.annotators["accuracy"]
        yield [
            name,
            "Ours, from probabilities",
            *row(labels, peer.fit(split.inputs, labels), people),
        ]

        wide = votes.pivot(index="item", columns="annotator", values="label")
        theirs = get_label_quality_multiannotator(wide, probs, verbose=False)
        labels = theirs["label_quality"]["consensus_label"]
        people = theirs["annotator_stats"]["annotator_quality"]
        yield [name, "CROWDLAB", *row(labels, peer.fit(split.inputs, labels), people)]


def _with_features(
    args: argparse.Namespace,
) -> Iterator[tuple[str, tuple[Any, pd.DataFrame, float]]]:
    from benchmarks import cases

    votes, gold = load("music", args.real)
    arrays = np.load(args.real / "crowds/music_features.npz")
    truth = gold.sort_index().to_numpy()
    yield (
        "music",
        (cases.Split(arrays["train"], arrays["test"], truth, arrays["test_label"]), votes, 0.1),
    )
    if args.cifar:
        labels = np.load(args.cifar / "labels.npz")
        wide = pd.DataFrame({who: labels[f"random_label{who}"].astype(int) for who in (1, 2, 3)})
        yield "CIFAR-10N", (cases.cifar(args.cifar, len(wide)), _long(wide), 0.001)


def signed(args: argparse.Namespace) -> Iterator[Row]:
    """One vote an item, with its annotator's name and without."""
    from benchmarks.leaderboard import f1
    from trev_jax import TRevisionClassifier

    yield ["Set", "F1 of the flags: unnamed", "named", "Test accuracy: unnamed", "named"]
    for name, (split, votes, _) in _with_features(args):
        draws = []
        for seed in range(args.seed, args.seed + args.draws):
            one = votes.groupby("item").sample(1, random_state=seed)
            if one["annotator"].nunique() == 3:  # Anonymous votes. Names that mean nothing.
                one["annotator"] = np.random.default_rng(seed).integers(500, size=len(one))
            models = [
                TRevisionClassifier(random_state=seed).fit(split.inputs, labels, votes=named)
                for labels, named in ((one["label"], None), (None, one))
            ]
            wrong = one["label"].to_numpy() != split.truth
            scores = [f1(own.label_issues_["is_label_issue"].to_numpy(), wrong) for own in models]
            tested = [100 * own.score(split.test_inputs, split.test_truth) for own in models]
            draws.append([*scores, *tested])
        yield [name, *np.mean(draws, 0)]


def buying(args: argparse.Namespace) -> Iterator[Row]:
    """From two votes an item, more are bought in five rounds out of those that were held back."""
    from trev_jax import consensus

    def buy(votes: pd.DataFrame, gold: pd.Series, budget: int, rng: Any, guided: bool) -> float:
        turn = votes.groupby("item").cumcount().to_numpy()
        stock = votes.groupby("item").size()
        bought = stock.clip(upper=2)
        for amount in map(len, np.array_split(range(budget), 5)):
            found = consensus(votes[turn < bought[votes["item"]].to_numpy()])
            need = found.labels["vote_priority"] if guided else stock * 0 + rng.random(len(stock))
            bought[need[bought < stock].nsmallest(amount).index] += 1
        return score(ours(votes[turn < bought[votes["item"]].to_numpy()]), gold)[0]

    yield ["Set", "Votes", "None bought", "All, at random", "Two thirds, guided", "All, guided"]
    rows = []
    for name in args.sets:
        votes, gold = load(name, args.real)
        sizes = votes.groupby("item").size()
        budget, draws = int(min((sizes > 2).sum(), (sizes - 2).clip(0).sum() / 2)), []
        for seed in range(args.seed, args.seed + args.draws):
            rng = np.random.default_rng(seed)
            shuffled = votes.sample(frac=1, random_state=rng)
            ways = (0, False), (budget, False), (2 * budget // 3, True), (budget, True)
            draws.append([buy(shuffled, gold, amount, rng, guided) for amount, guided in ways])
        rows.append(np.mean(draws, 0))
        yield [name, budget, *rows[-1]]
    yield ["Mean", "", *np.mean(rows, 0)]


def speed(args: argparse.Namespace) -> Iterator[Row]:
    yield ["Votes", "Annotators", "Classes", "Tool", "Seconds", "Peak GB", "Accuracy"]
    for sizes in ((1_000_000, 10_000, 5), (100_000, 2000, 300)):
        for way in (ours, dawid_skene):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                yield [*sizes, way.__name__, *pool.submit(_timed, way, *sizes).result()]


def _timed(
    way: Callable[[pd.DataFrame], pd.DataFrame], size: int, people: int, classes: int
) -> Row:
    """With five votes on each item. The imports are not timed."""
    rng = np.random.default_rng(0)
    gold, skill = rng.integers(classes, size=size // 5), rng.uniform(0.3, 0.9, people)
    item, who = np.arange(size) // 5, rng.integers(people, size=size)
    knows = rng.random(len(item)) < skill[who]
    label = np.where(knows, gold[item], rng.integers(classes, size=len(item)))
    votes = pd.DataFrame({"item": item, "annotator": who, "label": label})
    with warnings.catch_warnings(action="ignore"):
        way(votes[:500].assign(label=label[:500] % 5))
        began = time.perf_counter()
        probs = way(votes)
    seconds = time.perf_counter() - began
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return [seconds, int(status["VmHWM"].split()[0]) * 1024 / 1e9, score(probs, pd.Series(gold))[0]]


def main(argv: list[str] | None = None) -> None:
    each = alone, models, rare, copies, experts, thin, features, signed, buying, speed
    parts = {part.__name__: part for part in each}
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("--cifar", type=Path, help="the folder of CIFAR-10 features and labels")
    flags.add_argument("--real", type=Path, help="the folder that holds crowds/ and llm/")
    flags.add_argument("--parts", nargs="+", choices=parts, default=parts)
    flags.add_argument("--sets", nargs="+", default=SETS)
    flags.add_argument("--seed", type=int, default=0)
    flags.add_argument("--draws", type=int, default=3)
    args = flags.parse_args(argv)
    if not args.real and set(args.parts) - {"rare", "copies", "experts", "speed"}:
        flags.error("all parts but rare, copies, experts and speed need --real")
    warnings.simplefilter("ignore")
    for name in args.parts:
        for row in parts[name](args):
            cells = [f"{c:.2f}" if isinstance(c, float | np.floating) else str(c) for c in row]
            print("|", " | ".join(cells).replace("nan", ""), "|", flush=True)
        print()


if __name__ == "__main__":
    main()
