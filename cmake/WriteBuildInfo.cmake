# Run at every build, so that records name the commit that was really compiled.
cmake_minimum_required(VERSION 3.25)
include(${CMAKE_CURRENT_LIST_DIR}/Commit.cmake)
rollmark_read_commit("${SOURCE}")
configure_file("${SOURCE}/src/support/build_info.cpp.in" "${OUTPUT}" @ONLY)
