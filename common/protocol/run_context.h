/* What every task of one run is told: whose run it is, where it starts from, and what its earlier steps have found.
 *
 * The coordinator gets the first part from tidemark.run_adopt(), and adds to it as the run goes on. A task that belongs
 * to no run, such as a preview, has a RunContext too, with only the members that it needs. */
#pragma once

#include "common/config/collection.h"
#include "common/protocol/plan.h"

/* A read of a part of the source, in place of what follows the checkpoint. It leaves the checkpoint as it is. */
typedef struct {
    char *from;     /* the lowest watermark, or NULL */
    char *to;       /* the watermark that ends it, and is not part of it; or NULL */
    char *column;   /* whose values `from` and `to` are, in place of the watermark's; or NULL */
    bool is_replay; /* the rows come from the collection's dead letters, and not from its source */
} RunRange;

/* See worker/task/verify.c. */
typedef enum { PASS_FIRST, PASS_ROWS, PASS_RECENT } VerifyPass;

/* The state of a verification between its passes, and in the end its result. */
typedef struct {
    VerifyPass pass; /* the next. In a result, PASS_FIRST means that there is none */
    int64_t limit;   /* the most keys to list */
    char *filter;    /* SQL for the source's rows that are still in doubt; or NULL for all */
    int64_t rows;    /* that have been compared so far */
    json_t *tables;  /* the findings, as the RPC reply has them; NULL before the end */
    Names *notices;  /* of the pass that has just ended */
} Verification;

DECLARE_CODEC(Verification, verification, VERIFICATION_CODEC)

/* How closely a run looks at the rows that its watermark or snapshot leaves unread. See worker/load/mirror/mirror.h. */
typedef enum { READ_COUNT, READ_LIST, READ_ALL } ReadDepth;
extern const char *const READ_DEPTH_NAMES[READ_ALL + 1];

/* What settling has found out about the table of one route, and what planning must know of it. */
typedef struct {
    bool follows_deletes; /* it would, if the source turns out to be a table */
    bool prefers_list;    /* rows have probably been deleted, so they are listed at once if that is possible */
    ReadDepth depth;
    char *notice; /* why a publish has asked for a complete read; NULL if none has */
} TableState;

extern const Codec TABLE_STATE_CODEC;

typedef struct {
    int64_t id;         /* 0 outside a run */
    int64_t token;      /* of the run's lease. It fences off the tasks of every earlier holder */
    char *installation; /* the id of Tidemark's own database; NULL for a task that must not touch a run's state */

    /* The settings, as they were when the run began. A task outside a run may lack any of these. */
    Collection *collection;
    char *identity; /* a hash of the settings that give the checkpoint its meaning */
    Connection *source;
    int64_t source_version;        /* tells the source's settings from earlier and later ones; 0 for `local` */
    Connection *target;            /* the PostgreSQL that has staging and the receipt */
    Connection *write_back_target; /* where the rows go from there; NULL unless the collection writes back */
    Names *secrets;                /* the values among the settings that must never be shown */

    /* What the user asked for. */
    RunRange *range;            /* or NULL */
    Verification *verification; /* NULL unless the run compares in place of publishing */
    bool allow_shrink;
    bool is_continuous; /* the run, or the peek, is one of the many that a continuous schedule makes */

    /* What settling has found. */
    json_t *bypassed_checkpoint; /* where the read would start, had it not been told to read everything; or NULL */

    json_t *checkpoint;    /* where the read starts; NULL for a complete read, or for a range */
    char *checkpoint_load; /* the staging name of the run that left the checkpoint, which the receipt must still have */
    bool follows_expiry;   /* the checkpoint was given up, because the source had forgotten its position */
    GPtrArray *tables;     /* of TableState, one for each route; empty for a write-back */

    /* The source's connection limit leaves room for only one session. The plan must then not keep a snapshot open in a
     * session of its own, because no batch would be able to connect. */
    bool single_session;
    bool is_replanned; /* an earlier plan of this run has been given up */

    /* Both are NULL until the run has been planned. */
    char *staging_name;
    Plan *plan;

    bool has_landed;           /* its rows have been published, and its checkpoint committed */
    json_t *landed_checkpoint; /* that checkpoint; NULL if another coordinator has worked it out */
} RunContext;

DECLARE_CODEC(RunContext, run_context, RUN_CONTEXT_CODEC)

/* Whether the run set out to read everything: it has no range, and no checkpoint that its plan goes on from. */
bool run_is_complete_read(const RunContext *run);

bool run_is_replay(const RunContext *run);

/* Whether the run is one of a table set that reads nothing itself, and has its tables run one by one. A verification, a
 * replay and a range do that. See migrations/functions/table_runs.sql. */
bool run_goes_by_table(const RunContext *run);
