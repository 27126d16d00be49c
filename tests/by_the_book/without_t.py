"""The methods that have no transition matrix. Their defaults are the published ones."""

import jax
import jax.numpy as jnp
import numpy as np
from sklearn.mixture import GaussianMixture

from tests.by_the_book.book import adam, cross_entropy, posterior, sgd


def ce(book, recipe):
    return book.plain("train", recipe.initialise), None, None


def selection(book, recipe, rule):
    """`rule` is decoupling, mentornet or coteaching."""
    nets = ("",) if rule == "mentornet" else ("", "peer_")

    def mean(weights, x, y, epoch):
        g = [posterior(weights, x, net) for net in nets]
        losses = [cross_entropy(probs, y, None) for probs in g]
        if rule == "decoupling":
            differ = g[0].argmax(1) != g[1].argmax(1)
            return (sum(losses) * differ).sum() / jnp.maximum(differ.sum(), 1)
        kept = round(len(y) * (1 - np.linspace(0, recipe.noise_rate, 10)[epoch]))
        pairs = zip(losses, losses[::-1], strict=True)
        return sum(mine[jnp.argsort(other)[:kept]].mean() for mine, other in pairs)

    schedule, eye = recipe.selection, np.eye(book.trainer.data.num_classes)
    step, start = adam(schedule.learning_rate, schedule.weight_decay), book.start(len(nets) == 2)
    timed = rule != "decoupling"
    weights = book.train("train", start, schedule.epochs, mean, step, lambda _: eye, timed=timed)
    return weights, None, None


def train(book, recipe, start, mean, update=None, prepare=None):
    schedule, eye = recipe.initialise, np.eye(book.trainer.data.num_classes)
    update = update or sgd(schedule)
    weights = book.train(
        "train", start, schedule.epochs, mean, update, lambda _: eye, prepare=prepare
    )
    return weights, None, None


def gce(book, recipe, q=0.7):
    def mean(weights, x, y, _):
        return ((1 - posterior(weights, x)[jnp.arange(len(y)), y] ** q) / q).mean()

    return train(book, recipe, book.start(), mean)


def sce(book, recipe, alpha=0.1, beta=1.0):
    def mean(weights, x, y, _):
        g = posterior(weights, x)
        label = jnp.eye(g.shape[1])[y]
        usual, reverse = -label * jnp.log(g), -g * jnp.log(label.clip(1e-4))
        return (alpha * usual + beta * reverse).sum(1).mean()

    return train(book, recipe, book.start(), mean)


def elr(book, recipe, strength=3.0, momentum=0.7):
    data = book.trainer.data
    targets = np.zeros((len(data.labels), data.num_classes))

    def prepare(weights, rows, _):
        for row, g in zip(rows, np.array(posterior(weights, data.inputs[rows])), strict=True):
            g = g.clip(1e-4, 1 - 1e-4)
            targets[row] = momentum * targets[row] + (1 - momentum) * g / g.sum()
        return data.inputs[rows], (data.labels[rows], targets[rows])

    def mean(weights, x, known, _):
        g, (y, t) = posterior(weights, x), known
        agreement = (g.clip(1e-4, 1 - 1e-4) * t).sum(1)
        return cross_entropy(g, y, None).mean() + strength * jnp.log(1 - agreement).mean()

    return train(book, recipe, book.start(), mean, prepare=prepare)


def sop(book, recipe, u_rate=10.0, v_rate=10.0):
    """u and v are weights like any other, each with an optimiser of its own."""
    data, start = book.trainer.data, book.start()
    eye, rules = jnp.eye(data.num_classes), dict.fromkeys(start, sgd(recipe.initialise))
    for name, width, rate in (("u", 1, u_rate), ("v", data.num_classes, v_rate)):
        start[name] = 1e-8 * book.trainer.rng("sop", name).normal(size=(len(data.labels), width))
        rules[name] = sgd(recipe.initialise.replace(learning_rate=rate, momentum=0, weight_decay=0))

    def prepare(weights, rows, _):
        return data.inputs[rows], (data.labels[rows], rows)

    def mean(weights, x, known, _):
        g, (y, rows) = posterior(weights, x), known
        up = (weights["u"][rows].clip(-1, 1) * eye[y]) ** 2
        down = (weights["v"][rows].clip(-1, 1) * (1 - eye[y])) ** 2
        noisy = (g + up - jax.lax.stop_gradient(down)).clip(1e-4)
        noisy = (noisy / noisy.sum(1, keepdims=True)).clip(1e-4)
        residual = eye[g.argmax(1)] + up - down - eye[y]
        return cross_entropy(noisy, y, None).mean() + (residual**2).sum() / len(y)

    return train(book, recipe, start, mean, rules, prepare)


