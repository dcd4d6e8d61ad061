add_subdirectory(timing)

# Kernels reinterpret memory freely, and results must not depend on whether the host has FMA.
set(simulated_code_options -fno-strict-aliasing -ffp-contract=off)

file(GLOB simulator_sources CONFIGURE_DEPENDS "*.cpp")
add_library(ascend_simulator SHARED ${simulator_sources})
target_link_libraries(ascend_simulator PRIVATE ascend_timing)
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

function(add_simulated_kernels architecture core_version)
  set(target kernels_${architecture})
  set(exports "${CMAKE_CURRENT_SOURCE_DIR}/kernel_exports.map")
  add_library(${target} SHARED ${ASCEND_KERNEL_SOURCES})
  target_include_directories(${target} PRIVATE include)
  target_compile_definitions(${target} PRIVATE
    __NPU_ARCH__=${architecture} __CCE_AICORE__=${core_version})
  # A kernel's time is spent in the simulator, so optimising it further only slows the build.
  target_compile_options(${target} PRIVATE ${simulated_code_options} $<$<CONFIG:Release>:-O1>
    -Werror=narrowing -fno-semantic-interposition)
  # The libraries define the same names with different bodies, so those must stay inside each.
  target_link_options(${target} PRIVATE "LINKER:--version-script=${exports}")
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET default LINK_DEPENDS "${exports}")
  target_link_libraries(${target} PRIVATE ascend_simulator)
endfunction()

if(ASCEND_KERNEL_SOURCES)
  set_source_files_properties(${ASCEND_KERNEL_SOURCES} PROPERTIES LANGUAGE CXX)
  add_simulated_kernels(2201 220)
  add_simulated_kernels(3510 310)
  add_simulated_kernels(2002 200)
endif()
