file(GLOB timing_sources CONFIGURE_DEPENDS "*.cpp")
add_library(ascend_timing OBJECT ${timing_sources})
# Fused multiply-adds would make modelled times differ between hosts.
target_compile_options(ascend_timing PRIVATE -ffp-contract=off ${keep_frames})
