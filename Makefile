PYTHON ?= python3
MODEL ?= gan-int-cls
DATA ?= emoji

BIN := .venv/bin
INSTALLED := .venv/.installed
FIT = $(BIN)/edge-train fit --model "$(MODEL)" --data "$(DATA)" $(if $(OUT),--out "$(OUT)") $(if $(MINUTES),--minutes "$(MINUTES)")

DEMO_MINUTES := 7
DEMO_PROMPTS := "red heart" "automobile" "grinning face" "rocket" "dog face" "pizza" "evergreen tree" "soccer ball" \
	"ghost" "bus" "red apple" "thumbs up" "sun" "house" "penguin" "rainbow"

.PHONY: help setup demo train train-cp test lint bench constraints

help:  ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "make %-12s %s\n", $$1, $$2}' Makefile

setup: $(INSTALLED)  ## Install everything into .venv

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "The pinned libraries need Python 3.11 or later. Name one: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: setup  ## Train on emoji, export to int8, benchmark, and draw demo.png
	$(BIN)/edge-train fit --cp --data emoji --minutes $(DEMO_MINUTES) --out runs/demo
	$(BIN)/edge-export runs/demo --target onnx --out bundles/demo
	$(BIN)/edge-bench latency bundles/demo
	$(BIN)/edge-run generate bundles/demo $(DEMO_PROMPTS) --out demo.png

train: setup  ## Train the dense model: [MODEL=] [DATA=] [OUT=] [MINUTES=]
	$(FIT)

train-cp: setup  ## Train the CP model: [MODEL=] [DATA=] [OUT=] [MINUTES=]
	$(FIT) --cp

test: lint  ## Lint, check types and imports, and run the tests
	$(BIN)/pytest

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: setup  ## Time dense and CP exports side by side
	$(BIN)/python benchmarks/exports.py

constraints:  ## Pin what is installed in .venv
	$(BIN)/pip list --format freeze --exclude-editable --exclude pip --exclude setuptools > constraints.txt
