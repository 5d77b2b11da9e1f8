# Each target sets up .venv by itself. Needed: Python 3.11 or later, make and git.
PYTHON ?= python3
BIN := .venv/bin
.PHONY: run test lint bench

run: .venv/.run
	$(BIN)/ferryman run

test: .venv/.test
	$(BIN)/pytest -q -n 4

lint: .venv/.test .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright --pythonpath $(BIN)/python

bench: .venv/.test .venv/.bench
	$(BIN)/python -m benchmarks $(ONLY)

.venv/.run: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints.txt -e .
	touch $@

.venv/.%: .venv/.run
	$(BIN)/pip install -q -c constraints.txt -e '.[$*]'
	touch $@
