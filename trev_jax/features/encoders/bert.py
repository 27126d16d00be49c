"""Features of text: a sentence-transformers BERT (Reimers and Gurevych, 2019), mean-pooled."""

import functools
import json
from collections.abc import Iterable, Iterator

import jax
import numpy as np

from trev_jax.features.encoders import cache, layers, pretrained
from trev_jax.io import plugins

DEFAULT = "sentence-transformers/all-MiniLM-L6-v2"
# Texts are padded to one of these lengths, each compiled once, and cut at the last.
_LENGTHS = np.array([16, 32, 64, 128, 256])
_TOKENS_A_BATCH = 512


class TextEncoder:
    """A frozen BERT, from a folder or a repository on huggingface.co."""

    def __init__(self, name: str) -> None:
        tokenizers = plugins.extra("tokenizers", "pretrained", "Encoding free text")
        self._model = pretrained.load(name, "bert")
        self.fingerprint = self._model.fingerprint
        self._layers = jax.device_put(self._model.layers())
        self._lengths = _LENGTHS[self._model.config["max_position_embeddings"] >= _LENGTHS]
        settings = json.loads(pretrained.fetch(name, "tokenizer.json").read_bytes())
        settings.update(padding=None, truncation=None)
        tokenizer = tokenizers.Tokenizer.from_str(json.dumps(settings))
        # From tokenizers 1.0 on, only a compiled tokenizer encodes.
        self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer

    def __call__(self, texts: Iterable[str]) -> Iterator[np.ndarray]:
        """Yields the features of each text, a vector of length 1."""
        content = (text.encode() for text in texts)
        return cache.cached(f"{self.fingerprint} ", content, self._encode, 512)

    def _encode(self, content: list[bytes]) -> np.ndarray:
        tokens = [list(self._tokenizer.encode(text.decode()).ids) for text in content]
        # A text that is cut keeps its closing token.
        tokens = [ids[:-1][: self._lengths[-1] - 1] + ids[-1:] for ids in tokens]
        lengths = self._lengths[np.searchsorted(self._lengths, [len(ids) for ids in tokens])]
        features = np.empty((len(tokens), self._model.config["hidden_size"]), np.float32)
        for length in np.unique(lengths):
            rows, size = np.flatnonzero(lengths == length), _TOKENS_A_BATCH // length
            for batch in np.split(rows, range(size, len(rows), size)):
                ids = np.full((size, length), -1)
                for place, row in enumerate(batch):
                    ids[place, : len(tokens[row])] = tokens[row]
                features[batch] = self._pool(ids)[: len(batch)]
        return features / np.linalg.norm(features, axis=1, keepdims=True)

    def _pool(self, ids: np.ndarray) -> np.ndarray:
        """(batch, tokens), -1 for padding, to the sum of the last layer over real tokens."""
        config, weights, mask = self._model.config, self._model.weights, ids >= 0
        x = (
            weights["embeddings.word_embeddings.weight"][ids]
            + weights["embeddings.position_embeddings.weight"][: ids.shape[1]]
            + weights["embeddings.token_type_embeddings.weight"][0]
        )
        first = {k: v for k, v in weights.items() if k.startswith("embeddings.LayerNorm")}
        x = _first_norm(first, x, config["layer_norm_eps"])
        for layer in self._layers:
            x = _block(layer, x, mask, config["num_attention_heads"], config["layer_norm_eps"])
        return (np.asarray(x) * mask[..., None]).sum(axis=1)


@functools.partial(jax.jit, static_argnums=2)
def _first_norm(weights: pretrained.Weights, x: jax.Array, epsilon: float) -> jax.Array:
    return layers.layer_norm(weights, "embeddings.LayerNorm", x, epsilon)


@functools.partial(jax.jit, static_argnums=(3, 4))
def _block(
    weights: pretrained.Weights, x: jax.Array, mask: jax.Array, heads: int, epsilon: float
) -> jax.Array:
    y = layers.attention(weights, "attention.self", x, heads, mask)
    y = layers.dense(weights, "attention.output.dense", y)
    x = layers.layer_norm(weights, "attention.output.LayerNorm", x + y, epsilon)
    y = layers.feed_forward(weights, "intermediate.dense", "output.dense", x)
    return layers.layer_norm(weights, "output.LayerNorm", x + y, epsilon)
