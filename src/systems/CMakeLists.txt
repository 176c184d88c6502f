symsweep_add_module(systems
  SOURCES
    builtins.c
    equations.c
    system.c
  HEADERS
    builtins.h
    equations.h
    system.h
  DEPENDS expr ode
)
