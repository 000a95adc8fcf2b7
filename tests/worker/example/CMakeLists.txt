# The program and the worker module, linked again with the workload of docs/adding-a-workload.md,
# for tests/python/test_providers_example.py.
set(page ${PROJECT_SOURCE_DIR}/docs/adding-a-workload.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
file(READ ${page} text)
string(REGEX MATCH "```cpp\n([^`]*)```" block "${text}")
file(CONFIGURE OUTPUT entropy.cpp CONTENT "${CMAKE_MATCH_1}" @ONLY)

add_library(example_workload OBJECT
  ${CMAKE_CURRENT_BINARY_DIR}/entropy.cpp ${PROJECT_SOURCE_DIR}/src/bench/workload.cpp)
target_link_libraries(example_workload PRIVATE rollmark_bench)
file(GLOB workloads CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/bench/workloads/*.cpp)
rollmark_register_workloads(example_workload ${workloads} entropy.cpp)

add_executable(example_rollmark_cli)
add_library(example__bench MODULE)
foreach(original rollmark_cli _bench)
  target_sources(example_${original} PRIVATE $<TARGET_OBJECTS:${original}>)
  get_target_property(libraries ${original} LINK_LIBRARIES)
  target_link_libraries(example_${original} PRIVATE example_workload ${libraries})
  add_dependencies(example_${original} ${original})
endforeach()
set_target_properties(example_rollmark_cli example__bench PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/example/bin
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/example
  PREFIX "")
set_target_properties(example_rollmark_cli PROPERTIES OUTPUT_NAME rollmark)
set_target_properties(example__bench PROPERTIES OUTPUT_NAME _bench)
