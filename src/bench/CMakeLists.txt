# rollmark_register_workloads(TARGET FILE...): gives TARGET's workload.cpp its list. NAME.cpp defines
# `const Workload& NAME_workload()`, and "_" in NAME is "-" to users.
function(rollmark_register_workloads target)
  foreach(file ${ARGN})
    cmake_path(GET file STEM stem)
    string(REPLACE "_" "-" name ${stem})
    string(APPEND declarations "const Workload& ${stem}_workload();\n")
    string(APPEND entries "{\"${name}\", &${stem}_workload()}, ")
  endforeach()
  # The lines `"WORKLOAD": Scratch(rows=1024),` of a provider's module become Peers.
  file(GLOB modules CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/python/rollmark/providers/[a-z]*.py)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${modules})
  foreach(module ${modules})
    cmake_path(GET module STEM provider)
    file(READ ${module} text)
    string(REGEX MATCHALL "\"[a-z0-9-]+\": Scratch\\([^)]*" lines "${text}")
    list(TRANSFORM lines REPLACE "([a-z0-9_]+)=" ".\\1=")
    list(TRANSFORM lines REPLACE "(.+): Scratch\\((.*)"
      "{.provider=\"${provider}\", .workload=\\1, \\2}, ")
    string(APPEND peers ${lines})
  endforeach()
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/workloads.h.in workloads.h @ONLY)
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

rollmark_part(bench rollmark_ops rollmark_common rollmark_reference rollmark_records rollmark_shapes
  rollmark_support Threads::Threads)
file(GLOB workloads CONFIGURE_DEPENDS workloads/*.cpp)
rollmark_register_workloads(rollmark_bench ${workloads})
# These float64 references are long enough to be worth vectorising.
set_source_files_properties(workloads/attention.cpp workloads/linear/reference.cpp PROPERTIES
  COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
