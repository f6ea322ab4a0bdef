# `make sim` and `make test` do all their own set-up.
PYTHON ?= python3
SRC ?= examples/fir.c
OUT ?= build/sim
BLOCK ?= $(if $(GEOMETRY),fabric,profiler)
DEVICE ?= ecp5
BIN := .venv/bin

.PHONY: sim waves fpga bench-selector setup setup-dev test test-long lint clean

sim: setup
	@$(BIN)/systemorph sim $(SRC) --out "$(OUT)" $(ARGS)

# Opens the last recording. With none, or with SRC or ARGS given, it makes one first.
waves: setup
	@$(BIN)/systemorph setup --quiet --waves
	@[ -f "$(OUT)/waves.gtkw" ] && [ "$(origin SRC)$(origin ARGS)" = fileundefined ] || \
		$(BIN)/systemorph sim $(SRC) --out "$(OUT)" --waves $(ARGS) || [ $$? = 1 ]
	gtkwave "$(OUT)/waves.fst" "$(OUT)/waves.gtkw"

fpga: .venv/installed-fpga
	@$(BIN)/systemorph fpga $(BLOCK) --device $(DEVICE) --out build/fpga/$(BLOCK)-$(DEVICE) \
		$(if $(GEOMETRY),--geometry "$(GEOMETRY)") $(ARGS)

bench-selector: setup-dev
	@$(BIN)/systemorph setup --quiet --long-tests
	@$(BIN)/python bench/selector/run.py $(ARGS)

setup: .venv/installed
	@$(BIN)/systemorph setup --quiet

setup-dev: .venv/installed-dev
	@$(BIN)/systemorph setup --quiet --tests

test: setup-dev
	$(BIN)/pytest -n 2 -q $(ARGS)

test-long: setup-dev
	@$(BIN)/systemorph setup --quiet --long-tests
	$(BIN)/pytest -n 2 -q -m long $(ARGS)

# mypy needs the packages' installed names, which the links provide.
lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	@mkdir -p build/mypy/systemorph
	@for part in api/__init__.py rtl sw sim cli; do \
		ln -sfn ../../../$$part build/mypy/systemorph/$${part#api/}; done
	$(BIN)/mypy -p systemorph
	PYTHONPATH=build/mypy $(BIN)/lint-imports --no-cache

clean:
	rm -rf build

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "systemorph needs Python 3.11 or later; name one with PYTHON=..." >&2; exit 2; }
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || { \
		command -v apt-get >/dev/null || { echo "Python's venv module is missing" >&2; exit 2; }; \
		echo "Installing the Debian package python3-venv"; \
		sudo=$$([ "$$(id -u)" = 0 ] || echo sudo); \
		$$sudo apt-get update -qq && \
		$$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq python3-venv >/dev/null; }
	@echo "Creating .venv"
	@$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing systemorph and its Python packages into .venv"
	@$(BIN)/pip install -q -c constraints.txt -e .
	@$(BIN)/python -m compileall -q api cli sw # as pip does for a wheel: `cc` must start quickly
	@touch $@

.venv/installed-dev: .venv/installed
	@echo "Installing the test and lint packages into .venv"
	@$(BIN)/pip install -q -c constraints.txt -e '.[dev,fpga]'
	@touch $@

.venv/installed-fpga: .venv/installed
	@echo "Installing Yosys and nextpnr into .venv"
	@$(BIN)/pip install -q -c constraints.txt -e '.[fpga]'
	@touch $@
