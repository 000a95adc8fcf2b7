file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(rollmark SHARED ${sources})
add_library(rollmark::rollmark ALIAS rollmark)
target_compile_features(rollmark PUBLIC cxx_std_20)
target_compile_options(rollmark PRIVATE $<$<CONFIG:Release>:-O2>)
target_include_directories(rollmark PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_link_libraries(rollmark PRIVATE rollmark_internal rollmark_cpu ${CMAKE_DL_LIBS})
