# Reading the standard library's and GoogleTest's headers is a third or more of a typical file's
# compile time. So they are compiled once for the product and once for the tests. That hides a
# missing #include, which CI's clang-tidy finds, as it runs without them.
set(standard_headers <algorithm> <array> <chrono> <cmath> <filesystem> <functional> <map> <memory>
  <numeric> <optional> <set> <span> <string> <unordered_map> <variant> <vector>)
file(CONFIGURE OUTPUT empty.cpp CONTENT "")

# Leaves out each target and file that asks for its own -O level in this build type. With headers
# that were compiled at another level, g++ silently makes different code, and Clang fails.
function(_rollmark_reuse_headers holder)
  set(own_level "CONFIG:${CMAKE_BUILD_TYPE}>:-O")
  foreach(target ${ARGN})
    get_target_property(options ${target} COMPILE_OPTIONS)
    if(options MATCHES ${own_level})
      continue()
    endif()
    target_precompile_headers(${target} REUSE_FROM ${holder})
    get_target_property(sources ${target} SOURCES)
    foreach(source ${sources})
      get_source_file_property(options ${source} TARGET_DIRECTORY ${target} COMPILE_OPTIONS)
      if(options MATCHES ${own_level})
        set_property(SOURCE ${source} TARGET_DIRECTORY ${target} PROPERTY SKIP_PRECOMPILE_HEADERS ON)
      endif()
    endforeach()
  endforeach()
endfunction()

add_library(precompiled_product OBJECT ${PROJECT_BINARY_DIR}/empty.cpp)
target_precompile_headers(precompiled_product PRIVATE ${standard_headers})
target_compile_options(rollmark_cli PRIVATE -fPIC)  # Its flags must match the libraries'.
_rollmark_reuse_headers(precompiled_product rollmark rollmark_support rollmark_shapes
  rollmark_records rollmark_report rollmark_bench rollmark_cli)

if(ROLLMARK_TESTS)
  add_executable(precompiled_tests ${PROJECT_BINARY_DIR}/empty.cpp)
  target_link_libraries(precompiled_tests PRIVATE GTest::gmock GTest::gtest_main)
  target_compile_options(precompiled_tests PRIVATE -O0)
  target_precompile_headers(precompiled_tests PRIVATE ${standard_headers} <gmock/gmock.h>)
  get_property(tests GLOBAL PROPERTY ROLLMARK_TEST_PROGRAMS)
  _rollmark_reuse_headers(precompiled_tests ${tests})
endif()
