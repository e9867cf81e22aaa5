# The shared libraries, and what `cmake --install` puts in place. They reuse the static libraries' objects.
include(CMakePackageConfigHelpers)

# Until 1.0 any minor release may change the binary interface.
set(abi_version ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/beampath)

# What a program that links a static library must link as well.
set(core_libraries ${NUMERIC_LDFLAGS} -pthread -lm -ldl)
set(io_libraries ${FORMATS_LDFLAGS} ${CSV_LIBRARY})

# Installs a static library and a shared one. The shared one holds all of `parts`, because the file library
# calls functions of the core that are not exported.
function(beampath_install_library name export_name description private_libraries)
  add_library(${name}_shared SHARED)
  foreach(part ${ARGN})
    target_sources(${name}_shared PRIVATE $<TARGET_OBJECTS:${part}>)
  endforeach()
  target_link_libraries(${name}_shared PRIVATE ${name})
  target_include_directories(${name}_shared INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
                             $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  set_target_properties(${name}_shared PROPERTIES OUTPUT_NAME ${name} EXPORT_NAME ${export_name}
                        LINKER_LANGUAGE C VERSION ${PROJECT_VERSION} SOVERSION ${abi_version})
  if(NOT APPLE)
    target_link_options(${name}_shared PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
  endif()
  install(TARGETS ${name}_shared EXPORT beampath-targets)
  install(TARGETS ${name})

  # Paths are relative to the file, so that an installed tree can be moved.
  file(RELATIVE_PATH pc_includedir ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  list(JOIN private_libraries " " pc_private)
  list(JOIN module_libraries " " pc_module)
  configure_file(${PROJECT_SOURCE_DIR}/cmake/beampath.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

beampath_install_library(beampath core "Propagation paths and phase-only beams for antenna arrays"
                         "${core_libraries}" beampath)
install(DIRECTORY include/beampath TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)

if(BEAMPATH_IO)
  beampath_install_library(beampath_io io "beampath with its files and pictures"
                           "-lbeampath;${io_libraries};${core_libraries}" beampath beampath_io)
  install(TARGETS beampath_command)
  install(DIRECTORY matlab DESTINATION ${CMAKE_INSTALL_DATADIR}/beampath PATTERN *.mex* EXCLUDE)
  if(NOT CMAKE_CROSSCOMPILING)
    add_custom_command(OUTPUT beampath.1 COMMAND beampath_command --man-page > beampath.1
                       DEPENDS beampath_command)
    add_custom_target(beampath_manual ALL DEPENDS beampath.1)
    install(FILES ${PROJECT_BINARY_DIR}/beampath.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  endif()
endif()

install(EXPORT beampath-targets NAMESPACE beampath:: DESTINATION ${package_directory})
configure_package_config_file(cmake/beampath-config.cmake.in beampath-config.cmake
                              INSTALL_DESTINATION ${package_directory}
                              PATH_VARS CMAKE_INSTALL_LIBDIR CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file(beampath-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/beampath-config.cmake ${PROJECT_BINARY_DIR}/beampath-config-version.cmake
        DESTINATION ${package_directory})
