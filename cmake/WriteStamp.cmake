# Run before the tree is copied without its history.
cmake_minimum_required(VERSION 3.25)
include(${CMAKE_CURRENT_LIST_DIR}/Commit.cmake)
cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH source)
rollmark_write_stamp("${source}")
