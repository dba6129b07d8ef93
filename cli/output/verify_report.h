/* The outcome of a verification, for people. Both take a run that has succeeded, as `run.get` describes it. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

void verdict_print(const json_t *run);

/* True also for a run that is no verification. */
bool verdict_is_good(const json_t *run);
