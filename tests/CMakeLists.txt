pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# The directories of `unit` mirror those of src.
set(unit_tests
  archive/test_journal
  archive/test_row_codec
  archive/test_work_queue
  base/test_decimal
  data/test_datasets
  data/test_split
  data/test_trajectories
  data/test_sources
  expr/test_expressions
  kernels/test_kernels
  models/test_conformance
  models/test_energy_models
  models/test_learned_plane
  models/test_predictor
  models/test_splitting
  ode/test_integrator
  optim/test_optimisers
  plan/test_fuzz_keys
  plan/test_plans
  plan/test_spaces
  readers/test_fuzz_readers
  readers/test_text_reader
  run/test_checkpoints
  search/test_strategy
  settings/test_key_table
  shooting/test_shooting
  symbolic/test_symbolic
  systems/test_systems
  train/test_loss
  train/test_trainer_parts
)
foreach(path IN LISTS unit_tests)
  cmake_path(GET path FILENAME name)
  add_executable(${name} unit/${path}.c)
  target_include_directories(${name} PRIVATE .)
  target_link_libraries(${name} PRIVATE symsweep_program PkgConfig::CMOCKA)
  add_test(NAME ${name} COMMAND ${name})
endforeach()
# The slowest tests start first.
set_tests_properties(test_conformance test_energy_models test_journal PROPERTIES COST 100)

symsweep_add_kernel_library(kernels_probe
  SOURCES unit/kernels/kernels_probe.c LIBRARIES module_kernels)
symsweep_link_kernels(test_kernels probe kernels_probe kernels_kernels)

get_property(manifest GLOBAL PROPERTY SYMSWEEP_MANIFEST)
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/manifest.cmake "${manifest}")
add_test(NAME includes COMMAND ${CMAKE_COMMAND} -Dsource_directory=${PROJECT_SOURCE_DIR}/src
  -Dmanifest=${CMAKE_CURRENT_BINARY_DIR}/manifest.cmake -P ${CMAKE_CURRENT_SOURCE_DIR}/check_includes.cmake)

set(benchmarks
  bench_datasets
  bench_peak
  bench_phases
  bench_plans
  bench_predict
)
foreach(name IN LISTS benchmarks)
  add_executable(${name} bench/${name}.c)
  target_link_libraries(${name} PRIVATE symsweep_program)
endforeach()
target_compile_options(bench_peak PRIVATE -ffp-contract=fast)
