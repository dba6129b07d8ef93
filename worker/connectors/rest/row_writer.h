/* What the steps of writing to a REST API share: the state of one call of the `write` hook, and that of each row.
 *
 * row_steps.c decides which request a row needs. write_request.c builds it, write_send.c sends it, and write_answer.c
 * reads what became of each row, with the help of write_complaint.c. row_lookup.c asks the API what it has. */
#pragma once

#include "worker/connectors/rest/target_settings.h"

typedef struct {
    Api *api;
    const RestTarget *target;
    const WriteRequest *delivery;
    bool has_written; /* a request may have changed something in the API */
    bool has_asked;   /* a request of any kind has been started */
} RowWriter;

typedef enum {
    OUTCOME_NONE,     /* no answer has said anything about the row */
    OUTCOME_TAKEN,    /* it was written, or removed */
    OUTCOME_GONE,     /* the API has no row at that address */
    OUTCOME_DECLINED, /* the API would not take it, which may be for the state of the API's own row */
    OUTCOME_INVALID,  /* it cannot be sent, or the API would not take its values */
} OutcomeKind;

/* What one request made of one row. It owns its texts. */
typedef struct {
    OutcomeKind kind;
    char *reason;  /* why the row was not taken */
    char *id;      /* what the answer has at `remote_id`, or NULL */
    char *version; /* what it has at `remote_version`, or NULL */
} Outcome;

typedef enum { STEP_DONE, STEP_CREATE, STEP_UPDATE, STEP_REMOVE } RowStep;

/* A row on its way to the API. It owns its texts. */
typedef struct {
    OutgoingRow *outgoing;
    RowStep step;      /* the request that it needs next */
    int request_count; /* how many it has been in */
    char *id;          /* ${remote_id}, or NULL */
    char *version;     /* ${remote_version}, or NULL */
    Outcome outcome;   /* of its last request */

    /* It came with a version, so another one means that the API's row has changed since we last knew it. */
    bool has_known_version;

    /* `id` is from before a removal that got no answer, so the API may or may not have a row under it. */
    bool has_former_id;

    /* What has happened to it in this call. */
    bool is_proven_absent; /* the API was found not to have it */
    bool is_created;       /* a create has been sent */
    char *create_refusal;  /* why that create was not taken, or NULL */
} TargetRow;

/* The rows that go in one request. */
typedef struct {
    TargetRow **rows;
    size_t count;
} RowGroup;
