# The CUDA module's own source, built for the CPU against the headers in this directory.
enable_language(CXX)
set(source ${PROJECT_SOURCE_DIR}/src/paths/gpu/cuda/module.cu)
add_library(emulated_cuda MODULE ${source} libraries.cpp runtime.cpp warp.cpp)
set_source_files_properties(${source} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS "-xc++;-O2;-Wno-unknown-pragmas")
set_source_files_properties(libraries.cpp runtime.cpp PROPERTIES COMPILE_OPTIONS -O1)
set_source_files_properties(warp.cpp PROPERTIES COMPILE_OPTIONS "-fno-sanitize=all")
set_target_properties(emulated_cuda PROPERTIES CXX_STANDARD 20 CXX_SCAN_FOR_MODULES OFF CXX_VISIBILITY_PRESET hidden
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_include_directories(emulated_cuda PRIVATE . ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(emulated_cuda PRIVATE PkgConfig::NUMERIC)
# Binds to its own cuda* functions, even in a process that has loaded the real ones.
target_link_options(emulated_cuda PRIVATE LINKER:-Bsymbolic)

file(GLOB tests RELATIVE ${PROJECT_SOURCE_DIR}/tests/gpu ../test_*.c)
list(TRANSFORM tests REPLACE "test_(.*)\\.c" "test_gpu_\\1")
foreach(test ${tests})
  add_dependencies(${test} emulated_cuda)
  target_compile_definitions(${test} PRIVATE EMULATED_MODULE="$<TARGET_FILE:emulated_cuda>")
endforeach()
