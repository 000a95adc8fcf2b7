# rollmark_part(NAME [DEPENDENCY...]): the static library rollmark_NAME, from this folder's sources.
function(rollmark_part name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(rollmark_${name} STATIC ${sources})
  target_link_libraries(rollmark_${name} PUBLIC rollmark_base ${ARGN})
endfunction()

# rollmark_test(NAME [DEPENDENCY...]): the GoogleTest program test_NAME, from this folder's sources.
function(rollmark_test name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(test_${name} ${sources})
  target_include_directories(test_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(test_${name} PRIVATE GTest::gmock GTest::gtest_main ${ARGN})
  target_compile_options(test_${name} PRIVATE -O0)  # Tests are mostly macros, and slow to optimise.
  set_property(GLOBAL APPEND PROPERTY ROLLMARK_TEST_PROGRAMS test_${name})
  add_test(NAME ${name} COMMAND test_${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()
