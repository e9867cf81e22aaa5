# The extension uses Python's stable ABI and no NumPy headers, so one build serves every later release of both.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
add_library(beampath_python MODULE)
beampath_add_sources(beampath_python python/native)
set(package ${CMAKE_CURRENT_BINARY_DIR}/beampath)
set_target_properties(beampath_python PROPERTIES PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so
                      LIBRARY_OUTPUT_DIRECTORY ${package})
# Linked as files, because the targets would bring the shared numerical libraries.
target_link_libraries(beampath_python PRIVATE $<COMPILE_ONLY:beampath_io> $<TARGET_FILE:beampath_io>
                      $<TARGET_FILE:beampath> ${module_libraries} Python::Module)
add_dependencies(beampath_python beampath_io)

if(SKBUILD)
  # Keeps the RPATH of libraries outside the system's directories, such as conda's.
  set_target_properties(beampath_python beampath_command PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  # Finds the modules of cmake/OnDemand.cmake. auditwheel moves the command into a directory beside the package.
  set_target_properties(beampath_python PROPERTIES INSTALL_RPATH $ORIGIN)
  set_target_properties(beampath_command PROPERTIES INSTALL_RPATH $ORIGIN/../beampath)
  install(TARGETS beampath_python DESTINATION beampath)
  install(TARGETS beampath_command DESTINATION ${SKBUILD_SCRIPTS_DIR})
else()
  file(MAKE_DIRECTORY ${package})
  file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/beampath beampath/*.py*)
  foreach(file ${files})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/beampath/${file} ${package}/${file} SYMBOLIC)
  endforeach()
endif()
