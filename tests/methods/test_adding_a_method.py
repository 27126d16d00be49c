"""The objectives in docs/extending.md. `test_sweep.py` runs the page's first example."""

import re

import chex
import pytest

from tests import problems
from trev_jax import methods

PAGE = (problems.ROOT / "docs" / "extending.md").read_text("utf-8")


@pytest.fixture(autouse=True)
def examples(tmp_path, monkeypatch):
    """Saves each example under the name that the page gives it."""
    monkeypatch.chdir(tmp_path)
    for code, name in re.findall(r"```python\n(.*?)```.*?`(\w+\.py)`", PAGE, re.DOTALL):
        (tmp_path / name).write_text(code)


def test_early_learning_is_the_packaged_method():
    own, packaged = (
        methods.get(name)(problems.trainer(), problems.RECIPE) for name in ("early.py:early", "elr")
    )
    chex.assert_trees_all_close(own.model, packaged.model, atol=1e-6)


def test_relabelling_keeps_the_right_labels():
    data, clean = problems.blobs()
    result = methods.get("relabel.py:relabel")(problems.trainer(data), problems.RECIPE, share=0.75)
    kept = data.train[result.model.memory[data.train]]
    assert result.facts == {"labels_kept": 0.75 * len(data.train)}
    assert (data.labels == clean)[kept].mean() > 0.95 > (data.labels == clean).mean()
    assert (result.posterior.argmax(axis=1) == clean).mean() > 0.95
