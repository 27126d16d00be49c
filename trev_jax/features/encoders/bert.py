"""Features of text: a sentence-transformers BERT (Reimers and Gurevych, 2019)."""

import functools
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from trev_jax.features.encoders import DEFAULT_TEXT, batches, cache, layers, packing, pretrained
from trev_jax.util import plugins

# What a saved model keeps of how the encoder was used.
SETTINGS = ("pooling", "tokens", "lowercase")
# The tokenizer shares this many texts among the cores. More long ones would fill the memory.
_TOKENISED_TOGETHER = 64
# A long text is cut to this many characters per token, which nearly always gives enough tokens.
_CHARACTERS_PER_TOKEN = 8
_POOLINGS = {"mean_tokens": "mean", "cls_token": "cls", "max_tokens": "max"}
_MODULES = ("Transformer", "Pooling", "Normalize")


def settings(name: str) -> dict[str, Any]:
    """The arguments of `TextEncoder` that a sentence-transformers model declares."""
    if name == DEFAULT_TEXT:  # It declares what is assumed without them.
        return {}
    declared = pretrained.optional(name, "sentence_bert_config.json") or {}
    # Newer releases of sentence-transformers leave the length to the tokenizer.
    tokens = declared.get("max_seq_length") or (
        pretrained.optional(name, "tokenizer_config.json") or {}
    ).get("model_max_length", 256)
    positions = pretrained.read_json(name, "config.json")["max_position_embeddings"]
    lowercase = {"lowercase": True} if declared.get("do_lower_case") else {}
    return {"pooling": _pooling(name), "tokens": int(min(tokens or 256, positions)), **lowercase}


def _pooling(name: str) -> str:
    modules = pretrained.optional(name, "modules.json") or []
    folders = {module["type"].rpartition(".")[2]: module["path"] for module in modules}
    if "Pooling" in folders:
        config = pretrained.read_json(name, f"{folders['Pooling']}/config.json")
    else:
        config = pretrained.optional(name, "1_Pooling/config.json") or {}
    # Older releases have a switch for each mode.
    switches = [key.partition("pooling_mode_")[2] for key, on in config.items() if on is True]
    older = [_POOLINGS.get(mode, mode) for mode in switches if mode]
    modes = np.ravel(config.get("pooling_mode") or older or "mean").tolist()
    modes += [f"a {kind} module" for kind in folders if kind not in _MODULES]
    if len(modes) > 1 or modes[0] not in _POOLINGS.values():
        raise ValueError(
            f"The encoder {name} pools its tokens with {' and '.join(modes)}. Only one of "
            f"{', '.join(_POOLINGS.values())} can be used here."
        )
    return modes[0]


def load_tokenizer(name: str, truncation: dict[str, Any] | None = None) -> Any:
    """The model's tokenizer, without padding. `truncation` is as in `tokenizer.json`."""
    import tokenizers

    settings = pretrained.read_json(name, "tokenizer.json")
    settings.update(padding=None, truncation=truncation)
    tokenizer = tokenizers.Tokenizer.from_str(json.dumps(settings))
    # From tokenizers 1.0 on, only a compiled tokenizer encodes.
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


