# `make sim` and `make test` do all their own set-up.
PYTHON ?= python3
SRC ?= examples/fir.c
OUT ?= build/sim
BLOCK ?= $(if $(GEOMETRY),fabric,profiler)
DEVICE ?= ecp5
BIN := .venv/bin
LOWEST := build/lowest

# Installs Debian packages that are needed before `systemorph setup` can run.
apt_install = { \
	command -v apt-get >/dev/null || { echo "systemorph needs what Debian calls $(1)" >&2; exit 2; }; \
	echo "Installing the Debian packages $(1)"; \
	sudo=$$([ "$$(id -u)" = 0 ] || echo sudo); \
	$$sudo apt-get update -qq; \
	$$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq $(1) >/dev/null; }

.PHONY: sim waves fpga bench-selector setup setup-dev compilers test test-long test-lowest lint clean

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
	$(MAKE) test-lowest

test-lowest: setup-dev $(LOWEST)/installed
	$(LOWEST)/bin/pytest -n 2 -q $(ARGS)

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
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || $(call apt_install,python3-venv)
	@echo "Creating .venv"
	@$(PYTHON) -m venv .venv

# cocotb has Linux wheels only for x86. Elsewhere pip compiles it.
compilers:
	@[ "$$(uname -m)" = x86_64 ] || { \
		missing=$$(command -v g++ >/dev/null || echo g++; \
			include=$$($(PYTHON) -c 'import sysconfig; print(sysconfig.get_path("include"))'); \
			[ -f "$$include/Python.h" ] || echo $$(basename "$$include")-dev); \
		missing=$$(echo $$missing); \
		[ -z "$$missing" ] || $(call apt_install,$$missing); }

.venv/installed: pyproject.toml constraints.txt | compilers $(BIN)/pip
	@echo "Installing systemorph and its Python packages into .venv"
	@$(BIN)/pip install -q -c constraints.txt -e .
	@$(BIN)/python -m compileall -q api cli rtl sim sw # as pip does for a wheel: `cc` must start quickly
	@touch $@

.venv/installed-dev: .venv/installed
	@echo "Installing the test and lint packages into .venv"
	@$(BIN)/pip install -q -c constraints.txt -e '.[dev,fpga]'
	@touch $@

.venv/installed-fpga: .venv/installed
	@echo "Installing Yosys and nextpnr into .venv"
	@$(BIN)/pip install -q -c constraints.txt -e '.[fpga]'
	@touch $@

$(LOWEST)/installed: pyproject.toml tests/lowest_versions.py | compilers
	@echo "Installing the lowest versions that pyproject.toml allows into $(LOWEST)"
	@$(PYTHON) -m venv --clear $(LOWEST)
	@$(PYTHON) tests/lowest_versions.py >$(LOWEST)/constraints.txt
	@$(LOWEST)/bin/pip install -q -c $(LOWEST)/constraints.txt -e '.[dev,fpga]'
	@touch $@
