"""Pretrained models with random weights, in the files and layout of the published ones."""

import json

import numpy as np
import pytest
import safetensors.numpy

WIDTH, LAYERS = 24, 2
RESNET_DEPTHS = (2, 2)
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "the", "red", "blue", "cat", "dog", "sat", "ran"]


def write_dinov2(folder, seed=0):
    shapes = {
        "embeddings.cls_token": (1, 1, WIDTH),
        "embeddings.mask_token": (1, WIDTH),
        "embeddings.position_embeddings": (1, 26, WIDTH),
        "embeddings.patch_embeddings.projection.weight": (WIDTH, 3, 14, 14),
        "embeddings.patch_embeddings.projection.bias": (WIDTH,),
        "encoder.layer.{}.layer_scale1.lambda1": (WIDTH,),
        "encoder.layer.{}.layer_scale2.lambda1": (WIDTH,),
    }
    dense = [f"attention.attention.{part}" for part in ("query", "key", "value")]
    dense += ["attention.output.dense", "mlp.fc1", "mlp.fc2"]
    norms = ["layernorm", "encoder.layer.{}.norm1", "encoder.layer.{}.norm2"]
    config = {"model_type": "dinov2", "patch_size": 14, "image_size": 70, "mlp_ratio": 1}
    return _write(folder, config, shapes, dense, norms, seed)


def write_bert(folder):
    pytest.importorskip("tokenizers", reason="it is part of the pretrained extra")
    shapes = {
        "embeddings.word_embeddings.weight": (len(WORDS), WIDTH),
        "embeddings.position_embeddings.weight": (256, WIDTH),
        "embeddings.token_type_embeddings.weight": (2, WIDTH),
    }
    dense = [f"attention.self.{part}" for part in ("query", "key", "value")]
    dense += ["attention.output.dense", "intermediate.dense", "output.dense"]
    norms = ["embeddings.LayerNorm"]
    norms += [f"encoder.layer.{{}}.{part}.LayerNorm" for part in ("attention.output", "output")]
    config = {
        "model_type": "bert",
        "vocab_size": len(WORDS),
        "intermediate_size": WIDTH,
        "max_position_embeddings": 256,
    }
    path = _write(folder, config, shapes, dense, norms, 0)
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "sep": ["[SEP]", 3], "cls": ["[CLS]", 2]},
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": {word: i for i, word in enumerate(WORDS)},
        },
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return path


def write_resnet(folder):
    """Two stages of bottleneck blocks, which hold every kind of layer that ResNet-50 has."""
    convolutions, channels = {"resnet.embedder.embedder": (4, 3, 7, 7)}, 4
    for stage, depth in enumerate(RESNET_DEPTHS):
        inner = 4 * 2**stage
        for number in range(depth):
            block = f"resnet.encoder.stages.{stage}.layers.{number}"
            convolutions[f"{block}.layer.0"] = (inner, channels, 1, 1)
            convolutions[f"{block}.layer.1"] = (inner, inner, 3, 3)
            convolutions[f"{block}.layer.2"] = (4 * inner, inner, 1, 1)
            if not number:
                convolutions[f"{block}.shortcut"] = (4 * inner, channels, 1, 1)
            channels = 4 * inner
    rng = np.random.RandomState(0)
    weights = {"classifier.1.weight": rng.randn(5, channels), "classifier.1.bias": rng.randn(5)}
    for name, shape in convolutions.items():
        weights[f"{name}.convolution.weight"] = rng.randn(*shape) / np.sqrt(np.prod(shape[1:]))
        for leaf, mean in {"weight": 1, "bias": 0, "running_mean": 0, "running_var": 1}.items():
            weights[f"{name}.normalization.{leaf}"] = mean + rng.uniform(-0.5, 0.5, shape[0])
    config = {
        "model_type": "resnet",
        "embedding_size": 4,
        "hidden_sizes": [16, 32],
        "depths": RESNET_DEPTHS,
        "num_labels": 5,
    }
    return _save(folder, config, {name: np.float32(array) for name, array in weights.items()})


def _write(folder, config, shapes, dense, norms, seed):
    for name in dense:
        shapes[f"encoder.layer.{{}}.{name}.weight"] = (WIDTH, WIDTH)
        shapes[f"encoder.layer.{{}}.{name}.bias"] = (WIDTH,)
    shapes |= {f"{name}.{part}": (WIDTH,) for name in norms for part in ("weight", "bias")}
    shapes = {name.format(i): shape for name, shape in shapes.items() for i in range(LAYERS)}
    rng = np.random.RandomState(seed)  # Its stream is frozen, and stored outputs depend on it.
    weights = {k: np.float32(0.3 * rng.normal(size=shape)) for k, shape in shapes.items()}
    config |= {
        "hidden_act": "gelu",
        "hidden_size": WIDTH,
        "layer_norm_eps": 1e-6,
        "num_attention_heads": 2,
        "num_hidden_layers": LAYERS,
    }
    return _save(folder, config, weights)


def _save(folder, config, weights):
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(config))
    safetensors.numpy.save_file(weights, folder / "model.safetensors", {"format": "pt"})
    return str(folder)
