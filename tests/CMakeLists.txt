# Each tests/<module>/test_<name>.c is a cmocka program; other C files beside it are its helpers.
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*.c)
set(helpers ${sources})
list(FILTER sources INCLUDE REGEX "/test_[^/]*$")
list(FILTER helpers EXCLUDE REGEX "/test_[^/]*$|^fuzz/")

add_library(test_helpers STATIC ${helpers})
target_include_directories(test_helpers PUBLIC . ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(test_helpers PUBLIC beampath $<TARGET_NAME_IF_EXISTS:beampath_io> PkgConfig::CMOCKA)

add_subdirectory(fuzz)

foreach(source ${sources})
  string(REGEX REPLACE "(.*)/test_(.*)\\.c" "test_\\1_\\2" name ${source})
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_helpers)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT OPENBLAS_NUM_THREADS=1)
endforeach()
foreach(name test_stress_allocation test_stress_file_allocation test_stress_study_allocation)
  target_link_options(${name} PRIVATE -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc)
endforeach()

target_link_libraries(test_core_host PRIVATE fftw3f_threads)

if(NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(gpu/emulation)
endif()
