import json
import sys
import threading
import time
import types
from collections import Counter

import jax
import numpy as np
import pandas as pd
import pytest
import safetensors.numpy

from tests import source_models as sources
from tests.tiny_encoders import WORDS, write_bert, write_dinov2
from trev_jax.features import featurisers
from trev_jax.features.encoders import (
    DEFAULT_PICTURE,
    DEFAULT_TEXT,
    batches,
    bert,
    cache,
    dinov2,
    packing,
    pretrained,
)
from trev_jax.files import embedded, pictures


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
    found = dinov2.PictureEncoder(sources.downloaded(DEFAULT_PICTURE), 42)(sources.PICTURES)
    sources.assert_starts_as_stored(list(found), DEFAULT_PICTURE, atol=1e-3)


def test_the_published_bert_agrees_with_transformers():
    found = bert.TextEncoder(sources.downloaded(DEFAULT_TEXT))(sources.TEXTS)
    sources.assert_starts_as_stored(list(found), DEFAULT_TEXT, atol=1e-4)


def test_a_text_has_the_same_features_in_any_company(tmp_path, monkeypatch):
    encoder = bert.TextEncoder(write_bert(tmp_path / "model"))
    together = list(encoder(["blue dog"] + [f"{'red ' * i}cat" for i in range(12)]))
    monkeypatch.setenv("TREV_CACHE_DIR", str(tmp_path / "other"))
    np.testing.assert_allclose(next(encoder(["red red cat"])), together[3], atol=1e-6)
    assert np.abs(together[0] - together[3]).max() > 0.01


@pytest.mark.parametrize("pooling", ["mean", "cls", "max"])
def test_packed_texts_have_the_features_of_single_ones(tmp_path, monkeypatch, pooling):
    encoder = bert.TextEncoder(write_bert(tmp_path / "model"), pooling, tokens=20)
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(WORDS[4:], size)) for size in rng.integers(25, size=30)]
    alone = [next(encoder([text])) for text in texts]
    monkeypatch.setenv("TREV_CACHE_DIR", str(tmp_path / "other"))
    monkeypatch.setattr(batches, "plan", lambda: batches.Plan(tokens=60, threads=2, texts=11))
    np.testing.assert_allclose(list(encoder(texts)), alone, atol=2e-6)


@pytest.mark.parametrize(("shortest", "longest"), [(5, 40), (30, 80), (100, 257), (4, 600)])
def test_packing_keeps_every_token_and_adds_little_padding(shortest, longest):
    rng = np.random.default_rng(0)
    tokens = [rng.integers(1, 99, n).tolist() for n in rng.integers(shortest, longest, 500)]
    packed, found = list(packing.pack(tokens, 768, longest, Counter())), []
    for batch in packed:
        for segment, text in enumerate(batch.texts):
            own = batch.segments == segment
            assert own.reshape(batch.rows, -1).any(axis=1).sum() == 1
            assert batch.positions[own].tolist() == list(range(own.sum()))
            found.append((text, batch.ids[own].tolist()))
    assert sorted(found) == list(enumerate(tokens))
    assert sum(batch.ids.size for batch in packed) < 1.12 * sum(map(len, tokens))


def test_another_length_of_row_is_compiled_only_for_many_texts():
    tokens, used = [[1] * 120] + [[1] * 20] * 300, Counter()
    list(packing.pack(tokens, 768, 256, used))
    assert list(used) == [128]
    used[128] += 10**6
    list(packing.pack([[1] * 16] * 300, 768, 256, used))
    assert list(used) == [128, 64]


def test_a_long_text_gives_the_tokens_of_its_start(tmp_path):
    encoder = bert.TextEncoder(write_bert(tmp_path / "bert"), tokens=6)
    unknown = "x" * 60  # One token, so that the first look at the text finds too few.
    texts = ["the red cat sat " * 50, f"{unknown} the cat sat " * 5]
    starts = ["the red cat sat", f"{unknown} the cat sat"]
    np.testing.assert_allclose(list(encoder(texts)), list(encoder(starts)), atol=1e-5)


