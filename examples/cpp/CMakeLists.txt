cmake_minimum_required(VERSION 3.25)
project(rollmark_example LANGUAGES CXX)

find_package(rollmark 0.1 REQUIRED)
add_executable(rollout rollout.cpp)
target_link_libraries(rollout PRIVATE rollmark::rollmark)
