# The package on the oldest torch that we support and on the newest. conda-forge has CPU builds.
.PHONY: test-old-torch test-new-torch check-old-binding

# What does not depend on torch's version is left to `make test`: the simulated chips too.
ON_ANY_TORCH := --quiet -k 'not (sim910B or sim950 or sim310P)' tests/released tests/models \
    tests/integrations/test_vmap.py
ON_OLDEST := -m 'not slow' tests/ops $(wildcard tests/integrations/test_compat*.py)
# Where we meet torch's internals, which is what a new release changes.
ON_NEWEST := -m 'not slow and not inductor' \
    $(patsubst %,tests/ops/test_%.py,autograd backend_choice checkpointed_draws clamped_swiglu compile \
        compiled_writes linear_loss_tracing private_names shortcut)
# Slow, but it tests where we reach into Inductor. That finds conda's headers by CONDA_PREFIX.
IN_INDUCTOR := tests/ops/test_exported_draws.py
CREATE := micromamba create --quiet --yes --no-pyc --channel conda-forge 'pip>=25.1'

build/torch-oldest/created:
	$(CREATE) --prefix $(abspath $(@D)) 'pytorch=2.7.1=cpu_generic*' \
	    "python=$$($(BASE_PYTHON) -c 'import sysconfig; print(sysconfig.get_python_version())')"
	touch $@

# With whichever Python it is built for, so this lane installs from the sdist.
build/torch-newest/created:
	$(CREATE) --prefix $(abspath $(@D)) 'pytorch[version=">=2.14",build="cpu*"]'
	touch $@

# $(call test_on_torch,environment,distribution,a condition on torch's version,tests)
define test_on_torch
	$(1)/bin/python -m pip uninstall --quiet --yes ascend-kernels
	$(1)/bin/python -m pip install --quiet --no-compile --no-cache-dir $(2) --group test
	$(1)/bin/python -c 'import torch; print(v := torch.__version__); assert v $(3)'
	OMP_NUM_THREADS=1 $(1)/bin/python -m pytest $(ON_ANY_TORCH) $(4)
	OMP_NUM_THREADS=1 CONDA_PREFIX=$(abspath $(1)) $(1)/bin/python -m pytest --quiet $(IN_INDUCTOR)
endef

# The oldest torch_npu for CANN 8.5. It stays outside the environment, whose `import torch` it
# would break. PyPI's torch 2.7.1 compiles the binding with its own copy of this pybind11.
OLD_BINDING := build/old-binding
$(OLD_BINDING)/packages: | build/torch-oldest/created
	build/torch-oldest/bin/python -m pip install --quiet --no-compile --no-deps --target $@ \
	    torch-npu==2.7.1.post2 pybind11==2.13.6

check-old-binding: $(OLD_BINDING)/packages | $(VENV)/installed
	PATH="$(dir $(PYTHON)):$$PATH" PYTHONPATH=tests:tools:$< \
	    build/torch-oldest/bin/python -m npu.oldest_pair $(OLD_BINDING) $(CMAKE_ARGS) \
	    -Dpybind11_DIR="$$($(PYTHON) -m pybind11 --cmakedir)" \
	    -DCMAKE_CXX_FLAGS=-I$(abspath $<)/pybind11/include

test-old-torch: dist build/torch-oldest/created check-old-binding
	$(call test_on_torch,build/torch-oldest,build/dist/*.whl,== "2.7.1",$(ON_OLDEST))

test-new-torch: dist build/torch-newest/created
	$(call test_on_torch,build/torch-newest,build/dist/*.tar.gz,>= "2.14",$(ON_NEWEST))
