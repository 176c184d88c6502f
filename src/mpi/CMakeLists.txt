symsweep_add_module(mpi
  SOURCES
    communicator.c
    launcher.c
  HEADERS
    communicator.h
    launcher.h
  DEPENDS libmpi
)
