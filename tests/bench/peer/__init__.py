"""Every model in JAX, initialised with the parameters and data of a run in an archive."""

import os

# One core for both sides. JAX counts its threads when it first computes, and unpinned it can hang in a solve.
os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
