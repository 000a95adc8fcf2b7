rollmark_test(kernels rollmark rollmark_reference fmt::fmt rapidcheck)

# The helpers hold the loops, so they are optimised.
file(GLOB helpers CONFIGURE_DEPENDS *.cpp)
list(FILTER helpers EXCLUDE REGEX "(_test|/suite).cpp$")
set_source_files_properties(${helpers} PROPERTIES COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)
set_source_files_properties(suite.cpp PROPERTIES COMPILE_DEFINITIONS
  "ROLLMARK_ROCM=$<BOOL:${ROLLMARK_ROCM}>;ROLLMARK_XPU=$<BOOL:${ROLLMARK_XPU}>")
