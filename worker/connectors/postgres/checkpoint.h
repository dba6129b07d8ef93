/* What the last successful run of a PostgreSQL collection has left for the next one.
 *
 * Each part is put into the plan's accumulator by the file that checks it, which is named beside it below. A checkpoint
 * that an operator or an older release has written lacks some parts, and is trusted as far as those go. */
#pragma once

#include "worker/connectors/postgres/server.h"
#include "worker/interface/connector.h"

/* Two hashes that together show whether ALTER TABLE has rewritten a table. Either may be NULL. */
typedef struct {
    const char *columns; /* changes when a column's entry in the catalog does */
    const char *files;   /* changes when a table is given new files */
} RewriteHashes;

/* The labels of all enum types that a relation's columns use. */
typedef struct {
    bool is_known;
    int64_t last_id;  /* the highest oid of any label */
    const char *hash; /* of the labels */
} EnumLabels;

/* A pattern of commits and rollbacks that a run has left in the server's commit log. */
typedef struct {
    const json_t *json;  /* all of it, for SQL to read; NULL if there is no mark */
    const char *started; /* the life of the server in which it was made */
    int64_t end_xid;     /* the first transaction id after it */
} HistoryMark;

/* The pointers are borrowed from the stored JSON, and NULL for a part that it lacks. */
typedef struct {
    bool exists;             /* false for a complete read, which has none of the rest */
    const json_t *positions; /* {watermark field: the highest value that was read} */

    /* xmin_scan.c */
    const char *snapshot;     /* the run's snapshot, as the text of a pg_snapshot */
    const json_t *partitions; /* the oids of the table's partitions */

    /* watermark_scan.c */
    const json_t *floors; /* {transaction that was open: the positions that its rows cannot be below} */

    /* definition.c */
    const char *derivation; /* a hash of the views, functions, types and expressions that give rows their values */
    RewriteHashes rewrite;
    EnumLabels labels;
    const json_t *attached; /* the oids of the partitions that were attached, and not created in place */

    /* survey.c, by way of definition.c */
    const char *outline;
    int64_t writes; /* the rows written in a large table, by the server's statistics; or 0 */

    /* log/log_follow.c */
    const json_t *log_table;

    /* changes.c */
    const json_t *column_names; /* {attnum: name}, if a route keeps history by the log */

    /* history.c */
    bool knows_server;
    ServerLife life;  /* of the server that was read */
    int64_t next_xid; /* the server's next transaction id at that time */
    HistoryMark mark;
} PostgresCheckpoint;

/* Decodes a stored checkpoint. `json` may be NULL. */
PostgresCheckpoint postgres_checkpoint_from_json(const json_t *json);

/* Decodes {columns, files}, which may be NULL. The result borrows from it. */
RewriteHashes postgres_checkpoint_decode_rewrite(const json_t *json);

/* Makes the run a complete read, by setting Plan.ignores_checkpoint, and gives the user `notice` unless that is NULL.
 * Does nothing if the run is a complete read already, so the user is told only the first reason. */
void postgres_checkpoint_discard(const PostgresCheckpoint *checkpoint, Plan *plan, const char *notice);
