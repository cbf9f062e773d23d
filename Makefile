# Each target sets up its own environment in .venv, and needs only Python 3.11 or later.

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint addon benchmark

demo: $(VENV)/.core
	$(BIN)/poselab demo $(ARGS)

test: $(VENV)/.all
	$(BIN)/pytest $(ARGS)

# Static checkers cannot follow the package-dir mapping of pyproject.toml, so links stand in for it.
lint: $(VENV)/.all
	mkdir -p build/packages
	ln -sfn ../../batch build/packages/poselab_batch
	ln -sfn ../../blender_addon build/packages/poselab_blender
	ln -sfn ../../presets build/packages/poselab_presets
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=build/packages $(BIN)/lint-imports

addon: $(VENV)/.core
	$(BIN)/python -m tools.build_addon $(ARGS)

benchmark: $(VENV)/.all
	$(BIN)/python -m benchmarks.speed $(ARGS)

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet uv

$(VENV)/.core: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable .
	touch $@

$(VENV)/.all: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable '.[blender,cluster,test,lint]'
	touch $@ $(VENV)/.core
