# The CUDA module. This directory also builds alone, on a machine that has only CUDA and older versions of GCC and
# CMake. nvcc is called directly, because enabling CUDA as a language adds seconds to every first configuration.
cmake_minimum_required(VERSION 3.20...4.4)
project(beampath_cuda NONE)

set(BEAMPATH_CUDA_ARCHITECTURES -arch=compute_80 -code=compute_80,sm_90 CACHE STRING
    "nvcc's targets; the default runs on Hopper, and through the driver's compiler on Ampere and all later GPUs")
set(BEAMPATH_CUDA_HOST_COMPILER "" CACHE STRING
    "nvcc's host compiler; default is the first of g++, g++-15 ... g++-11 that nvcc accepts")

# Leaves the module out of the build. Only an explicit request for its target fails.
macro(beampath_skip_cuda level reason)
  message(${level} "Skipping the CUDA module: ${reason}")
  add_custom_target(beampath_cuda COMMAND ${CMAKE_COMMAND} -E echo "${reason}" COMMAND ${CMAKE_COMMAND} -E false
                    VERBATIM)
  return()
endmacro()

find_program(BEAMPATH_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)
if(NOT BEAMPATH_NVCC)
  beampath_skip_cuda(STATUS "nvcc was not found. Put it on PATH or set CUDA_HOME.")
endif()

# nvcc's own headers reject an unsupported host compiler, so preprocessing an empty file tests one.
set(candidates g++ g++-15 g++-14 g++-13 g++-12 g++-11)
if(BEAMPATH_CUDA_HOST_COMPILER)
  set(candidates ${BEAMPATH_CUDA_HOST_COMPILER})
endif()
foreach(host_compiler ${candidates})
  execute_process(COMMAND ${BEAMPATH_NVCC} -ccbin ${host_compiler} -std=c++20 -E -x cu /dev/null
                  RESULT_VARIABLE exit_status OUTPUT_QUIET ERROR_QUIET)
  if(exit_status EQUAL 0)
    set(host_flags -ccbin ${host_compiler})
    break()
  endif()
endforeach()
if(NOT host_flags)
  list(JOIN candidates ", " names)
  beampath_skip_cuda(WARNING "nvcc accepts none of these host compilers: ${names}. Set BEAMPATH_CUDA_HOST_COMPILER.")
endif()

get_filename_component(root ${PROJECT_SOURCE_DIR}/../../../.. ABSOLUTE)
get_filename_component(toolkit ${BEAMPATH_NVCC} REALPATH)
get_filename_component(toolkit ${toolkit}/../.. ABSOLUTE)
set(module ${CMAKE_BINARY_DIR}/libbeampath_cuda.so)
add_custom_command(
  OUTPUT ${module} DEPENDS module.cu DEPFILE ${module}.d VERBATIM
  COMMAND ${BEAMPATH_NVCC} ${host_flags} -std=c++20 -O3 ${BEAMPATH_CUDA_ARCHITECTURES} -shared
          -Xcompiler=-fPIC,-fvisibility=hidden -Xlinker=-rpath,${toolkit}/lib64
          -Xlinker=--version-script=${root}/cmake/exports.map -I${root}/include -I${root}/src
          -MD -MF ${module}.d ${PROJECT_SOURCE_DIR}/module.cu -lcufft -lcublas -o ${module})
add_custom_target(beampath_cuda ALL DEPENDS ${module})

if(SKBUILD)
  install(PROGRAMS ${module} DESTINATION beampath)
elseif(CMAKE_INSTALL_LIBDIR)
  install(PROGRAMS ${module} TYPE LIB)
endif()
