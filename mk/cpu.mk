# Checks of the native code that need a build or a machine of their own. See docs/performance-cpu.md.
.PHONY: bench-cpu test-large test-arm sanitize

CMAKE := PATH="$(dir $(PYTHON)):$$PATH" cmake

bench-cpu: setup-dev
	$(PYTHON) -m benchmarks.cpu --write-docs

test-large: setup-dev
	$(PYTHON) -m pytest --quiet tests/cpu/large.py

# Needs Debian's g++-aarch64-linux-gnu and qemu-user, or their like.
ARM ?= aarch64-linux-gnu
ARM_BUILD ?= build/arm
test-arm: setup-dev
	$(CMAKE) -S tests/cpu/emulated -B $(ARM_BUILD) -G Ninja --log-level=WARNING $(CMAKE_ARGS) \
	    -DCMAKE_BUILD_TYPE=Release -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
	    -DCMAKE_CXX_COMPILER=$(ARM)-g++ -DCMAKE_EXE_LINKER_FLAGS=-pthread
	$(CMAKE) --build $(ARM_BUILD)
	$(ARM)-objdump --disassemble $$(find $(ARM_BUILD) -name kernels.cpp.o) | awk ' \
	    /\tf(add|sub|mul|div|ml[as]|n?madd|n?msub)\t/ { if (/\tv[0-9]+\.4s/) neon++; else scalar++ } \
	    END { print neon + 0, "NEON and", scalar + 0, "scalar arithmetic instructions"; \
	          exit !(neon > 100 * scalar) }'
	ASCEND_KERNELS_CPU_EMULATOR='qemu-aarch64 -cpu cortex-a72 -L /usr/$(ARM) $(ARM_BUILD)/runner' \
	    $(PYTEST) --quiet tests/cpu/test_arithmetic.py tests/cpu/test_layouts.py

# A second copy of the package, with every library built under AddressSanitizer and UBSan.
SANITIZED ?= build/sanitize
SANITIZED_PACKAGE := $(abspath $(SANITIZED))/python/ascend_kernels
SANITIZER_FLAGS := -Og -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS
# Python is built without the sanitizers, so their runtime is preloaded, and with it the C++
# runtime, whose exceptions it has to intercept. Python's leaks at exit are not ours to report.
SANITIZER_ENVIRONMENT := PYTHONPATH=$(dir $(SANITIZED_PACKAGE)) ASAN_OPTIONS=detect_leaks=0 \
    UBSAN_OPTIONS=print_stacktrace=1 \
    LD_PRELOAD="$$(g++ -print-file-name=libasan.so) $$(g++ -print-file-name=libstdc++.so)"
sanitize: setup-dev
	mkdir -p $(SANITIZED_PACKAGE)
	find $(SANITIZED_PACKAGE) -name '*.py' -delete
	cd python/ascend_kernels && find . -name '*.py' -exec cp --parents -t $(SANITIZED_PACKAGE) {} +
	$(CMAKE) -S . -B $(SANITIZED) -G Ninja --log-level=WARNING -DCMAKE_CXX_COMPILER=g++ \
	    -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG='$(SANITIZER_FLAGS)' \
	    -DASCEND_KERNELS_OUTPUT_DIR=$(SANITIZED_PACKAGE) -DPython_EXECUTABLE=$(PYTHON) \
	    -Dpybind11_DIR="$$($(PYTHON) -m pybind11 --cmakedir)"
	$(CMAKE) --build $(SANITIZED)
	$(SANITIZER_ENVIRONMENT) $(PYTEST) --quiet --capture=sys \
	    tests/cpu/sanitized.py tests/cpu/test_layouts.py tests/ops/test_properties.py -k 'not torch'
