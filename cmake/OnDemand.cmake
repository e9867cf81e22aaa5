# Gives a target the headers of a pkg-config package without linking it. BP_<name>_LIBRARY is defined as the files
# that src/io/library.h tries, in order:
# 1. In a wheel, an empty module that links the library. auditwheel bundles only linked libraries, and renames them;
#    dlsym on the module finds their symbols.
# 2. The soname, on the dynamic linker's search path. Another soname would have another binary interface.
# 3. The path of the soname at build time, for a library outside that search path.
function(beampath_load_on_demand target name package)
  pkg_check_modules(${name} REQUIRED ${package})
  list(GET ${name}_LINK_LIBRARIES 0 library)
  file(REAL_PATH ${library} path)
  string(REGEX REPLACE "(\\.so\\.[0-9]+)[.0-9]*$" "\\1" path ${path})
  cmake_path(GET path FILENAME soname)
  set(candidates "\"${soname}\",\"${path}\"")
  if(SKBUILD AND LINUX)
    string(TOLOWER beampath_${name} module)
    file(CONFIGURE OUTPUT ${module}.c CONTENT "typedef int empty_translation_unit;\n")
    add_library(${module} MODULE ${PROJECT_BINARY_DIR}/${module}.c)
    set_target_properties(${module} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
    target_link_libraries(${module} PRIVATE -Wl,--push-state,--no-as-needed ${library} -Wl,--pop-state)
    install(TARGETS ${module} DESTINATION beampath)
    string(PREPEND candidates "\"lib${module}.so\",")
  endif()
  target_include_directories(${target} SYSTEM PRIVATE ${${name}_INCLUDE_DIRS})
  target_compile_definitions(${target} PRIVATE BP_${name}_LIBRARY=${candidates})
endfunction()
