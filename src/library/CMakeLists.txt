symsweep_add_module(library
  SOURCES
    api_guard.c
    archives.c
    arrays.c
    columns.c
    evaluation.c
    evaluator_pool.c
    groups.c
    models.c
  HEADERS
    api_guard.h
    archive_handle.h
    evaluator_pool.h
  DEPENDS backends models systems data settings archive query
)
