find_package(Threads REQUIRED)

add_library(cpu_operators STATIC axes.cpp elementwise.cpp exponential.cpp instruction_set.cpp
            loop.cpp parallel.cpp rotary.cpp strided_copy.cpp tile.cpp)
target_link_libraries(cpu_operators PUBLIC Threads::Threads ${CMAKE_DL_LIBS})

# Builds the kernels as the table k<name>Kernels, with the compiler options that follow.
function(add_instruction_set name)
  add_library(cpu_simd_${name} OBJECT simd/kernels.cpp)
  target_compile_definitions(cpu_simd_${name} PRIVATE ASCEND_CPU_KERNELS=k${name}Kernels)
  # On x86, GCC interleaves independent vectors only when told to schedule early.
  target_compile_options(cpu_simd_${name} PRIVATE ${ARGN} -ffp-contract=off -fno-fast-math
                         "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns;-fsched-pressure>")
  target_sources(cpu_operators PRIVATE $<TARGET_OBJECTS:cpu_simd_${name}>)
endfunction()

add_instruction_set(Baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  add_instruction_set(Avx2 -mavx2 -mfma -mf16c)
  add_instruction_set(Avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mf16c)
endif()

# A cross-compiled test takes the operators alone.
if(COMMAND pybind11_add_module)
  pybind11_add_module(_cpu NO_EXTRAS module.cpp)
  target_link_libraries(_cpu PRIVATE cpu_operators)
endif()
