// The search of model=auto: the direct fits, then halving among the networks, then deeper variants.
#pragma once

#include "search/results.h"

void auto_search_run(SearchPass *pass, CandidateList candidates);
const char *auto_search_format_rounds(Arena *arena, CandidateList candidates);
double auto_search_estimate_cost(Arena *arena, CandidateList candidates);