def test_a_batch_of_the_shortest_texts_has_room_for_their_features(tmp_path):
    # A text of spaces has only the two special tokens.
    found = list(bert.TextEncoder(write_bert(tmp_path / "model"))(" " * n for n in range(400)))
    np.testing.assert_allclose(found, sources.stored("bert")[[1] * 400], atol=2e-6)


@pytest.mark.parametrize("kind", ["texts", "pictures"])
def test_a_gpu_gets_large_batches_and_the_next_before_one_is_read(tmp_path, monkeypatch, kind):
    rng = np.random.default_rng(0)
    if kind == "texts":
        encoder = bert.TextEncoder(write_bert(tmp_path / "model"), tokens=32)
        items = [" ".join(words) for words in rng.choice(WORDS[4:], (1000, 30))]
    else:
        encoder = dinov2.PictureEncoder(write_dinov2(tmp_path / "model"), 112)
        items = list(rng.integers(256, size=(300, 112, 112, 3), dtype=np.uint8))
    expected = list(encoder(items[-3:]))
    monkeypatch.setenv("TREV_CACHE_DIR", str(tmp_path / "other"))
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    forward, both, sizes = encoder._forward, threading.Barrier(2, timeout=60), []

    def watched(batch):
        result = forward(batch)
        sizes.append(len(batch.texts if kind == "texts" else batch))
        both.wait()  # Neither result is handed back until the other batch is on the device.
        return result

    monkeypatch.setattr(encoder, "_forward", watched)
    np.testing.assert_allclose(list(encoder(items))[-3:], expected, atol=2e-5)
    assert len(sizes) == 2
    assert min(sizes) > 200


def test_batches_that_have_not_begun_are_dropped_after_an_error():
    begun = []

    def forward(batch):
        begun.append(batch)
        time.sleep(0.01)

    with pytest.raises(KeyboardInterrupt), batches.running(1) as start:
        start(forward, range(1000))
        raise KeyboardInterrupt
    assert len(begun) < 1000


def test_the_next_chunk_is_started_before_one_is_read_and_read_ones_are_kept():
    events = []

    def read(item):
        events.append(f"read {item.decode()}")
        return np.array([item[0]])

    def encode(items):
        events.append(f"start {b''.join(items).decode()}")
        return map(read, items)

    features = cache.cached("m", [b"a", b"b", b"b", b"c"], encode, 2)
    next(features)
    features.close()
    assert events == ["start ab", "start c", "read a", "read b"]
    assert np.ravel(list(cache.cached("m", [b"c", b"b", b"a"], encode, 2))).tolist() == [99, 98, 97]
    assert events[4:] == ["start c", "read c"]


def test_only_new_content_is_encoded():
    seen = []

    def encode(items):
        seen.extend(items)
        return np.array([[item[0]] for item in items])

    assert np.ravel(list(cache.cached("m", [b"a", b"b", b"a"], encode, 2))).tolist() == [97, 98, 97]
    assert np.ravel(list(cache.cached("m", [b"c", b"b"], encode, 2))).tolist() == [99, 98]
    list(cache.cached("other", [b"a"], encode, 2))
    assert seen == [b"a", b"b", b"c", b"a"]


def test_a_chunk_may_hold_more_items_than_one_query():
    items = [str(number).encode() for number in range(2500)]
    found = cache.cached("m", items, lambda new: np.array([[int(item)] for item in new]), 8192)
    assert np.ravel(list(found)).tolist() == list(range(2500))


def test_side_follows_the_pictures():
    assert [dinov2.side_for(side) for side in (32, 150, 3000)] == [112, 154, 224]


def test_a_tokenizer_with_words_beyond_the_weights_is_refused(tmp_path):
    folder, file = write_bert(tmp_path / "model"), tmp_path / "model" / "tokenizer.json"
    file.write_text(file.read_text().replace('"ran": 10', '"ran": 10, "hid": 11'))
    with pytest.raises(ValueError, match="more words than its weights"):
        list(bert.TextEncoder(folder)(["the cat hid"]))


def test_unusable_encoders_are_refused(tmp_path, monkeypatch):
    with pytest.raises(ValueError, match=r"has no config\.json"):
        pretrained.load(str(tmp_path), "bert")
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "gpt2"}))
    with pytest.raises(ValueError, match="model_type is 'gpt2'"):
        pretrained.load(str(tmp_path), "bert")
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(ValueError, match="`pretrained` extra"):
        pretrained.load(DEFAULT_PICTURE, "dinov2")


