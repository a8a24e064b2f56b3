PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test test-unit lint lock docs install-models models encoder

install: .venv/installed

.venv/installed: pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --requirement requirements.lock
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	touch $@

demo: install
	$(BIN)/adaudit demo

test: install
	$(BIN)/pytest --numprocesses 2 --dist worksteal

test-unit: install
	$(BIN)/pytest --numprocesses 2 --dist worksteal tests/unit

# mypy and import-linter do not follow the mapping of assets/ and expectations/ into the package, so they get links.
lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf .mypy_path && mkdir -p .mypy_path/audit_pipeline
	ln -s $(addprefix ../../,$(wildcard audit_pipeline/*) assets expectations) .mypy_path/audit_pipeline/
	cd .mypy_path && ../$(BIN)/lint-imports --no-cache --no-logo ../pyproject.toml
	cd .mypy_path && ../$(BIN)/mypy --config-file ../pyproject.toml --cache-dir ../.mypy_cache --package audit_pipeline

# Needs uv. The lock holds names and versions only, so it works with any package index.
lock:
	uv pip compile pyproject.toml --extra dev --extra cluster --universal --python-version 3.11 --no-header --no-annotate \
		--quiet --output-file requirements.lock

docs: install
	$(BIN)/python scripts/write_data_dictionary.py

# PyTorch is large, so it is pinned apart and installed only on request.
install-models: install
	$(BIN)/python -m pip install --quiet --constraint requirements.lock --requirement requirements-models.lock

models: install
	$(BIN)/python scripts/train_shipped_models.py

encoder: install-models
	$(BIN)/python scripts/fine_tune_encoder.py
