symsweep_add_module(search
  SOURCES
    auto_search.c
    candidates.c
    halving.c
    results.c
    shard.c
    strategy.c
  HEADERS
    auto_search.h
    candidates.h
    halving.h
    results.h
    shard.h
    strategy.h
  DEPENDS settings run archive query plan
)
