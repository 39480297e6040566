PYTHON ?= python3
# Each worker starts servers of its own, and spends much of its time waiting on them.
WORKERS ?= 4
BIN := .venv/bin

.DEFAULT_GOAL := help
.PHONY: help demo test lint chaos bench kafka schemas

help: ## List these targets
	@awk -F ':.*## ' '/^[.a-z-]+:.*## / {printf "  make %-9s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

demo: .venv/.has-testing ## Watch Jobs fail, back off and finish on a throwaway control plane
	$(BIN)/podledger demo

test: .venv ## Run the tests, some on a real API server and Kafka (ARGS go to pytest)
	$(BIN)/pytest --numprocesses $(WORKERS) --dist loadfile --no-loadscope-reorder $(ARGS)

lint: .venv ## Check style, formatting, types and the rules on imports
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

chaos: .venv ## Inject 200 faults into real servers, and judge the audit log (ARGS: --faults, --seed)
	$(BIN)/python -m tests.chaos $(ARGS)

bench: .venv ## Print every figure beside its peer; leave the machine quiet (ARGS name a subset)
	$(BIN)/python -m tests.benchmarks $(ARGS)

kafka: .venv/.has-testing ## Run a throwaway Kafka broker on 127.0.0.1:9092 until Ctrl-C
	$(BIN)/python -m podledger.testing.broker $(ARGS)

schemas: .venv/.has-testing ## Regenerate schemas/ and docs/settings.md from the models
	$(BIN)/python -m podledger.schemas schemas docs/settings.md

.venv: .venv/.has-dev ## Install podledger and the development tools into .venv

# A stamp for each extra, written last, so that an interrupted install is tried again.
.venv/.has-testing: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[testing]'
	@touch $@

.venv/.has-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@ .venv/.has-testing

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
	  echo "podledger needs Python 3.11 or later; $(PYTHON) is $$($(PYTHON) -V 2>/dev/null || echo missing)." \
	    "Name another: make PYTHON=python3.12 $(MAKECMDGOALS)" >&2; exit 1; }
	$(PYTHON) -m venv .venv
