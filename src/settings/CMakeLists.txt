symsweep_add_module(settings
  SOURCES
    axis.c
    budgets.c
    ids.c
    keys.c
    resolve.c
    values.c
  HEADERS
    axis.h
    budgets.h
    ids.h
    keys.h
    resolve.h
    settings.h
    values.h
  DEPENDS models systems data train xxhash
)
