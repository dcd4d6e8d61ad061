file(GLOB sources CONFIGURE_DEPENDS *.cpp "${PROJECT_SOURCE_DIR}/op_host/*.cpp")
list(FILTER sources EXCLUDE REGEX "/module\\.cpp$")
add_library(ascend_ops OBJECT ${sources})

pybind11_add_module(_ascend NO_EXTRAS module.cpp)
target_link_libraries(_ascend PRIVATE ascend_ops)
set_source_files_properties(module.cpp PROPERTIES COMPILE_OPTIONS -O1)
