PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench docs pictures

demo: .venv/.run
	mkdir -p demo
	$(BIN)/adaptlab curve --filter lms --plant 1,0.5 --step 0.03 --input ar:0.9 --noise 1e-3 \
		--steps 300 -o demo/curve.png

test: .venv/.dev
	$(BIN)/pytest -q -n auto --dist loadgroup

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The Cortex-M4 counts need Debian's gcc-arm-none-eabi, libnewlib-arm-none-eabi and qemu-system-arm.
bench: .venv/.bench
	$(BIN)/python -m benchmarks

docs: .venv/.docs
	$(BIN)/sphinx-build --quiet --fail-on-warning docs build/site

pictures: .venv/.run
	for script in docs/pictures/*.py; do $(BIN)/python $$script || exit; done

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.dev .venv/.bench .venv/.docs: .venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
