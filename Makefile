# Each target makes the virtual environment that it needs, in .venv.
PYTHON ?= python3
VENV := .venv/bin/python
# pip leaves compiling to the first import, which should then keep it.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint docs

run: .venv/installed
	$(VENV) -m trev_jax.main --config configs/digits.py

test: .venv/installed-dev
	$(VENV) -m pytest -n auto --maxprocesses 4 --dist loadfile

lint: .venv/installed-dev
	$(VENV) -m ruff check .
	$(VENV) -m ruff format --check .
	$(VENV) -m mypy

docs: .venv/installed-dev
	$(VENV) -m mkdocs build --config-file docs/site/mkdocs.yml

.venv/installed: pyproject.toml requirements.txt | $(VENV)
	$(VENV) -m pip install --quiet --no-compile --editable .
	touch $@

.venv/installed-dev: pyproject.toml requirements.txt | $(VENV)
	$(VENV) -m pip install --quiet --no-compile --editable ".[dev]"
	touch $@ .venv/installed

$(VENV):
	"$(PYTHON)" -m venv .venv
