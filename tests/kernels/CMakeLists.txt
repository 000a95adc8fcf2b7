rollmark_test(kernels rollmark rollmark_reference fmt::fmt rapidcheck)

# The loops are in the helpers. The tests themselves are mostly macros, and slow to optimise.
target_compile_options(test_kernels PRIVATE $<$<CONFIG:Release>:-O1>)
file(GLOB tests CONFIGURE_DEPENDS *_test.cpp)
set_source_files_properties(${tests} PROPERTIES COMPILE_OPTIONS -O0)
set_source_files_properties(suite.cpp PROPERTIES COMPILE_DEFINITIONS
  "ROLLMARK_ROCM=$<BOOL:${ROLLMARK_ROCM}>;ROLLMARK_XPU=$<BOOL:${ROLLMARK_XPU}>")
