PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint bench fuzz fixtures

demo: $(VENV)/.report
	$(BIN)/acdc-score fixtures/good fixtures/poor fixtures/reference --report

test: $(VENV)/.test
	$(BIN)/pytest -n auto

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: export ACDC_SCORE_DATA ?= ../shared/data
bench: $(VENV)/.bench
	$(BIN)/python benchmarks/run.py $(PARTS)

fuzz: $(VENV)/.test
	ACDC_SCORE_FUZZ_EXAMPLES=$(or $(EXAMPLES),50000) $(BIN)/pytest -n auto tests/test_fuzz.py

fixtures: $(VENV)/.test
	$(BIN)/python fixtures/make_fixtures.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# One stamp per extra of pyproject.toml.
$(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[$*]"
	@touch $@
