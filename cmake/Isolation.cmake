# Sets module_libraries: what a module for a host process (Python, MEX) links after beampath's static libraries.
#
# The dynamic linker binds a symbol to its first global definition, whichever library the module was linked with. In
# a host whose BLAS has 64-bit integers, such as MATLAB, that corrupts the stack. FFTW's planner is global too, and
# is not thread-safe. A module therefore gets hidden copies of LAPACK, OpenBLAS and FFTW. macOS binds each symbol to
# its library, and needs none.
include(CMakeDependentOption)
cmake_dependent_option(BEAMPATH_ISOLATE "Link LAPACK, OpenBLAS and FFTW statically into the Python and MEX modules"
                       ON LINUX OFF)
set(module_libraries ${NUMERIC_LDFLAGS})
if(BEAMPATH_ISOLATE)
  # A weak reference alone extracts nothing from an archive, and would then bind to the host's library.
  set(module_libraries -Wl,--undefined=fftwf_planner_nthreads,--undefined=openblas_get_config)
  foreach(name fftw3f_threads fftw3f lapacke openblas)
    find_library(${name}_ARCHIVE lib${name}.a HINTS ${NUMERIC_LIBRARY_DIRS})
    if(NOT ${name}_ARCHIVE)
      message(FATAL_ERROR "lib${name}.a was not found. Install it, or set BEAMPATH_ISOLATE=OFF to link the shared "
              "libraries, which is unsafe in a process whose BLAS has 64-bit integers, such as MATLAB.")
    endif()
    list(APPEND module_libraries ${${name}_ARCHIVE})
  endforeach()
  # By soname, because only a Fortran compiler installs the unversioned link.
  list(APPEND module_libraries -l:libgfortran.so.5)
endif()
if(NOT APPLE)
  list(APPEND module_libraries -Wl,--exclude-libs,ALL)
endif()
cmake_path(GET CSV_LIBRARY PARENT_PATH csv_directory)
list(APPEND module_libraries ${FORMATS_LDFLAGS} -L${csv_directory} -lcsv -lpthread -lm -ldl)
