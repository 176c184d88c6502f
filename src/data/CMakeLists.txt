symsweep_add_module(data
  SOURCES
    box.c
    dataset.c
    orbits.c
    recording.c
    sampler.c
    source.c
    trajectories.c
  HEADERS
    box.h
    dataset.h
    recording.h
    sampler.h
    source.h
  DEPENDS backends expr ode systems xxhash
)