def test_layer_norms_may_have_tensorflows_names(tmp_path):
    folder, file = write_bert(tmp_path / "model"), tmp_path / "model" / "model.safetensors"
    expected = pretrained.load(folder, "bert").weights
    renamed = {
        f"bert.{name}".replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): array
        for name, array in expected.items()
    }
    safetensors.numpy.save_file(renamed, file)
    np.testing.assert_equal(pretrained.load(folder, "bert").weights, expected)


def test_the_length_may_be_in_the_tokenizers_config(tmp_path):
    name = write_bert(folder := tmp_path / "model")
    positions = json.loads((folder / "config.json").read_text())["max_position_embeddings"]
    (folder / "sentence_bert_config.json").write_text('{"do_lower_case": true}')
    for declared, tokens in ((7, 7), (int(1e30), positions)):
        (folder / "tokenizer_config.json").write_text(json.dumps({"model_max_length": declared}))
        assert bert.settings(name) == {"pooling": "mean", "tokens": tokens, "lowercase": True}
    (folder / "sentence_bert_config.json").write_text('{"max_seq_length": 5}')
    assert bert.settings(name)["tokens"] == 5


def test_a_pooling_that_is_declared_and_missing_or_damaged_is_not_guessed(tmp_path):
    name = write_bert(folder := tmp_path / "model")
    (folder / "modules.json").write_text('[{"type": "models.Pooling", "path": "pool"}]')
    with pytest.raises(ValueError, match=r"has no pool/config\.json"):
        bert.settings(name)
    (folder / "pool").mkdir()
    (folder / "pool/config.json").write_text('{"pooling_mode": "c')
    with pytest.raises(ValueError, match=r"pool/config\.json of the encoder .* is damaged"):
        bert.settings(name)
    (folder / "pool/config.json").write_text('{"pooling_mode": "cls"}')
    assert bert.settings(name)["pooling"] == "cls"


@pytest.mark.parametrize("status", [404, 429, 503, None])
def test_only_a_404_means_that_a_model_has_no_such_file(status, monkeypatch):
    hub = pytest.importorskip("huggingface_hub", reason="It is part of the pretrained extra.")

    def download(*_):
        if status is None:  # As with httpx, the error of a cut transfer is no OSError.
            raise RuntimeError("peer closed connection")
        cause = OSError(f"status {status}")
        cause.response = types.SimpleNamespace(status_code=status)
        raise hub.errors.LocalEntryNotFoundError("Not in the cache.") from cause

    monkeypatch.setattr(hub, "hf_hub_download", download)
    if status == 404:
        assert pretrained.optional("some/model", "modules.json") is None
    else:
        with pytest.raises(ValueError, match=f"Could not get modules.json .*{status or 'peer'}"):
            pretrained.optional("some/model", "modules.json")


def test_each_encoder_reads_its_own_kind_of_input(tmp_path):
    text, picture = write_bert(tmp_path / "text"), write_dinov2(tmp_path / "picture")
    photos = pictures.from_array(np.zeros((2, 9, 9), np.uint8))
    cells = [embedded.PictureCell(photos, row) for row in range(2)]
    table = pd.DataFrame({"words": ["red cat", "blue dog"], "photo": cells})

    def chosen(names, inputs=table):
        options = featurisers.Options(text=("words",), encoder=",".join(names))
        plan = featurisers._plan(inputs, options, slice(None))[0]
        return plan["encoder"], plan["columns"][1]["encoder"]

    assert chosen([text]) == (text, DEFAULT_PICTURE)
    assert chosen([picture]) == (DEFAULT_TEXT, picture)
    assert chosen([picture, text]) == (text, picture)
    for name, inputs in ((picture, table[["words"]]), (text, photos), (text, np.eye(2))):
        with pytest.raises(ValueError, match="would get none here"):
            chosen([name], inputs)
    with pytest.raises(ValueError, match="both read text"):
        chosen([text, write_bert(tmp_path / "other")])
