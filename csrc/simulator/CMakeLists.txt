# The timing model walks the stack to learn where in a kernel it is (timing/visited_code.h).
set(keep_frames -fno-omit-frame-pointer -fno-optimize-sibling-calls)
add_subdirectory(timing)

# Kernels reinterpret memory freely, and results must not depend on whether the host has FMA.
set(simulated_code_options -fno-strict-aliasing -ffp-contract=off ${keep_frames})

file(GLOB simulator_sources CONFIGURE_DEPENDS "core/*.cpp" "checks/*.cpp" "instructions/*.cpp")
add_library(ascend_simulator SHARED ${simulator_sources})
target_link_libraries(ascend_simulator PRIVATE ascend_timing ${CMAKE_DL_LIBS})
target_compile_options(ascend_simulator PRIVATE ${simulated_code_options}
  -fopenmp-simd -fno-math-errno -fno-trapping-math -fno-semantic-interposition)

# Users compile their own kernels against the headers in the package.
add_custom_target(simulator_headers ALL
  COMMAND "${CMAKE_COMMAND}" -E make_directory "${ASCEND_KERNELS_OUTPUT_DIR}/include"
  COMMAND "${CMAKE_COMMAND}" -E copy_directory
          "${CMAKE_CURRENT_SOURCE_DIR}/include" "${ASCEND_KERNELS_OUTPUT_DIR}/include")

pybind11_add_module(_simulator NO_EXTRAS OPT_SIZE binding/module.cpp)
target_link_libraries(_simulator PRIVATE ascend_simulator ${CMAKE_DL_LIBS})
add_dependencies(_simulator simulator_headers)

set(SIMULATED_OPTIMISATION -O1 CACHE STRING "Modelled times hold only at the default")

function(add_simulated_kernels architecture core_version)
  set(target kernels_${architecture})
  set(exports "${CMAKE_CURRENT_SOURCE_DIR}/binding/kernel_exports.map")
  add_library(${target} SHARED ${plain_sources})
  add_dependencies(${target} plain_launches)
  target_include_directories(${target} PRIVATE include)
  target_compile_definitions(${target} PRIVATE
    __NPU_ARCH__=${architecture} __CCE_AICORE__=${core_version})
  # The same optimisation and instrumentation as compile_kernels uses, so that all kernels are
  # charged alike for their scalar code.
  target_compile_options(${target} PRIVATE ${simulated_code_options} ${SIMULATED_OPTIMISATION}
    -fsanitize-coverage=trace-pc,trace-cmp $<$<CXX_COMPILER_ID:Clang>:-fsanitize-coverage=no-prune>
    -Werror=narrowing -fno-semantic-interposition)
  # The libraries define the same names with different bodies, so those must stay inside each.
  target_link_options(${target} PRIVATE "LINKER:--version-script=${exports}")
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET default LINK_DEPENDS "${exports}")
  target_link_libraries(${target} PRIVATE ascend_simulator)
endfunction()

# The host's compiler reads each kernel file from a copy, in which `<<<>>>` is plain C++.
set(rewrite "${PROJECT_SOURCE_DIR}/tools/plain_launches.py")
foreach(source IN LISTS ASCEND_KERNEL_SOURCES)
  cmake_path(GET source FILENAME name)
  set(plain "${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp")
  add_custom_command(OUTPUT "${plain}" DEPENDS "${source}" "${rewrite}"
    COMMAND Python::Interpreter "${rewrite}" "${source}" "${plain}"
    WORKING_DIRECTORY "${PROJECT_BINARY_DIR}" VERBATIM)
  list(APPEND plain_sources "${plain}")
endforeach()
add_custom_target(plain_launches DEPENDS ${plain_sources})

add_simulated_kernels(2201 220)
add_simulated_kernels(3510 310)
add_simulated_kernels(2002 200)
