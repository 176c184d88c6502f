# The modules, in dependency order. The core is what the library and the program share; it needs no MPI.
symsweep_add_module_archive(symsweep_core
  base io backends kernels expr ode optim shooting symbolic potentials layers models systems data readers train
  evaluate settings run archive query)
symsweep_add_module_archive(symsweep_program plan search mpi sweep library cli)
target_link_libraries(symsweep_program PUBLIC symsweep_core)

get_property(kernel_libraries GLOBAL PROPERTY SYMSWEEP_KERNEL_LIBRARIES)
symsweep_link_kernels(symsweep_core vectors ${kernel_libraries})
# SOURCES are the other files to which these modules pass a Row.
symsweep_add_narrow_backend(symsweep_core
  MODULES kernels expr ode potentials layers models
  SOURCES expr/compiler.c ode/integrator.c symbolic/collocation_kernel.c symbolic/field.c)
include(${PROJECT_SOURCE_DIR}/cmake/BuildInfo.cmake)

add_library(symsweep_library SHARED)
target_sources(symsweep_library INTERFACE FILE_SET HEADERS FILES symsweep.h)
target_link_libraries(symsweep_library PRIVATE module_library symsweep_core)
target_link_options(symsweep_library PRIVATE LINKER:--exclude-libs,ALL LINKER:--as-needed)
set_target_properties(symsweep_library PROPERTIES
  OUTPUT_NAME symsweep EXPORT_NAME symsweep LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_executable(symsweep main.c)
target_link_libraries(symsweep PRIVATE symsweep_program)
set_target_properties(symsweep PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
