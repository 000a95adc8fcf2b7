# Headers that the sanitizer build compiles once for the harness, and once for the tests. No other
# build does: there a missing include is still noticed, and ccache shares objects between folders.
set(common <algorithm> <cmath> <functional> <map> <memory> <optional> <span> <string> <vector>)
file(CONFIGURE OUTPUT empty.cpp CONTENT "")

add_library(precompiled_harness STATIC ${PROJECT_BINARY_DIR}/empty.cpp)
target_precompile_headers(precompiled_harness PRIVATE ${common})
add_executable(precompiled_tests ${PROJECT_BINARY_DIR}/empty.cpp)
target_link_libraries(precompiled_tests PRIVATE GTest::gmock GTest::gtest_main)
target_precompile_headers(precompiled_tests PRIVATE ${common} <filesystem> <gmock/gmock.h>)

function(_rollmark_reuse_headers holder)
  foreach(target ${ARGN})
    target_precompile_headers(${target} REUSE_FROM ${holder})
    # For a file with flags of its own, g++ reads the headers as usual.
    set_target_properties(${target} PROPERTIES PCH_WARN_INVALID OFF)
  endforeach()
endfunction()

_rollmark_reuse_headers(precompiled_harness
  rollmark_support rollmark_shapes rollmark_records rollmark_report rollmark_bench)
get_property(tests GLOBAL PROPERTY ROLLMARK_TEST_PROGRAMS)
_rollmark_reuse_headers(precompiled_tests ${tests})
