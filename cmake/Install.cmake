# Installs the program, libsymsweep, its header, and its CMake and pkg-config files.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

if(SKBUILD)
  # In a wheel the program goes on the PATH and the rest into the Python package. Wheels hold no symbolic links.
  set(CMAKE_INSTALL_BINDIR ${SKBUILD_SCRIPTS_DIR})
  set(CMAKE_INSTALL_LIBDIR symsweep/lib)
  set(CMAKE_INSTALL_INCLUDEDIR symsweep/include)
  # The package starts this copy, so it finds the program wherever pip puts scripts.
  install(TARGETS symsweep DESTINATION ${CMAKE_INSTALL_LIBDIR})
else()
  set_target_properties(symsweep_library PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
endif()
# Libraries from modules or conda are then found without LD_LIBRARY_PATH.
set_target_properties(symsweep symsweep_library PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

install(TARGETS symsweep)
install(TARGETS symsweep_library EXPORT symsweep FILE_SET HEADERS INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/symsweep)
install(EXPORT symsweep NAMESPACE symsweep:: FILE symsweep-config.cmake DESTINATION ${package_directory})
write_basic_package_version_file(symsweep-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/symsweep-config-version.cmake DESTINATION ${package_directory})

# Relative to the .pc file, so that the installed tree can be moved.
cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_LIBDIR BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} OUTPUT_VARIABLE libdir)
cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_INCLUDEDIR BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} OUTPUT_VARIABLE includedir)
cmake_path(RELATIVE_PATH includedir BASE_DIRECTORY ${libdir})
file(CONFIGURE OUTPUT symsweep.pc @ONLY CONTENT [[
libdir=${pcfiledir}/..
includedir=${libdir}/@includedir@

Name: symsweep
Description: Reads symsweep archives and evaluates their trained models
Version: @PROJECT_VERSION@
Libs: -L${libdir} -lsymsweep
Cflags: -I${includedir}
]])
install(FILES ${PROJECT_BINARY_DIR}/symsweep.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
