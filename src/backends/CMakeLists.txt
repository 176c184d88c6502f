symsweep_add_module(backends
  SOURCES
    backend.c
  HEADERS
    backend.h
    cpu/simd.h
    tile.h
)
