# rollmark_embed(TARGET NAME FILE...): builds the files into TARGET. Its sources then have
#
#   #include "embedded/NAME.h"
#   for (const EmbeddedFile& file : rollmark::embedded::NAME()) ...
#
# The assembler reads the bytes, so a large file costs no compile time.
function(rollmark_embed target name)
  set(index 0)
  foreach(file ${ARGN})
    cmake_path(ABSOLUTE_PATH file)
    cmake_path(GET file FILENAME filename)
    set(symbol rollmark_${name}_${index})
    string(APPEND definitions "ROLLMARK_EMBED(${symbol}, \"${file}\")\n")
    string(APPEND entries "{\"${filename}\", {${symbol}, ${symbol}_end}}, ")
    list(APPEND files ${file})
    math(EXPR index "${index} + 1")
  endforeach()

  set(stem ${CMAKE_CURRENT_BINARY_DIR}/embedded/${name})
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/embedded.h.in ${stem}.h @ONLY)
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/embedded.cpp.in ${stem}.cpp @ONLY)
  set_source_files_properties(${stem}.cpp PROPERTIES OBJECT_DEPENDS "${files}")
  target_sources(${target} PRIVATE ${stem}.cpp)
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endfunction()
