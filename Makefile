PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# With this, each process that a test starts would compile the whole package again.
unexport PYTHONDONTWRITEBYTECODE

# A process per core, so BLAS's own threads would only wait for each other.
test test-lowest: export OPENBLAS_NUM_THREADS = 1
# Neighbouring tests share costly fixtures, and this keeps them in one process.
PYTEST := pytest -n auto --dist worksteal

LOWEST_PYTHON ?= python3.10
LOWEST := $(VENV)-lowest
END_TO_END := tests/test_any_system.py tests/cli tests/datasets tests/hosting tests/jobs tests/library tests/store/test_results.py tests/test_docs.py
INSTALLED_FROM := pyproject.toml setup.py $(wildcard acdc_score/compiled/*.[ch]) acdc_score/compiled/recipe.py

.PHONY: demo docs test test-lowest test-sanitized test-wheels wheels lint bench fuzz fixtures

demo: $(VENV)/.report
	$(BIN)/acdc-score fixtures/poor fixtures/reference
	$(BIN)/acdc-score fixtures/poor fixtures/reference --report > /dev/null

docs: $(VENV)/.docs
	$(BIN)/python tools/write_reference.py
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --doctree-dir build/doctrees docs build/site
	@echo "The manual is at build/site/index.html"

test: $(VENV)/.test
	$(BIN)/$(PYTEST)

test-lowest: $(LOWEST)/.test
	$(LOWEST)/bin/$(PYTEST) $(END_TO_END)

test-sanitized: $(VENV)/.test
	$(BIN)/python tools/run_sanitized.py tests/geometry tests/measuring/test_anatomy.py

wheels: $(VENV)/.wheels
	$(BIN)/python tools/build_wheels.py

test-wheels: wheels $(VENV)/.test
	$(BIN)/pytest tests/check_dist.py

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

# Each dependency is pinned to the lowest version that pyproject.toml allows.
$(LOWEST)/.test: $(INSTALLED_FROM)
	$(LOWEST_PYTHON) -m venv $(LOWEST)
	sed -n '/^dependencies/,/^all =/p' pyproject.toml | grep -oE '[A-Za-z0-9-]+>=[0-9.]+' | sed 's/>=/==/' > $(LOWEST)/pins.txt
	$(LOWEST)/bin/python -m pip install --quiet --disable-pip-version-check --constraint $(LOWEST)/pins.txt \
		--editable ".[all]" highdicom hypothesis MedPy==0.5.2 psutil pytest pytest-xdist pyyaml
	@touch $@

# One stamp per extra of pyproject.toml.
$(VENV)/.%: $(INSTALLED_FROM) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[$*]"
	@touch $@
