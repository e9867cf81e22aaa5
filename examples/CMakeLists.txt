# A standalone project that uses an installed beampath:
#   cmake -S examples -B build-examples -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build-examples
cmake_minimum_required(VERSION 4.4)
project(beampath_examples LANGUAGES C CXX)
set(CMAKE_C_STANDARD 23)
find_package(beampath 0.1 REQUIRED COMPONENTS io)

add_executable(find_paths find_paths.c)
target_link_libraries(find_paths PRIVATE beampath::core)

add_executable(receiver receiver.cpp)
target_link_libraries(receiver PRIVATE beampath::core_static)

add_executable(strongest_path strongest_path.c)
target_link_libraries(strongest_path PRIVATE beampath::io)

add_executable(track_beam track_beam.c)
target_link_libraries(track_beam PRIVATE beampath::core m)
