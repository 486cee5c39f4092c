PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt

.PHONY: demo test lint benchmarks

demo: .venv/.product
	$(BIN)/smartair demo

test: .venv/.test
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/.lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: .venv/.test .venv/.peers
	$(BIN)/python -m benchmarks

.venv/.product: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) "pip>=25.1"
	$(INSTALL) --editable .
	touch $@

.venv/.test .venv/.lint .venv/.peers: .venv/.%: .venv/.product
	$(INSTALL) --group $*
	touch $@
