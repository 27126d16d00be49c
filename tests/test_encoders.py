import json
import sys

import numpy as np
import pytest
from tiny_encoders import write_bert, write_dinov2

from trev_jax.features.encoders import bert, cache, dinov2, pretrained

TEXTS = ["red cat", "", "the dog " * 20, "Unknown wörds!", "blue " * 400]


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TREV_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture(params=["tiny", "published"])
def reference(request):
    """The transformers library, and whether to use the published model."""
    pytest.importorskip("torch", reason="the reference needs PyTorch")
    transformers = pytest.importorskip("transformers", reason="it is the reference")
    return transformers, request.param == "published"


def cached_folder(name):
    hub = pytest.importorskip("huggingface_hub")
    path = hub.try_to_load_from_cache(name, "model.safetensors")
    if not isinstance(path, str):
        pytest.skip(f"{name} has not been downloaded")
    return path.removesuffix("model.safetensors")


def test_dinov2_agrees_with_transformers(reference, tmp_path):
    import torch

    transformers, published = reference
    folder = cached_folder(dinov2.DEFAULT) if published else write_dinov2(tmp_path / "model")
    pictures = np.random.default_rng(0).integers(0, 256, (2, 42, 42, 3), np.uint8)
    pixels = (pictures / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    model = transformers.Dinov2Model.from_pretrained(folder)
    # transformers would shrink the positions without a filter, so it is given them at size.
    stored = model.embeddings.position_embeddings
    side = model.config.image_size // 14
    grid = stored[:, 1:].reshape(1, side, side, -1).permute(0, 3, 1, 2)
    grid = torch.nn.functional.interpolate(grid, 3, mode="bicubic", antialias=True)
    positions = torch.cat([stored[:, :1], grid.flatten(2).transpose(1, 2)], dim=1)
    model.embeddings.position_embeddings = torch.nn.Parameter(positions)
    expected = model(torch.tensor(pixels).float().permute(0, 3, 1, 2)).pooler_output
    found = list(dinov2.PictureEncoder(folder, 42)(pictures))
    np.testing.assert_allclose(found, expected.detach(), atol=1e-3)


def test_bert_agrees_with_transformers(reference, tmp_path):
    transformers, published = reference
    folder = cached_folder(bert.DEFAULT) if published else write_bert(tmp_path / "model")
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=f"{folder}/tokenizer.json")
    model = transformers.BertModel.from_pretrained(folder)
    for text, found in zip(TEXTS, bert.TextEncoder(folder)(TEXTS), strict=True):
        ids = tokenizer(text, truncation=True, max_length=256, return_tensors="pt")["input_ids"]
        expected = model(ids).last_hidden_state[0].mean(0).detach().numpy()
        np.testing.assert_allclose(found, expected / np.linalg.norm(expected), atol=1e-4)


def test_a_text_has_the_same_features_in_any_company(tmp_path, monkeypatch):
    encoder = bert.TextEncoder(write_bert(tmp_path / "model"))
    together = list(encoder(["blue dog"] + [f"{'red ' * i}cat" for i in range(12)]))
    monkeypatch.setenv("TREV_CACHE_DIR", str(tmp_path / "other"))
    np.testing.assert_allclose(next(encoder(["red red cat"])), together[3], atol=1e-6)
    assert np.abs(together[0] - together[3]).max() > 0.01


def test_only_new_content_is_encoded():
    seen = []

    def encode(items):
        seen.extend(items)
        return np.array([[item[0]] for item in items])

    assert np.ravel(list(cache.cached("m", [b"a", b"b", b"a"], encode, 2))).tolist() == [97, 98, 97]
    assert np.ravel(list(cache.cached("m", [b"c", b"b"], encode, 2))).tolist() == [99, 98]
    list(cache.cached("other", [b"a"], encode, 2))
    assert seen == [b"a", b"b", b"c", b"a"]


def test_side_follows_the_pictures():
    assert [dinov2.side_for(side) for side in (32, 150, 3000)] == [112, 154, 224]


def test_unusable_encoders_are_refused(tmp_path, monkeypatch):
    with pytest.raises(ValueError, match=r"has no config\.json"):
        pretrained.load(str(tmp_path), "bert")
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "gpt2"}))
    with pytest.raises(ValueError, match="model_type is 'gpt2'"):
        pretrained.load(str(tmp_path), "bert")
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(ValueError, match="`pretrained` extra"):
        pretrained.load(dinov2.DEFAULT, "dinov2")
