# Each target makes the virtual environment that it needs. PYTHON must be 3.11 or later.
PYTHON ?= python3

DEMO := .venv-demo
DEV := .venv-dev
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1
BENCHMARKS ?= files instruments ranking preprocessing guarantees explainers speed exoplanets observing rejections

# Little of what is installed is ever imported, so compile it on first use, and keep the result.
INSTALL := -m pip install --quiet --disable-pip-version-check --no-compile
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint benchmarks clean
.NOTPARALLEL:

demo: $(DEMO)/installed
	$(DEMO)/bin/spectracage demo --out demo

test: lint
	$(ONE_THREAD) MPLBACKEND=Agg $(DEV)/bin/pytest --numprocesses 2 --dist loadfile

lint: $(DEV)/installed
	$(DEV)/bin/ruff check
	$(DEV)/bin/ruff format --check
	PYTHONPATH=tests/packaging $(DEV)/bin/lint-imports --no-logo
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
