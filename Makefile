# Each target makes the virtual environment that it needs. PYTHON must be 3.11 or later.
PYTHON ?= python3

DEMO := .venv-demo
DEV := .venv-dev
LOWEST := .venv-lowest
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1
BENCHMARKS ?= files instruments ranking presets calibration default_gate bad_rows conformity preprocessing diagnosis extrapolation guarantees promises explainers speed scoring command_line everything service exoplanets observing rejections uncertainty posteriors posterior_networks upkeep
TESTS ?= tests/core tests/plugins
PYTEST := $(ONE_THREAD) MPLBACKEND=Agg $(DEV)/bin/pytest --numprocesses 2 --dist loadfile
MEMBERS := core/pyproject.toml $(wildcard plugins/*/pyproject.toml)
METADATA := pyproject.toml hatch_build.py $(MEMBERS)

# Little of what is installed is ever imported, so compile it on first use, and keep the result.
INSTALL := -m pip install --quiet --disable-pip-version-check --no-compile
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo docs check test lowest lint benchmarks clean
.NOTPARALLEL:

demo: $(DEMO)/installed
	$(DEMO)/bin/spectracage demo --out demo

docs: $(DEV)/installed
	$(DEV)/bin/python -m mkdocs build

check: lint
	$(PYTEST) -m "not slow"

test: lint
	$(PYTEST)

lowest: $(LOWEST)/installed
	$(ONE_THREAD) MPLBACKEND=Agg $(LOWEST)/bin/pytest $(TESTS)

lint: $(DEV)/installed
	$(DEV)/bin/ruff check
	$(DEV)/bin/ruff format --check
	PYTHONPATH=tests/packaging $(DEV)/bin/lint-imports --no-logo
	$(DEV)/bin/mypy

benchmarks: $(DEV)/installed
	set -e; for name in $(BENCHMARKS); do $(DEV)/bin/python tests/benchmarks/$$name.py; done

clean:
	rm -rf $(DEMO) $(DEV) $(LOWEST)

$(DEMO)/installed: $(METADATA)
	$(PYTHON) -m venv $(DEMO)
	$(DEMO)/bin/python $(INSTALL) --editable .
	touch $@

# Without Node.js, the test of the manual's client is skipped.
$(DEV)/installed: $(METADATA) requirements-dev.txt
	$(PYTHON) -m venv $(DEV)
	$(DEV)/bin/python $(INSTALL) --requirement requirements-dev.txt
	-npm install --silent --ignore-scripts --no-save --prefix $(DEV) onnxruntime-node@1.31
	touch $@

# The oldest series of each library that the members allow. torch stays at its pin.
$(LOWEST)/installed: $(METADATA) requirements-dev.txt
	$(PYTHON) -m venv $(LOWEST)
	grep -ohE '"[a-z0-9-]+>=[0-9.]+"' $(MEMBERS) | sort -u | sed -E '/torch/d; s/"(.*)>=(.*)"/\1==\2.*/' > $(LOWEST)/floors.txt
	grep -vE '^(import-linter|mypy|ruff|.*-stubs)==' requirements-dev.txt > $(LOWEST)/tools.txt
	$(LOWEST)/bin/python $(INSTALL) --requirement $(LOWEST)/tools.txt --constraint $(LOWEST)/floors.txt
	touch $@
