symsweep_add_module(query
  SOURCES
    factors.c
    filter.c
  HEADERS
    factors.h
    filter.h
  DEPENDS systems data evaluate settings archive
)
