# A project of its own, built against an installed libsymsweep:
#     cmake -S examples -B build-example -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build-example
cmake_minimum_required(VERSION 4.4)
project(orbit LANGUAGES C)

set(CMAKE_C_STANDARD 23)
set(CMAKE_C_EXTENSIONS OFF)

find_package(symsweep REQUIRED)
add_executable(orbit orbit.c)
target_link_libraries(orbit PRIVATE symsweep::symsweep m)
