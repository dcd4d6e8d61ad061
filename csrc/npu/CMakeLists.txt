# _npu, the only library that links torch and torch_npu. setup.py supplies the variables.
set(torch "${ASCEND_KERNELS_TORCH_DIR}")
set(torch_npu "${ASCEND_KERNELS_TORCH_NPU_DIR}")

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
pybind11_add_module(_npu NO_EXTRAS ${sources})
# torch's headers want C++20 from 2.10; older ones, and older compilers, make do with C++17.
if(ASCEND_KERNELS_TORCH_VERSION VERSION_GREATER_EQUAL 2.10)
  set_target_properties(_npu PROPERTIES CXX_STANDARD 20 CXX_STANDARD_REQUIRED OFF
                                        CXX_SCAN_FOR_MODULES OFF)
endif()
target_compile_definitions(_npu PRIVATE
    _GLIBCXX_USE_CXX11_ABI=${ASCEND_KERNELS_TORCH_CXX11_ABI}
    ASCEND_KERNELS_ARCH=${ASCEND_KERNELS_ARCH}
    ASCEND_KERNELS_CHIP="${ASCEND_KERNELS_CHIP}"
    ASCEND_KERNELS_TORCH_VERSION="${ASCEND_KERNELS_TORCH_VERSION}"
    ASCEND_KERNELS_TORCH_NPU_VERSION="${ASCEND_KERNELS_TORCH_NPU_VERSION}")
target_include_directories(_npu SYSTEM PRIVATE
    "${torch}/include" "${torch}/include/torch/csrc/api/include"
    "${torch_npu}/include" "${torch_npu}/include/third_party/acl/inc")
# No run path leads to these: importing torch_npu has loaded them all.
target_link_directories(_npu PRIVATE "${torch}/lib" "${torch_npu}/lib" "${ASCEND_KERNELS_CANN}/lib64")
target_link_libraries(_npu PRIVATE
    c10 torch_cpu torch_python torch_npu ascendcl runtime ${CMAKE_DL_LIBS})
