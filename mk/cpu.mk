# Checks of the native code that need a build or a machine of their own. See docs/performance-cpu.md.
.PHONY: bench-cpu test-large test-arm sanitize

CMAKE := PATH="$(dir $(PYTHON)):$$PATH" cmake

# Starts a second copy of the package in the folder $(1).
define copy_python_files
	mkdir -p $(1)
	find $(1) -name '*.py' -delete
	cd python/ascend_kernels && find . -name '*.py' -exec cp --parents -t $(1) {} +
endef

bench-cpu: setup-dev
	$(PYTHON) -m benchmarks.cpu --write-docs

test-large: setup-dev
	$(PYTHON) -m pytest --quiet tests/cpu/large.py

# Needs Debian's g++-aarch64-linux-gnu and qemu-user, or their like.
ARM ?= aarch64-linux-gnu
ARM_BUILD ?= build/arm
FOR_ARM := -DCMAKE_BUILD_TYPE=Release -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
    -DCMAKE_CXX_COMPILER=$(ARM)-g++
QEMU := qemu-aarch64 -cpu cortex-a72 -L /usr/$(ARM)
# A compiler that gave up on our vectors would leave no NEON. A row's statistics are rightly scalar.
MOSTLY_NEON := /\tf(add|sub|mul|div|ml[as]|n?madd|n?msub)\t/ { if (/\tv[0-9]/) neon++; else scalar++ } \
    END { print name, neon + 0, "NEON and", scalar + 0, "scalar"; exit !(neon > 3 * scalar) }
test-arm: setup-dev
	$(CMAKE) -S tests/cpu/emulated -B $(ARM_BUILD) -G Ninja --log-level=WARNING $(CMAKE_ARGS) \
	    $(FOR_ARM) -DCMAKE_EXE_LINKER_FLAGS=-pthread
	$(CMAKE) --build $(ARM_BUILD)
	for file in $$(find $(ARM_BUILD) -path '*/simd/*.o'); do \
	    $(ARM)-objdump --disassemble $$file | awk -v name=$${file##*/} '$(MOSTLY_NEON)' || exit; done
	ASCEND_KERNELS_CPU_EMULATOR='$(QEMU) $(ARM_BUILD)/runner' \
	    $(PYTEST) --quiet tests/cpu/test_arithmetic.py tests/cpu/test_layouts.py

# A second copy of the package, with every library built under AddressSanitizer and UBSan.
SANITIZED ?= build/sanitize
SANITIZED_PACKAGE := $(abspath $(SANITIZED))/python/ascend_kernels
# Long functions call their checks, since inlining those takes more time than the tests do.
SANITIZER_FLAGS := -Og -g1 -fsanitize=address,undefined -fno-sanitize-recover=all \
    -D_GLIBCXX_ASSERTIONS --param=asan-instrumentation-with-call-threshold=50
# Python is built without the sanitizers, so their runtime is preloaded, and with it the C++
# runtime, whose exceptions it has to intercept. Python's leaks at exit are not ours to report.
SANITIZER_ENVIRONMENT := PYTHONPATH=$(dir $(SANITIZED_PACKAGE)) ASAN_OPTIONS=detect_leaks=0 \
    UBSAN_OPTIONS=print_stacktrace=1 \
    LD_PRELOAD="$$(g++ -print-file-name=libasan.so) $$(g++ -print-file-name=libstdc++.so)"
# Only large inputs reach a core's second buffer. These are the ones quick enough for CI.
SANITIZED_LARGE ?= sim910B and not (sample or multinomial or exponential)
# No time is read here, so the kernels are left unoptimised, which compiles much sooner.
sanitize: setup-dev
	$(call copy_python_files,$(SANITIZED_PACKAGE))
	$(CMAKE) -S . -B $(SANITIZED) -G Ninja --log-level=WARNING -DCMAKE_CXX_COMPILER=g++ \
	    -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG='$(SANITIZER_FLAGS)' \
	    -DSIMULATED_OPTIMISATION=-O0 -DCMAKE_PROJECT_INCLUDE=$(abspath mk/sanitize.cmake) \
	    -DASCEND_KERNELS_OUTPUT_DIR=$(SANITIZED_PACKAGE) -DPython_EXECUTABLE=$(PYTHON) \
	    -Dpybind11_DIR="$$($(PYTHON) -m pybind11 --cmakedir)"
	$(CMAKE) --build $(SANITIZED) --target _native _simulator kernels_2201 kernels_3510
	$(SANITIZER_ENVIRONMENT) $(PYTEST) --quiet --capture=sys \
	    tests/cpu/sanitized.py tests/cpu/test_layouts.py tests/ops/test_properties.py \
	    tests/ops/test_contract.py::test_several_tiles_on_every_core \
	    -k 'not torch and not sim310P and (not several_tiles or $(SANITIZED_LARGE))'
