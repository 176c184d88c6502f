# Finds the third-party libraries, and gives each the name by which a module's DEPENDS refers to it.
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

find_package(OpenMP REQUIRED COMPONENTS C)
symsweep_add_dependency(openmp LIBRARIES OpenMP::OpenMP_C HEADERS omp.h)

find_package(MPI REQUIRED COMPONENTS C)
symsweep_add_dependency(libmpi LIBRARIES MPI::MPI_C HEADERS mpi.h)

# A serial HDF5 is preferred, because libsymsweep then needs no MPI. On Debian, h5cc may lead to a parallel one.
if(NOT HDF5_ROOT AND NOT DEFINED ENV{HDF5_ROOT} AND NOT DEFINED ENV{CONDA_PREFIX})
  pkg_check_modules(SERIAL_HDF5 QUIET IMPORTED_TARGET hdf5-serial)
endif()
if(SERIAL_HDF5_FOUND)
  set(hdf5_libraries PkgConfig::SERIAL_HDF5)
else()
  find_package(HDF5 REQUIRED COMPONENTS C)
  set(hdf5_libraries HDF5::HDF5)
  if(HDF5_IS_PARALLEL)
    list(APPEND hdf5_libraries MPI::MPI_C)
  endif()
endif()
symsweep_add_dependency(hdf5 LIBRARIES ${hdf5_libraries} HEADERS hdf5.h)

pkg_check_modules(NUMERICS IMPORTED_TARGET openblas lapacke)
if(NOT NUMERICS_FOUND) # Outside Debian, OpenBLAS contains LAPACKE.
  pkg_check_modules(NUMERICS REQUIRED IMPORTED_TARGET openblas)
endif()
symsweep_add_dependency(blas LIBRARIES PkgConfig::NUMERICS HEADERS cblas.h lapacke.h)

pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)
symsweep_add_dependency(xxhash LIBRARIES PkgConfig::XXHASH HEADERS xxhash.h)

pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1)
symsweep_add_dependency(yaml LIBRARIES PkgConfig::YAML HEADERS yaml.h)

pkg_check_modules(ZIP REQUIRED IMPORTED_TARGET libzip)
symsweep_add_dependency(zip LIBRARIES PkgConfig::ZIP HEADERS zip.h)

pkg_check_modules(POPT REQUIRED IMPORTED_TARGET popt)
symsweep_add_dependency(popt LIBRARIES PkgConfig::POPT HEADERS popt.h)

include(${CMAKE_CURRENT_LIST_DIR}/FetchedDependencies.cmake)

# This is last, because it depends on the include directories of the others.
include(${CMAKE_CURRENT_LIST_DIR}/Iconv.cmake)
