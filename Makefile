# PYTHON names the interpreter for the environment, and VENV where it goes.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: demo test lint verify bench

demo: $(VENV)/has-all
	$(BIN)/blicket demo --out demo

# A third worker keeps two cores busy while browser tests wait.
# Where Python writes no bytecode, each command that a test starts would compile the source anew.
test: $(VENV)/has-test
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest -n 3 --dist loadfile $(ARGS)

lint: $(VENV)/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

verify: $(VENV)/has-test
	bash .ci/r
	bash .ci/other-browsers $(BIN)
	$(BIN)/pytest -m verify $(ARGS)

bench: $(VENV)/has-bench
	$(BIN)/python -m compileall -q src
	$(if $(ARGS),,$(BIN)/python benchmarks/loading.py)
	$(if $(ARGS),,$(BIN)/python -m benchmarks.features)
	$(if $(ARGS),,$(BIN)/python -m benchmarks.models)
	$(BIN)/python -m benchmarks $(ARGS)

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-%: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
