/* What a coordinator asks a worker to do. task_result.h has the answers.
 *
 * On the wire a request is one flat JSON object, with the members of its kind beside those of its RunContext. */
#pragma once

#include "common/protocol/run_context.h"

typedef enum {
    /* The steps of a run, in their order. See coordinator/run/run_internal.h. */
    TASK_SETTLE,
    TASK_PLAN,
    TASK_READ,
    TASK_MERGE,
    TASK_COMPARE,
    TASK_PREPARE,
    TASK_WRITE,
    TASK_PUBLISH,
    TASK_CLEAN_UP,

    /* Tasks that belong to no run. */
    TASK_CHECK,            /* tries a connection, or makes a collection's first request */
    TASK_DESCRIBE,         /* lists the connectors that are installed on the worker */
    TASK_DISCOVER,         /* lists the tables that a connection offers */
    TASK_PREVIEW,          /* shows the first rows as they would land */
    TASK_DEAD_LETTERS,     /* lists a collection's dead letters */
    TASK_PEEK,             /* looks whether something new has arrived at the source */
    TASK_SUBSCRIBE,        /* has the source call us when something arrives */
    TASK_QUERY,            /* answers a live query */
    TASK_WRITE_LIVE,       /* writes rows straight to the source */
    TASK_REPLICATION_SLOT, /* measures one, or drops it */
    TASK_SWEEP,            /* drops the staging tables that no run owns */
} TaskKind;

/* The name of a kind on the wire, in logs, and as a run's `step`. */
const char *task_kind_name(TaskKind kind);

/* One attempt at one batch, for TASK_READ and TASK_WRITE. */
typedef struct {
    int64_t number;   /* from 1 */
    int64_t attempt;  /* from 1. A write has none */
    int64_t failures; /* of the attempts before this one */
    json_t *spec;     /* the connector's, from Plan.batches. A write has none */
} BatchAttempt;

extern const Codec BATCH_ATTEMPT_CODEC;

/* The attempt whose rows count for a batch. */
typedef struct {
    int64_t batch;
    int64_t attempt;
    int64_t rows;
    int64_t chain;         /* numbers a batch and its remainders together, in source order. No row comes twice in one */
    int64_t overlap_group; /* chains of one group may hold the same row */
    bool is_discarded;     /* a later batch of its chain has asked for the chain's rows to be left out */
} BatchResult;

extern const Codec BATCH_RESULT_CODEC;

/* What all batches of a run have brought, for TASK_COMPARE, TASK_PREPARE and TASK_PUBLISH. */
typedef struct {
    GPtrArray *batches;  /* of BatchResult, in source order */
    Accumulator *merged; /* of all batches. Its watermarks, state and items are left out */
    json_t *positions;   /* {item: checkpoint}, from accumulator_to_positions() */
} ReadOutcome;

DECLARE_CODEC(ReadOutcome, read_outcome, READ_OUTCOME_CODEC)

/* The number of rows that the batches have read, those of discarded batches included. */
int64_t read_outcome_count_rows(const ReadOutcome *outcome);

/* A run that may have landed tables of the same table set, for TASK_SETTLE. See migrations/functions/table_set.sql. */
typedef struct {
    int64_t run;
    char *first_name; /* of its collection, which is the set or one of its tables */
    char *staging_name;
} Doubt;

extern const Codec DOUBT_CODEC;

typedef enum { SUBSCRIPTION_CREATE, SUBSCRIPTION_RENEW, SUBSCRIPTION_CANCEL } SubscriptionVerb;
extern const char *const SUBSCRIPTION_VERB_NAMES[SUBSCRIPTION_CANCEL + 1];

typedef enum { LIVE_WRITE, LIVE_REMOVE, LIVE_REMOVE_ALL } LiveWriteVerb;

/* Only the members for the request's kind are set. */
typedef struct {
    TaskKind kind;
    int64_t number;  /* grows with each request of one coordinator; 0 where a command runs the task itself */
    RunContext *run; /* never NULL */

    GPtrArray *doubts;   /* TASK_SETTLE: of Doubt */
    BatchAttempt batch;  /* TASK_READ and TASK_WRITE */
    json_t *states;      /* TASK_MERGE: the `state` of the plan's accumulator, and then of each batch's */
    ReadOutcome outcome; /* TASK_COMPARE, TASK_PREPARE and TASK_PUBLISH */
    int64_t limit;       /* TASK_PREVIEW and TASK_DEAD_LETTERS: the most rows */
    char *records;       /* TASK_PREVIEW: JSON text to read in place of the source; or NULL */
    Names *set_tables;   /* TASK_DEAD_LETTERS: the first names of the tables of a table set; or NULL */
    Names *active;       /* TASK_SWEEP: the first names of the collections whose staging must stay */

    struct {
        int64_t patience_ms; /* how long the task may wait for something new */
        int64_t idle_ms;     /* since the collection's last run ended */
        char *memo;          /* from the PeekResult before, if no run has been started since; or NULL */
    } peek;

    struct {
        SubscriptionVerb verb;
        json_t *last; /* what the connector returned the last time; or NULL */
    } subscription;

    /* The slot is at RunContext.source. If its collection now reads by other settings, those are RunContext.target. */
    struct {
        char *name;
        bool drops; /* unless those other settings lead to the same database */
    } replication_slot;

    struct {
        json_t *params; /* of the RPC method, for TASK_QUERY */
        char *stream;   /* names the coordinator's connection to the client, which gets the rows as they come */
    } live;

    struct {
        LiveWriteVerb verb;
        json_t *rows;    /* one string, in which each row's JSON text is followed by a NUL */
        char *id;        /* from which the rows' idempotency keys are made */
        bool is_partial; /* a failure is to be reported in the result, beside what was done before it */
    } live_write;
} TaskRequest;

/* Returns a request of a kind, which takes over `run`. */
TaskRequest *task_request_new(TaskKind kind, RunContext *run);
void task_request_free(TaskRequest *request);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TaskRequest, task_request_free)

/* Encodes all but `number`, which the coordinator adds as `task` when it sends the request. */
json_t *task_request_to_json(const TaskRequest *request);

/* Fails with ERROR_PERMANENT if the request lacks a member that its kind needs, or has one of the wrong type. */
TaskRequest *task_request_from_json(const json_t *json, GError **error);
