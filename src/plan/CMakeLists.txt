symsweep_add_module(plan
  SOURCES
    expansion.c
    input_files.c
    plan.c
    preflight.c
    sweep_file.c
    yaml_loader.c
  HEADERS
    expansion.h
    input_files.h
    plan.h
    sweep_file.h
    yaml_loader.h
  DEPENDS models systems data readers settings yaml iconv
)
