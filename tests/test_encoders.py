import json
import sys

import numpy as np
import pytest
import source_models as sources
from tiny_encoders import write_bert, write_dinov2

from trev_jax.features.encoders import bert, cache, dinov2, pretrained


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TREV_CACHE_DIR", str(tmp_path / "cache"))


def test_dinov2_agrees_with_transformers(tmp_path):
    found = dinov2.PictureEncoder(write_dinov2(tmp_path / "model"), 42)(sources.PICTURES)
    np.testing.assert_allclose(list(found), sources.stored("dinov2"), atol=2e-5)


def test_bert_agrees_with_transformers(tmp_path):
    found = bert.TextEncoder(write_bert(tmp_path / "model"))(sources.TEXTS)
    np.testing.assert_allclose(list(found), sources.stored("bert"), atol=2e-6)


def test_the_published_dinov2_agrees_with_transformers():
    found = dinov2.PictureEncoder(sources.downloaded(dinov2.DEFAULT), 42)(sources.PICTURES)
    sources.assert_starts_as_stored(list(found), dinov2.DEFAULT, atol=1e-3)


def test_the_published_bert_agrees_with_transformers():
    found = bert.TextEncoder(sources.downloaded(bert.DEFAULT))(sources.TEXTS)
    sources.assert_starts_as_stored(list(found), bert.DEFAULT, atol=1e-4)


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