def dividemix(
    book,
    recipe,
    warmup_share=1 / 30,
    unlabelled_weight=25.0,
    threshold=0.5,
    temperature=0.5,
    alpha=4.0,
    confidence_penalty=0.0,
):
    """With the departures that `dividemix` lists. A table's two views are the same."""
    data, nets, clean = book.trainer.data, ("", "peer_"), {}
    warmup, eye = max(1, round(warmup_share * recipe.initialise.epochs)), np.eye(data.num_classes)

    def mixed(weights, rows, net, other, share, key):
        x, w = data.inputs[rows], np.array([clean[other][row] for row in rows])
        own, others = (np.array(posterior(weights, x, name)) for name in (net, other))
        targets = (own + others) / 2
        for i in np.flatnonzero(w > threshold):
            targets[i] = w[i] * eye[data.labels[rows[i]]] + (1 - w[i]) * own[i]
        targets = targets ** (1 / temperature)
        targets /= targets.sum(1, keepdims=True)
        x, targets, labelled = (np.concatenate([a, a]) for a in (x, targets, w > threshold))
        share = max(share, 1 - share)
        chances = np.where(labelled, 0.5 / labelled.sum(), 0.5 / (~labelled).sum())
        partner = np.array(jax.random.choice(key, len(x), (len(x),), p=chances))
        return *(share * a + (1 - share) * a[partner] for a in (x, targets)), labelled

    def prepare(weights, rows, time):
        if time < warmup:
            return data.inputs[rows], data.labels[rows]
        if time == int(time):
            clean.update({net: divide(book, weights, net, int(time)) for net in nets})
        keys = jax.random.split(book.key("train", time), 3)
        shares = np.array(jax.random.beta(keys[0], alpha, alpha, (2,)))
        batches = [
            mixed(weights, rows, nets[n], nets[1 - n], shares[n], keys[1 + n]) for n in (0, 1)
        ]
        return batches, unlabelled_weight * min((time - warmup) / 16, 1)

    def warming_up(g, y):
        return (cross_entropy(g, y, None) + confidence_penalty * (g * jnp.log(g)).sum(1)).mean()

    def mixmatch(weights, net, batch, weight):
        x, targets, labelled = batch
        g, prior = posterior(weights, x, net), 1 / data.num_classes
        supervised = -(targets * jnp.log(g)).sum(1).mean(where=labelled)
        unsupervised = ((g - targets) ** 2).mean(1).mean(where=~labelled)
        average = (g.mean(0, where=labelled[:, None]) + g.mean(0, where=~labelled[:, None])) / 2
        return supervised + weight * unsupervised + (prior * jnp.log(prior / average)).sum()

    def mean(weights, x, y, _):
        if isinstance(x, list):
            return sum(mixmatch(weights, *pair, y) for pair in zip(nets, x, strict=True))
        return sum(warming_up(posterior(weights, x, net), y) for net in nets)

    return train(book, recipe, book.start(peer=True), mean, prepare=prepare)


def divide(book, weights, net, epoch):
    """By row, the chance that its label is clean, in this network's opinion."""
    data = book.trainer.data
    g = posterior(weights, data.inputs[data.train], net)
    loss = np.array(cross_entropy(g, data.labels[data.train], None), float)[:, None]
    loss = (loss - loss.min()) / (loss.max() - loss.min())
    seed = book.trainer.rng("mixture", "peer" if net else "network", epoch).integers(2**31)
    mixture = GaussianMixture(2, max_iter=10, tol=0.01, reg_covar=0.0005, random_state=seed)
    chances = mixture.fit(loss).predict_proba(loss).T[np.argmin(mixture.means_)]
    return dict(zip(data.train, chances, strict=True))
