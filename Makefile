PYTHON ?= python3
BIN := .venv/bin
# One BLAS thread for each test process: small matrices gain nothing from more.
SINGLE := OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1

.PHONY: demo test notebooks

demo: .venv/installed
	$(BIN)/bayescal demo

test: .venv/installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(SINGLE) $(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal

notebooks: .venv/installed-for-tests
	$(BIN)/jupyter execute --inplace notebooks/*.ipynb

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 12) else "bayescal needs Python 3.12 or newer, not %d.%d: run make PYTHON=python3.12" % sys.version_info[:2])'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	@touch $@

.venv/installed-for-tests: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e ".[test]"
	@touch $@ .venv/installed
