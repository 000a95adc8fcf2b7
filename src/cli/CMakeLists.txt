file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(rollmark_cli ${sources})
set_target_properties(rollmark_cli PROPERTIES OUTPUT_NAME rollmark)
target_link_libraries(rollmark_cli PRIVATE rollmark_bench rollmark_report rollmark_records
  rollmark_shapes rollmark_support rollmark_base CLI11::CLI11)
