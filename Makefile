PYTHON ?= python3
BIN := .venv/bin
ARGS ?= -m sampler=random,iterative
COG := $(BIN)/cog -P -I docs -p 'import references' --verbosity=1
REFERENCES := docs/commands.md docs/settings.md docs/spec.md docs/python.md

.PHONY: run test test-sweeps test-frameworks lint docs references benchmark install

run: install
	$(BIN)/python scripts/run.py $(ARGS)

test: install
	$(BIN)/python -m pytest -n 3 --dist loadfile -m 'not sweeps and not frameworks'

test-sweeps: install
	$(BIN)/python -m pytest -n 3 --dist loadfile -m sweeps

test-frameworks: install
	$(BIN)/python -m pytest -m frameworks tests/frameworks

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/docs-installed
	$(COG) --check --diff --check-fail-msg='Run `make references`.' $(REFERENCES)
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs . build/site
	cp build/site/README.html build/site/index.html

references: .venv/docs-installed
	$(COG) -r $(REFERENCES)

benchmark: install
	$(BIN)/python scripts/benchmark.py

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; (3, 10) <= sys.version_info[:2] <= (3, 13) or sys.exit("autoresearch-bench needs Python 3.10 to 3.13, and $(PYTHON) is %d.%d. Name another, as in: make run PYTHON=python3.12" % sys.version_info[:2])'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

.venv/docs-installed: .venv/installed
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[docs]'
	touch $@
