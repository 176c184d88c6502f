# Fails if a module includes what its DEPENDS does not name, or if no module lists a source file.
# Usage: cmake -Dsource_directory=src -Dmanifest=FILE -P check_includes.cmake. cmake/Modules.cmake writes the manifest.
cmake_minimum_required(VERSION 4.4)

# The headers of C, POSIX and GCC, which every module may include.
set(system_headers
  assert complex ctype dirent dlfcn errno fcntl fenv float fnmatch glob immintrin inttypes libgen limits locale math netdb
  poll pthread pwd regex sched search semaphore setjmp signal spawn "std[a-z]+" "strings?" "sys/[a-z]+" threads time uchar
  unistd wchar wctype)
list(JOIN system_headers "|" system_header_pattern)

set(owner_symsweep.h library)
set(listed_files main.c symsweep.h)

macro(declare_dependency name)
  foreach(header ${ARGN})
    set(owner_${header} ${name})
  endforeach()
endmacro()

function(check_module name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "FILES;DEPENDS")
  foreach(file IN LISTS arg_FILES)
    file(STRINGS ${source_directory}/${file} lines REGEX "^ *# *include")
    foreach(line IN LISTS lines)
      string(REGEX MATCH "[\"<](.+)[\">]" match "${line}")
      set(header ${CMAKE_MATCH_1})
      if(DEFINED owner_${header})
        set(owner ${owner_${header}})
      elseif(match MATCHES "^<(${system_header_pattern})\\.h>$")
        continue()
      else()
        string(REGEX REPLACE "/.*" "" owner ${header})
      endif()
      if(header MATCHES "\\.\\./" OR NOT (owner STREQUAL name OR owner IN_LIST arg_DEPENDS))
        message(SEND_ERROR "${file} includes ${header}, but module ${name} does not depend on ${owner}")
      endif()
    endforeach()
  endforeach()
  set(listed_files ${listed_files} ${arg_FILES} PARENT_SCOPE)
endfunction()

include(${manifest})

file(GLOB_RECURSE unlisted_files RELATIVE ${source_directory} ${source_directory}/*.[ch])
list(REMOVE_ITEM unlisted_files ${listed_files})
foreach(file IN LISTS unlisted_files)
  message(SEND_ERROR "${file} is in no module's CMakeLists.txt")
endforeach()
