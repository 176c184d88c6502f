# When included, this adds the definitions of base/build_info.h to symsweep_core. As a script it writes them;
# the script runs at every build, but touches its output only when the definitions change.
if(NOT CMAKE_SCRIPT_MODE_FILE)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/build_info.c)
  get_property(sources GLOBAL PROPERTY SYMSWEEP_FILES)
  list(APPEND sources main.c symsweep.h ../CMakeLists.txt ../cmake/Backends.cmake)
  set(options "${SYMSWEEP_SANITIZE} ${SYMSWEEP_MAX_ISA}")
  add_custom_target(build_info BYPRODUCTS ${output} VERBATIM COMMENT "Identifying the build"
    COMMAND ${CMAKE_COMMAND} -Droot=${PROJECT_SOURCE_DIR} -Doutput=${output} -Dversion=${PROJECT_VERSION}
      "-Dsources=${sources}"
      "-Dhashes=${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION} ${CMAKE_C_FLAGS} $<CONFIG> ${options}"
      -P ${CMAKE_CURRENT_LIST_FILE})
  target_sources(symsweep_core PRIVATE ${output})
  add_dependencies(symsweep_core build_info)
  return()
endif()

foreach(source IN LISTS sources)
  file(SHA1 ${root}/src/${source} hash)
  string(APPEND hashes ${hash})
endforeach()
string(SHA1 fingerprint "${hashes}")
string(SUBSTRING ${fingerprint} 0 16 fingerprint)

if(EXISTS ${root}/.git)
  execute_process(COMMAND git describe --always --dirty --abbrev=12 --exclude=* WORKING_DIRECTORY ${root}
    OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
if(NOT commit)
  set(commit unknown)
endif()

file(CONFIGURE OUTPUT ${output} @ONLY CONTENT [[
#include "base/build_info.h"

const char build_version[] = "@version@", build_commit[] = "@commit@";
const char build_fingerprint[] = "symsweep build @fingerprint@";
]])
