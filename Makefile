# Every target sets up what it needs in .venv. docs/install.md describes them.
.DEFAULT_GOAL := demo
.PHONY: setup setup-dev demo test lint check-headers test-torch-npu test-packaging test-old-torch

BASE_PYTHON ?= python3
VENV ?= .venv
PYTHON := $(abspath $(VENV))/bin/python
# Python compiles what it imports, which is a small part of torch.
PIP_INSTALL := $(PYTHON) -m pip install --quiet --no-compile
PYTEST := OMP_NUM_THREADS=1 $(PYTHON) -m pytest
PYTEST_FLAGS ?= --quiet --numprocesses auto --maxprocesses 4 --dist loadfile
TORCH ?= torch==2.13.0

# torch and torch_npu must match CANN, so beside CANN they are borrowed from $(BASE_PYTHON).
$(VENV)/created:
	$(BASE_PYTHON) -m venv $(VENV)
	$(PIP_INSTALL) 'pip>=25.1'
ifdef ASCEND_HOME_PATH
	$(BASE_PYTHON) -c 'import site; print(*site.getsitepackages(), site.getusersitepackages(), sep="\n")' \
	    > "$$($(PYTHON) -c 'import site; print(site.getsitepackages()[0])')/borrowed.pth"
else
	$(PIP_INSTALL) '$(TORCH)'
endif
	touch $@

$(VENV)/installed: $(VENV)/created pyproject.toml
	$(PIP_INSTALL) --group build
	@echo "Compiling the kernels. This takes a few minutes the first time."
	$(PIP_INSTALL) --no-build-isolation --editable .
	touch $@

$(VENV)/installed-dev: $(VENV)/created pyproject.toml | $(VENV)/installed
	$(PIP_INSTALL) --group dev
	touch $@

# Recompiles whatever has changed.
setup: $(VENV)/installed
	PATH="$(dir $(PYTHON)):$$PATH" $(PYTHON) setup.py --quiet build_ext --inplace

setup-dev: setup $(VENV)/installed-dev

demo: setup
	$(PYTHON) -m ascend_kernels demo

test: setup-dev
	$(PYTEST) $(PYTEST_FLAGS)

CXX_FOLDERS := benchmarks csrc examples op_host op_kernel tests
lint: $(VENV)/installed-dev
	$(PYTHON) -m ruff check
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m mypy
	find $(CXX_FOLDERS) \( -name '*.h' -o -name '*.cpp' -o -name '*.asc' \) -print0 \
	    | xargs -0 $(VENV)/bin/clang-format --dry-run --Werror

CANN ?= $(ASCEND_HOME_PATH)
check-headers:
	$(BASE_PYTHON) tools/check_headers.py '$(CANN)' $(if $(CHIPS),--chips $(CHIPS))

include $(wildcard mk/*.mk)
