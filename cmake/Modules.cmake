# A module is a directory of src. It may include `base`, and the modules and dependencies in its DEPENDS.
# Each declaration is also appended to the global property SYMSWEEP_MANIFEST, which tests/check_includes.cmake reads.

# Declares a third-party library. Only a module that depends on `name` may include HEADERS.
function(symsweep_add_dependency name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LIBRARIES;INCLUDE_DIRECTORIES;HEADERS")
  add_library(module_${name} INTERFACE)
  target_link_libraries(module_${name} INTERFACE ${arg_LIBRARIES})
  target_include_directories(module_${name} SYSTEM INTERFACE ${arg_INCLUDE_DIRECTORIES})
  list(JOIN arg_HEADERS " " headers)
  set_property(GLOBAL APPEND_STRING PROPERTY SYMSWEEP_MANIFEST "declare_dependency(${name} ${headers})\n")
endfunction()

# Declares the module in the current directory as the target module_`name`. SOURCES are compiled once, and
# KERNEL_SOURCES once for each back end. DEPENDS must already be declared, so no cycle can be.
function(symsweep_add_module name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;KERNEL_SOURCES;HEADERS;DEPENDS")
  if(NOT name STREQUAL "base")
    list(PREPEND arg_DEPENDS base)
  endif()
  foreach(dependency IN LISTS arg_DEPENDS)
    if(NOT TARGET module_${dependency})
      message(FATAL_ERROR "Module ${name} depends on ${dependency}, which is not declared before it.")
    endif()
  endforeach()
  list(TRANSFORM arg_DEPENDS PREPEND module_ OUTPUT_VARIABLE libraries)

  set(target module_${name})
  if(arg_SOURCES)
    add_library(${target} OBJECT)
    target_sources(${target} PRIVATE FILE_SET SOURCES FILES ${arg_SOURCES})
    target_link_libraries(${target} PUBLIC symsweep_options ${libraries})
    set(header_scope PUBLIC)
  else()
    add_library(${target} INTERFACE)
    target_link_libraries(${target} INTERFACE symsweep_options ${libraries})
    set(header_scope INTERFACE)
  endif()
  target_sources(${target} ${header_scope} FILE_SET HEADERS BASE_DIRS ${PROJECT_SOURCE_DIR}/src FILES ${arg_HEADERS})
  if(arg_KERNEL_SOURCES)
    symsweep_add_kernel_library(kernels_${name} SOURCES ${arg_KERNEL_SOURCES} LIBRARIES ${libraries})
    set_property(GLOBAL APPEND PROPERTY SYMSWEEP_KERNEL_LIBRARIES kernels_${name})
  endif()

  set(files ${arg_SOURCES} ${arg_KERNEL_SOURCES} ${arg_HEADERS})
  list(TRANSFORM files PREPEND ${name}/)
  set_property(GLOBAL APPEND PROPERTY SYMSWEEP_FILES ${files})
  string(JOIN " " declaration ${name} FILES ${files} DEPENDS ${arg_DEPENDS})
  set_property(GLOBAL APPEND_STRING PROPERTY SYMSWEEP_MANIFEST "check_module(${declaration})\n")
endfunction()

# Adds the directories in ARGN, in order, and collects their modules in the static library `target`.
function(symsweep_add_module_archive target)
  add_library(${target} STATIC)
  foreach(name IN LISTS ARGN)
    add_subdirectory(${name})
    target_link_libraries(${target} PUBLIC module_${name})
  endforeach()
endfunction()
