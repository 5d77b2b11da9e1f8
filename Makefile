# Each target sets up .venv by itself. Needed: Python 3.11 or later, make and git.
PYTHON ?= python3
BIN := .venv/bin
.PHONY: run test test-install lint bench

run: .venv/.run
	$(BIN)/ferryman run

test: .venv/.test
	$(BIN)/pytest -q -n 4

# The committed code, installed as users would, away from the checkout.
test-install: .venv/.test
	set -e; away=$$(mktemp -d); trap 'rm -rf "$$away"' EXIT; \
	$(BIN)/pip wheel -q --no-deps -w "$$away" "git+file://$(CURDIR)"; \
	for source in "$$away"/*.whl "git+file://$(CURDIR)"; do \
		$(BIN)/python -m venv --clear --without-pip "$$away/env"; \
		$(BIN)/pip --python "$$away/env/bin/python" install -q -c constraints.txt "$$source"; \
		FERRYMAN_COMMAND="$$away/env/bin/ferryman" $(BIN)/pytest -q tests/gateway -k with_a_tool_call; \
	done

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
