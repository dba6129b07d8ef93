/* What the planner tells the batches of a read: one context for them all, and a spec for each.
 *
 * A batch runs in another process, and often on another machine, so both travel as JSON and are stored with the run.
 * The structs own nothing. They borrow from the planner's data or from the JSON that they were decoded from. */
#pragma once

#include "worker/connectors/postgres/server.h"

/* How a table was stored when the read was planned. A batch must find it unchanged. */
typedef struct {
    int64_t id;               /* the table's oid */
    bool may_have_children;   /* it is of a kind that can have partitions or inheritance children */
    const json_t *partitions; /* the oids of those that it has, at any depth, in rising order */
} TableStorage;

typedef struct {
    /* What is read. */
    const char *table;     /* the quoted name; NULL for a query, which may hold a secret and so stays in the settings */
    const json_t *columns; /* the names of the columns */
    const json_t *column_numbers; /* each one's attnum in the table or view that it comes from */
    const char *shape;            /* a hash of their names and types, from relation_hash_shape() */
    bool is_binary;               /* COPY's binary format is used, and not its text format */
    bool has_row_security;        /* policies are to apply. Otherwise a policy fails the read */

    /* Which rows are read, and what is selected of them. */
    const char *filter;       /* a SQL condition; "true" for a complete read */
    const json_t *watermarks; /* a SQL expression of type text for each watermark field; NULL if none is followed */
    const char *checksums;    /* for `verify`: a select list, grouped by its first item, in place of `columns` */

    /* The snapshot that all batches share. Both are NULL if each batch takes its own. */
    const char *snapshot_id;     /* for SET TRANSACTION SNAPSHOT */
    const char *snapshot_holder; /* the virtual id of the transaction that keeps it open */

    /* What a batch must check, because a snapshot does not cover it. */
    bool is_table; /* and so `storage` is set. False for a view or a query */
    TableStorage storage;
    bool may_gain_partitions;   /* a batch cannot leave out partitions that are attached later, so it looks for them */
    const json_t *nullable_key; /* the key's names, if only a look at the rows has shown that it holds no NULL */
    ServerLife life;            /* of the server whose history was checked; `started` is NULL if none was */

    bool needs_mark; /* one of the batches leaves a mark in the server's commit log; see history.h */

    bool reads_log;         /* the one batch takes its rows from the log, and not from the table */
    const json_t *log_plan; /* of a table that stands alone and has a slot. log/log_setup.h puts it there. Or NULL */
} PostgresContext;

typedef struct {
    const char *where; /* a SQL condition. Every row of the relation meets that of exactly one batch */
    bool leaves_mark;  /* this is the batch that calls history_leave_mark() */
    bool reads_slot;   /* this is the first batch of a table that has a slot of its own */

    /* This is the batch that calls log_states_emit(), and the members of the TablePast for that. */
    bool lists_states;
    bool may_be_rewritten;
    const json_t *former_names;
} PostgresBatchSpec;

/* Each `_to_json` returns a new object, and each `_from_json` a struct that borrows from `json`. A member that is NULL
 * is left out of the JSON, and one that is absent from the JSON is decoded as NULL or false. */
json_t *postgres_context_to_json(const PostgresContext *context);
PostgresContext postgres_context_from_json(const json_t *json);

json_t *postgres_batch_spec_to_json(const PostgresBatchSpec *spec);
PostgresBatchSpec postgres_batch_spec_from_json(const json_t *json);
