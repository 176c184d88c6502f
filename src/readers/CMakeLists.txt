symsweep_add_module(readers
  SOURCES
    array_layout.c
    column_map.c
    delimited_text.c
    hdf5_reader.c
    registry.c
    text_reader.c
  HEADERS
    array_layout.h
    column_map.h
    delimited_text.h
    hdf5_reader.h
    registry.h
    text_reader.h
  DEPENDS io expr data hdf5 csv
)
