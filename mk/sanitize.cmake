# Part of `make sanitize`. A sanitizer finds nothing in code that this processor cannot run, and
# takes most of the time to compile it. It is still built, because its symbols are checked.
function(spare_what_cannot_run)
  file(READ /proc/cpuinfo processor)
  if(TARGET cpu_simd_Avx512 AND NOT processor MATCHES avx512f)
    target_compile_options(cpu_simd_Avx512 PRIVATE -fno-sanitize=all)
  endif()
endfunction()
cmake_language(DEFER CALL spare_what_cannot_run)