class TextEncoder:
    """A frozen BERT, from a folder or a repository on huggingface.co.

    Args:
      name: Which.
      pooling: The `mean` or `max` of the tokens' features, or those of the first token, `cls`.
      tokens: A text is cut after this many.
      lowercase: Whether texts are put in lower case first.
    """

    def __init__(
        self, name: str, pooling: str = "mean", tokens: int = 256, lowercase: bool = False
    ) -> None:
        plugins.extra("tokenizers", "pretrained", "Encoding free text")  # Before any download.
        model = pretrained.load(name, "bert")
        self._name, self._config, self._pooling = name, model.config, pooling
        self._lowercase, self.fingerprint = lowercase, model.fingerprint
        self._key = f"{self.fingerprint} "
        if (pooling, tokens) != ("mean", 256):
            self._key = f"{pooling} {tokens} {self._key}"
        self._embeddings, self._layers = model.part("embeddings."), model.layers()
        self._longest = min(tokens, model.config["max_position_embeddings"])
        self._tokenizer = load_tokenizer(name)

    def __call__(self, texts: Iterable[str]) -> Iterator[np.ndarray]:
        """Yields the features of each text, a vector of length 1."""
        texts = map(str.lower, texts) if self._lowercase else texts
        plan, content = batches.plan(), (text.encode() for text in texts)
        with batches.running(plan.threads) as start:
            encode = functools.partial(self._encode, start, plan.tokens, Counter())
            yield from cache.cached(self._key, content, encode, plan.texts)

    def _encode(
        self, start: batches.Start, max_tokens: int, used: Counter[int], content: list[bytes]
    ) -> Iterator[np.ndarray]:
        """Starts encoding at once. Reading the features waits for them."""
        packed = list(packing.pack(self._tokenise(content), max_tokens, self._longest, used))
        if max(batch.ids.max() for batch in packed) >= self._config["vocab_size"]:
            raise ValueError(f"The tokenizer of {self._name} has more words than its weights.")
        return _in_order(packed, start(self._forward, packed))

    def _tokenise(self, content: list[bytes]) -> list[list[int]]:
        tokens = []
        for first in range(0, len(content), _TOKENISED_TOGETHER):
            texts = [text.decode() for text in content[first : first + _TOKENISED_TOGETHER]]
            prefixes = [_prefix(text, _CHARACTERS_PER_TOKEN * self._longest) for text in texts]
            for text, start, prefix_ids in zip(texts, prefixes, self._ids(prefixes), strict=True):
                enough = len(prefix_ids) >= self._longest or len(start) == len(text)
                ids = prefix_ids if enough else self._ids([text])[0]
                # A text that is cut keeps its closing token.
                tokens.append(ids[:-1][: self._longest - 1] + ids[-1:])
        return tokens

    def _ids(self, texts: list[str]) -> list[list[int]]:
        return [list(encoding.ids) for encoding in self._tokenizer.encode_batch(texts)]

    def _forward(self, batch: packing.Batch) -> jax.Array:
        """A pooled last layer for each of the batch's texts, at any scale; then unused rows."""
        heads, epsilon = self._config["num_attention_heads"], self._config["layer_norm_eps"]
        ids, positions, segments = jax.device_put((batch.ids, batch.positions, batch.segments))
        x = _embed(self._embeddings, ids, positions, epsilon)
        for layer in self._layers:
            x = _block(layer, x, segments, batch.rows, heads, epsilon)
        return _pool(x, positions, segments, self._pooling)


def _prefix(text: str, characters: int) -> str:
    """The text up to the first space after so many characters. No token spans a space."""
    return text if (end := text.find(" ", characters)) < 0 else text[:end]


def _in_order(packed: list[packing.Batch], pooled: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    rows = [part[: len(batch.texts)].copy() for batch, part in zip(packed, pooled, strict=True)]
    features = np.concatenate(rows)[np.argsort([text for batch in packed for text in batch.texts])]
    yield from features / np.linalg.norm(features, axis=1, keepdims=True)


@functools.partial(jax.jit, static_argnums=3)
def _embed(
    weights: pretrained.Weights, ids: jax.Array, positions: jax.Array, epsilon: float
) -> jax.Array:
    """(tokens,) to (tokens, width)."""
    x = (
        weights["word_embeddings.weight"][ids]
        + weights["position_embeddings.weight"][positions]
        + weights["token_type_embeddings.weight"][0]
    )
    return layers.layer_norm(weights, "LayerNorm", x, epsilon)


@functools.partial(jax.jit, static_argnums=(3, 4, 5))
def _block(
    weights: pretrained.Weights,
    x: jax.Array,
    segments: jax.Array,
    rows: int,
    heads: int,
    epsilon: float,
) -> jax.Array:
    same_text = segments.reshape(rows, -1, 1) == segments.reshape(rows, 1, -1)
    y = layers.attention(weights, "attention.self", x, x, rows, heads, same_text)
    y = layers.dense(weights, "attention.output.dense", y)
    x = layers.layer_norm(weights, "attention.output.LayerNorm", x + y, epsilon)
    y = layers.feed_forward(weights, "intermediate.dense", "output.dense", x)
    return layers.layer_norm(weights, "output.LayerNorm", x + y, epsilon)


@functools.partial(jax.jit, static_argnums=3)
def _pool(x: jax.Array, positions: jax.Array, segments: jax.Array, pooling: str) -> jax.Array:
    """(tokens, width) to (the most texts that fit, width). Padding is left out."""
    if pooling == "cls":
        segments = jnp.where(positions == 0, segments, -1)
    reduce = jax.ops.segment_max if pooling == "max" else jax.ops.segment_sum
    return reduce(x, segments, len(x) // packing.MIN_TOKENS)
