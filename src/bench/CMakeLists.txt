# workloads/NAME.cpp defines `const Workload& NAME_workload()`, and "_" in NAME is "-" to users.
file(GLOB workloads CONFIGURE_DEPENDS workloads/*.cpp)
foreach(file ${workloads})
  cmake_path(GET file STEM stem)
  string(REPLACE "_" "-" name ${stem})
  string(APPEND declarations "const Workload& ${stem}_workload();\n")
  string(APPEND entries "{\"${name}\", &${stem}_workload()}, ")
endforeach()
configure_file(workloads.h.in workloads.h @ONLY)

rollmark_part(bench rollmark rollmark_reference rollmark_records rollmark_shapes Threads::Threads)
target_include_directories(rollmark_bench PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
# Its float64 reference is long enough to be worth vectorising.
set_source_files_properties(workloads/attention.cpp PROPERTIES
  COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
