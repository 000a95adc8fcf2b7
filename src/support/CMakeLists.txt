set(build_info ${CMAKE_CURRENT_BINARY_DIR}/build_info.cpp)
add_custom_target(rollmark_build_info
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DOUTPUT=${build_info}
    -DVERSION=${PROJECT_VERSION} "-DCOMPILER=${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}"
    -P ${PROJECT_SOURCE_DIR}/cmake/WriteBuildInfo.cmake
  BYPRODUCTS ${build_info}
  VERBATIM)

rollmark_part(support fmt::fmt)
target_link_libraries(rollmark_support PRIVATE rapidjson::rapidjson)
# Reading 100,000 records is spent in these.
set_source_files_properties(json.cpp text.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
# RapidJSON 1.1.0 adds an offset to the null pointer of an empty stack, to see whether it must grow.
set_property(SOURCE json.cpp APPEND PROPERTY COMPILE_OPTIONS -fno-sanitize=pointer-overflow)
target_sources(rollmark_support PRIVATE ${build_info})
add_dependencies(rollmark_support rollmark_build_info)
