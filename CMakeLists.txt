cmake_minimum_required(VERSION 4.4)
project(symsweep VERSION 0.1.0 LANGUAGES C)

if(NOT CMAKE_C_COMPILER_ID STREQUAL "GNU" OR CMAKE_C_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "symsweep needs GCC 16 or later, but ${CMAKE_C_COMPILER} is ${CMAKE_C_COMPILER_ID} "
    "${CMAKE_C_COMPILER_VERSION}. docs/install.md shows how to get it.")
endif()

option(SYMSWEEP_TESTS "Build the tests and benchmarks (needs cmocka)" ON)
option(SYMSWEEP_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 23)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(cmake/Backends.cmake)
include(cmake/Modules.cmake)
include(cmake/Dependencies.cmake)

add_library(symsweep_options INTERFACE)
target_include_directories(symsweep_options INTERFACE src)
target_compile_definitions(symsweep_options INTERFACE _GNU_SOURCE)
target_compile_options(symsweep_options INTERFACE
  -Wall -Wextra -Wpedantic -Wshadow -Wmissing-prototypes -Wformat=2 -Wno-format-nonliteral
  -Wno-missing-field-initializers)
target_link_libraries(symsweep_options INTERFACE Threads::Threads m)
if(SYMSWEEP_SANITIZE)
  target_compile_options(symsweep_options INTERFACE -fsanitize=address,undefined -fno-sanitize-recover=all -g1 -O1
    # These checks would double the kernels' compile time, and ASan reports the invalid accesses that they precede.
    $<$<BOOL:$<TARGET_PROPERTY:SYMSWEEP_BACKEND>>:-fno-sanitize=null,object-size,pointer-overflow>)
  target_link_options(symsweep_options INTERFACE -fsanitize=address,undefined)
endif()

add_subdirectory(src)
include(cmake/Install.cmake)

if(SYMSWEEP_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
