# Each library is an installed copy, else the one that `make offline` put in .deps, else a pinned
# release, fetched.
include(FetchContent)
list(APPEND CMAKE_SYSTEM_PREFIX_PATH ${PROJECT_SOURCE_DIR}/.deps)

# rollmark_dependency(PACKAGE MIN_VERSION GITHUB_REPOSITORY TAG [ITS_OPTION_TO_TURN_OFF...])
macro(rollmark_dependency package version repository tag)
  find_package(${package} ${version} CONFIG QUIET)
  if(NOT ${package}_FOUND)
    message(STATUS "${package} ${version} is not installed: fetching ${repository} ${tag}")
    block()
      set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
      foreach(option BUILD_SHARED_LIBS BUILD_TESTING ${ARGN})
        set(${option} OFF)
      endforeach()
      FetchContent_Declare(${package} SYSTEM
        URL https://github.com/${repository}/archive/${tag}.tar.gz)
      FetchContent_MakeAvailable(${package})
    endblock()
  endif()
endmacro()

# rollmark_headers(NAME HEADER GITHUB_REPOSITORY TAG [INSTALLED_SUBFOLDER]): the target NAME::NAME, for
# a library that has no CMake targets of its own. If it was fetched, its files are in NAME_SOURCE_DIR.
macro(rollmark_headers name header repository tag)
  add_library(${name}::${name} INTERFACE IMPORTED)
  find_path(${name}_INCLUDE_DIR ${header} PATH_SUFFIXES ${ARGN})
  if(${name}_INCLUDE_DIR)
    target_include_directories(${name}::${name} INTERFACE ${${name}_INCLUDE_DIR})
  else()
    message(STATUS "${name} is not installed: fetching ${repository} ${tag}")
    # Naming a folder that does not exist keeps its own CMakeLists.txt from running.
    FetchContent_Declare(${name} SOURCE_SUBDIR none
      URL https://github.com/${repository}/archive/${tag}.tar.gz)
    FetchContent_MakeAvailable(${name})
    find_path(${name}_FETCHED ${header} PATHS ${${name}_SOURCE_DIR} PATH_SUFFIXES include REQUIRED)
    target_include_directories(${name}::${name} INTERFACE ${${name}_FETCHED})
  endif()
endmacro()

find_package(Threads REQUIRED)
rollmark_dependency(hwy 1.0.3 google/highway 1.0.7
  HWY_ENABLE_CONTRIB HWY_ENABLE_EXAMPLES HWY_ENABLE_INSTALL HWY_ENABLE_TESTS)
if(NOT TARGET hwy::hwy)
  add_library(hwy::hwy ALIAS hwy)
endif()
rollmark_dependency(fmt 9.1 fmtlib/fmt 9.1.0 FMT_INSTALL)
rollmark_dependency(CLI11 2.1 CLIUtils/CLI11 v2.4.2)
# Its last release, 1.1.0, is from 2016.
rollmark_headers(rapidjson rapidjson/reader.h Tencent/rapidjson 24b5e7a8b27f42fa16b96fc70aade9106cf7102f)
rollmark_headers(mustache mustache.hpp kainjow/Mustache v4.1 kainjow)
rollmark_headers(csv csv.h rgamble/libcsv 44f79cf45e17175c2549689e2a9d2784de568456)
# Always a shared library: it is under the LGPL, so its users must be able to replace it.
if(csv_SOURCE_DIR)
  enable_language(C)
  add_library(libcsv SHARED ${csv_SOURCE_DIR}/libcsv.c)
  # Installed beside ours, so it must not take the name of the system's.
  set_target_properties(libcsv PROPERTIES OUTPUT_NAME rollmark_csv COMPILE_OPTIONS -O2)
else()
  find_library(csv_SHARED_LIBRARY libcsv.so REQUIRED)
  add_library(libcsv SHARED IMPORTED)
  set_target_properties(libcsv PROPERTIES
    IMPORTED_LOCATION ${csv_SHARED_LIBRARY} IMPORTED_SONAME libcsv.so.3)
endif()
target_link_libraries(csv::csv INTERFACE libcsv)
if(ROLLMARK_TESTS)
  rollmark_dependency(GTest 1.12 google/googletest v1.14.0 INSTALL_GTEST)
  rollmark_dependency(rapidcheck "" emil-e/rapidcheck ff6af6fc683159deb51c543b065eba14dfcf329b)
endif()

# The file that src/report builds into the program, for the dashboard's charts.
find_file(ROLLMARK_CHART_JS chart.min.js
  PATHS ${CMAKE_PREFIX_PATH} ENV CMAKE_PREFIX_PATH ${CMAKE_SYSTEM_PREFIX_PATH}
  PATH_SUFFIXES share/javascript/chart.js)
if(NOT ROLLMARK_CHART_JS)
  message(STATUS "Chart.js is not installed: fetching 3.9.1")
  FetchContent_Declare(chart_js
    URL https://registry.npmjs.org/chart.js/-/chart.js-3.9.1.tgz
    URL_HASH SHA256=111e0751796f087a51e94dfed910ccfb1278fd30e584a6e48514dba9ae7e72c6)
  FetchContent_MakeAvailable(chart_js)
  set(ROLLMARK_CHART_JS ${chart_js_SOURCE_DIR}/dist/chart.min.js)
endif()
