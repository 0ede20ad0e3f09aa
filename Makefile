PYTHON ?= python3
BIN = .venv/bin
LOWEST ?= .venv/lowest

.PHONY: demo quick test lint wheel-check newest lowest

demo: .venv/.installed
	$(BIN)/metaopt demo

quick: .venv/.installed-test
	$(BIN)/pytest -n auto --dist worksteal -m "not slow"

# Tests that need spaCy, PyTorch or other programs are skipped without them, and listed at the end.
test: .venv/.installed-test
	$(BIN)/pytest -n auto --dist worksteal

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.PHONY: docs
# The manual as a website in site/. A broken link fails the build.
docs: .venv/.installed-docs
	$(BIN)/python docs/generate.py
	$(BIN)/mkdocs build

wheel-check: .venv/.installed-test
	.ci/check-wheel

newest: .venv/.installed-test
	.ci/check-newest $(TESTS)

# The tests, the demo among them, on the oldest versions that pyproject.toml allows.
# Choose some with TESTS="tests/tracking -k outbox".
lowest: .venv/.installed-test
	$(BIN)/uv venv --clear --python .venv $(LOWEST)
	$(BIN)/uv pip install --python $(LOWEST) --resolution lowest-direct --compile-bytecode \
		--editable . --requirements pyproject.toml --extra text --extra cluster --extra testing
	$(BIN)/uv pip install --python $(LOWEST) lightgbm playwright udapi
	-.ci/install-pipelines $(LOWEST)
	NUMBA_CACHE_DIR=$(abspath $(LOWEST))/numba $(LOWEST)/bin/pytest $(TESTS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --editable .
	$(BIN)/python -m compileall -q metaopt strategies
	touch $@

.venv/.installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --editable '.[$*]'
	$(BIN)/python -m compileall -q metaopt strategies
	touch $@ .venv/.installed $(if $(filter dev,$*),.venv/.installed-test .venv/.installed-docs)
