# libkernels_npu.so, built by the Ascend compiler. This is a project of its own because CANN's
# package resets variables that the host libraries rely on, CMAKE_CXX_FLAGS_RELEASE among them.
cmake_minimum_required(VERSION 3.24)

# CANN 8.5 links the package file into the second folder too.
find_package(ASC CONFIG REQUIRED HINTS
    "${ASCEND_KERNELS_CANN}/lib64/cmake"
    "${ASCEND_KERNELS_CANN}/compiler/tikcpp/ascendc_kernel_cmake")
project(ascend_kernels_npu LANGUAGES ASC CXX)

cmake_path(SET root NORMALIZE "${PROJECT_SOURCE_DIR}/../../..")
file(GLOB sources CONFIGURE_DEPENDS "${root}/op_kernel/*/*.asc")

add_library(kernels_npu SHARED ${sources} platform.asc)
set_target_properties(kernels_npu PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY "${ASCEND_KERNELS_OUTPUT_DIR}"
    SKIP_BUILD_RPATH ON)
target_include_directories(kernels_npu PRIVATE "${root}" "${root}/csrc/npu/include")
# Before 9.1 the package passes neither an architecture, a standard nor an optimisation level.
target_compile_options(kernels_npu PRIVATE --npu-arch=dav-${ASCEND_KERNELS_ARCH} -std=c++17 -O3)
# A direct jump has a 16-bit offset, which the sampler's code comes close to when it is all inlined
# (tools/code_size.py). This lets the compiler jump further. SHELL keeps the two words together.
target_compile_options(kernels_npu PRIVATE "SHELL:-mllvm -cce-aicore-jump-expand=true")
# Device printing costs an allocation in every launch on some chips.
target_compile_definitions(kernels_npu PRIVATE ASCENDC_DUMP=0)
# For the platform query. The compiler adds the runtime itself.
target_link_directories(kernels_npu PRIVATE "${ASCEND_KERNELS_CANN}/lib64")
target_link_libraries(kernels_npu PRIVATE tiling_api register platform m dl)
