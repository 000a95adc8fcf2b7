rollmark_part(bench rollmark_ops rollmark_common rollmark_reference rollmark_records rollmark_shapes
  rollmark_support Threads::Threads)
# This float64 reference is long enough to be worth vectorising.
set_source_files_properties(workloads/linear/reference.cpp PROPERTIES
  COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

# workloads/NAME.cpp defines `const Workload& NAME_workload()`, and "_" in NAME is "-" to users.
file(GLOB workloads CONFIGURE_DEPENDS workloads/*.cpp)
foreach(file ${workloads})
  cmake_path(GET file STEM stem)
  string(REPLACE "_" "-" name ${stem})
  string(APPEND declarations "const Workload& ${stem}_workload();\n")
  string(APPEND entries "{\"${name}\", &${stem}_workload()}, ")
endforeach()

# What the program knows of the Python package without starting Python.
set(package ${PROJECT_SOURCE_DIR}/python/rollmark)
file(GLOB layers CONFIGURE_DEPENDS ${package}/workloads/[a-z]*.py)
file(GLOB providers CONFIGURE_DEPENDS ${package}/providers/[a-z]*.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${layers} ${providers})

# Lines such as `title = "RoPE"` in a workload's class become a Declaration.
foreach(module ${layers})
  file(READ ${module} text)
  string(APPEND python_workloads "{")
  foreach(member name title description decode train)
    if(text MATCHES "\n    ${member} = ([^\n]*)")
      string(REGEX REPLACE "^True$" true value "${CMAKE_MATCH_1}")
      string(REGEX REPLACE "^False$" false value "${value}")
      string(APPEND python_workloads ".${member} = ${value}, ")
    endif()
  endforeach()
  string(APPEND python_workloads "}, ")
endforeach()

# The lines `"WORKLOAD": Scratch(rows=1024),` of a provider's module become Peers.
foreach(module ${providers})
  cmake_path(GET module STEM provider)
  file(READ ${module} text)
  string(REGEX MATCHALL "\"[a-z0-9-]+\": Scratch\\([^)]*" lines "${text}")
  list(TRANSFORM lines REPLACE "([a-z0-9_]+)=" ".\\1=")
  list(TRANSFORM lines REPLACE "(.+): Scratch\\((.*)"
    "{.provider=\"${provider}\", .workload=\\1, \\2}, ")
  string(APPEND peers ${lines})
endforeach()

configure_file(workloads.h.in workloads.h @ONLY)
target_include_directories(rollmark_bench PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
