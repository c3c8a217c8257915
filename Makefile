# Each target makes the virtual environment that it needs. PYTHON must be 3.11 or later.
PYTHON ?= python3

DEMO := .venv-demo
DEV := .venv-dev
# Python compiles what is imported, which is a small part of what is installed.
INSTALL := -m pip install --quiet --disable-pip-version-check --no-compile
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1
BENCHMARKS ?= ranking guarantees explainers speed exoplanets

.PHONY: demo test lint benchmarks clean
.NOTPARALLEL:

demo: $(DEMO)/installed
	$(DEMO)/bin/spectracage demo --out demo

test: lint
	$(ONE_THREAD) MPLBACKEND=Agg $(DEV)/bin/pytest --numprocesses 2 --dist loadfile

lint: $(DEV)/installed
	$(DEV)/bin/ruff check
	$(DEV)/bin/ruff format --check
	PYTHONPATH=tests/packaging $(DEV)/bin/lint-imports
	$(DEV)/bin/mypy

benchmarks: $(DEV)/installed
	set -e; for name in $(BENCHMARKS); do $(DEV)/bin/python tests/benchmarks/$$name.py; done

clean:
	rm -rf $(DEMO) $(DEV)

$(DEMO)/installed: pyproject.toml
	$(PYTHON) -m venv $(DEMO)
	$(DEMO)/bin/python $(INSTALL) --editable .
	touch $@

$(DEV)/installed: pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv $(DEV)
	$(DEV)/bin/python $(INSTALL) --requirement requirements-dev.txt
	touch $@
