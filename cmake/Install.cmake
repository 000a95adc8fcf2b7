# `cmake --install` and the wheel share one layout. The wheel's lies inside the Python package.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(ROLLMARK_LIBRARIES rollmark)
foreach(plugin rollmark_cuda rollmark_rocm)
  if(TARGET ${plugin})
    list(APPEND ROLLMARK_LIBRARIES ${plugin})
    # Beside librollmark, which looks for its plug-ins there.
    install(TARGETS ${plugin} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
  endif()
endforeach()
if(ROLLMARK_XPU)
  install(PROGRAMS ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/librollmark_xpu.so DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(${ROLLMARK_LIBRARIES} PROPERTIES INSTALL_RPATH $ORIGIN)
set_target_properties(rollmark_cli PROPERTIES INSTALL_RPATH $ORIGIN/${bin_to_lib})

set(shared_dependencies hwy::hwy fmt::fmt)
if(csv_SOURCE_DIR)
  install(TARGETS libcsv)
else()
  list(APPEND shared_dependencies libcsv)
endif()

install(TARGETS rollmark_cli)
install(TARGETS rollmark EXPORT rollmark)
install(DIRECTORY include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/rollmark)
install(EXPORT rollmark NAMESPACE rollmark:: FILE rollmark-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(rollmark-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/rollmark-config-version.cmake DESTINATION ${package_folder})

if(NOT SKBUILD)
  # A minor release may add fields to the API's structs, so a program loads only the one that it was
  # built against. A wheel cannot hold the link that this makes.
  set_target_properties(rollmark PROPERTIES SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  set_target_properties(${ROLLMARK_LIBRARIES} rollmark_cli PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  return()
endif()

# A wheel brings its own copy of each shared dependency, under the name that the loader asks for.
foreach(dependency ${shared_dependencies})
  get_target_property(type ${dependency} TYPE)
  if(type STREQUAL SHARED_LIBRARY)
    get_target_property(location ${dependency} LOCATION)
    file(REAL_PATH ${location} location)
    install(PROGRAMS ${location} DESTINATION ${CMAKE_INSTALL_LIBDIR}
      RENAME $<TARGET_SONAME_FILE_NAME:${dependency}>)
  endif()
endforeach()
