/* What the command line knows about a run, decoded from the result of the RPC method run.get.
 *
 * watch.c asks for the description, and the modules that show progress and print reports read this struct. */
#pragma once

#include "common/base/error.h"

typedef enum {
    RUN_STATE_UNKNOWN, /* one that only a coordinator of a newer release knows */
    RUN_STATE_QUEUED,
    RUN_STATE_RUNNING,
    RUN_STATE_SUCCEEDED,
    RUN_STATE_FAILED,
    RUN_STATE_CANCELLED,
} RunState;

/* All pointers point into `description`, of which the summary holds a reference. */
typedef struct {
    json_t *description; /* the result of run.get, whole */

    int64_t id;
    const char *collection;
    const char *source; /* the name of the collection's connection */
    RunState state;
    const char *state_name; /* `state` as the coordinator spells it */
    bool is_finished;
    bool is_of_set; /* its collection is a table set, and it has been planned */
    int64_t elapsed_ms;

    /* What the run is waiting for. */
    const char *throttled_until; /* a time in UTC, or NULL unless a rate limit has paused its connection */
    const char *waits_for;       /* the name of another collection, or NULL */
    bool has_followers_to_start; /* it has succeeded, but some runs that are to follow it have not started yet */

    /* How far its read has come. */
    int64_t batches; /* 0 until it is planned */
    int64_t batches_done;
    int64_t batches_retrying;
    int64_t rows_read;      /* by the batches that are done */
    int64_t rows_in_flight; /* by the batches that are being read */

    /* For a run of a table set. */
    int64_t tables_covered;
    int64_t tables_unchanged; /* of those, the ones that it had no need to read */
    int64_t tables_done;      /* so far, if it is going table by table */

    /* Its outcome. */
    const json_t *tables;       /* an array with an object for each table: `target_table`, `rows_read` and so on */
    const json_t *notices;      /* an array of sentences for the user */
    const json_t *next_run_ids; /* an array of the runs that continue or follow it */

    /* For a run of `tidemark verify`. */
    bool is_verification;
    const json_t *verified_tables; /* an array with the findings for each table; NULL until it has compared them */
    int64_t verified_rows;         /* how many rows the source has */
} RunSummary;

/* Decodes a result of run.get, and takes a reference of its own to it. A member that is absent reads as NULL, 0 or
 * false, since most apply only in some states. */
RunSummary *run_summary_new(json_t *description);
void run_summary_free(RunSummary *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RunSummary, run_summary_free)

/* Rebuilds the error that a failed run ended with, with its class and its setting. The caller frees it. */
GError *run_summary_error(const RunSummary *run);
