# Stands in for CANN's package, which teaches CMake the ASC language.
list(APPEND CMAKE_MODULE_PATH "${CMAKE_CURRENT_LIST_DIR}/asc_language")
# CANN's does this too, which would leave host code unoptimised if it shared the project.
set(CMAKE_CXX_FLAGS_RELEASE "")
