symsweep_add_module(io
  SOURCES
    files.c
    hdf.c
    hdf_arrays.c
    hdf_copy.c
    hdf_library.c
  HEADERS
    files.h
    hdf.h
    hdf_arrays.h
    hdf_copy.h
    hdf_library.h
  DEPENDS hdf5 xxhash
)
