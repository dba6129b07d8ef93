/* What a worker answers to each kind of task request.
 *
 *   kind            result
 *   TASK_SETTLE     Receipt
 *   TASK_PLAN       PlanResult
 *   TASK_READ       ReadResult
 *   TASK_MERGE      MergeResult
 *   TASK_COMPARE    Verification
 *   TASK_PREPARE    PrepareResult
 *   TASK_WRITE      WriteResult
 *   TASK_PUBLISH    PublishResult
 *   TASK_CLEAN_UP   an empty object
 *   TASK_PEEK       PeekResult
 *   TASK_SWEEP      SweepResult
 *   TASK_REPLICATION_SLOT  ReplicationSlotReport
 *
 * The result of every other kind is JSON that the coordinator passes on as it is: to the caller of an RPC method, or
 * for TASK_SUBSCRIBE back to the connector. */
#pragma once

#include "common/config/set_table.h"
#include "common/protocol/run_context.h"

/* What a publish has done to one table. Each row that was read or added is in exactly one of the five counts after
 * `added`. They become a row of tidemark.run_table. */
typedef struct {
    char *table;        /* as schema.table */
    int64_t added;      /* by transformers, beyond one row for each that was read */
    int64_t written;    /* inserted or updated, or a tombstone that removed a row */
    int64_t unchanged;  /* the table had it already */
    int64_t skipped;    /* by a condition or a match */
    int64_t superseded; /* by a newer version, or by another batch's copy */
    int64_t rejected;   /* it became a dead letter */
    int64_t deleted;    /* rows of the table that were removed or marked */
    bool is_unmade;     /* the table does not exist yet, because no row has shown its columns */
} TableCounts;

DECLARE_CODEC(TableCounts, table_counts, TABLE_COUNTS_CODEC)

/* How a table follows the source's deletes, from the least to the most. Users see it in tidemark.status.deletes. */
typedef enum { DELETES_UNKNOWN, DELETES_NEVER, DELETES_TOMBSTONES, DELETES_COMPLETE_READS, DELETES_EVERY_RUN } Deletes;

typedef struct {
    GPtrArray *tables; /* of TableCounts */
    Names *notices;
    Deletes deletes;        /* the least among the tables */
    bool wants_second_read; /* another complete read is to follow at once */

    /* No row has changed, because the read was not enough to make a right copy. The table's record in the target tells
     * the next plan how closely to look. */
    bool needs_new_plan;
} PublishResult;

DECLARE_CODEC(PublishResult, publish_result, PUBLISH_RESULT_CODEC)

/* What the target says of the last publish that landed. See worker/load/core/receipt.h. */
typedef struct {
    char *staging_name;    /* of that publish; NULL if there has been none */
    PublishResult *counts; /* its result; NULL if there has been none */

    /* Settling adds these. */
    bool is_intact;    /* no table has been dropped, replaced or emptied since */
    GPtrArray *tables; /* of TableState */
    json_t *relatives; /* {first name: receipt} for the other collections among TaskRequest.doubts; or NULL */

    /* Locking adds this: what a write-back stored when it last filled its outbox, or NULL. */
    json_t *outbox;
} Receipt;

DECLARE_CODEC(Receipt, receipt, RECEIPT_CODEC)

typedef struct {
    char *staging_name;
    Plan *plan;
    json_t *batches;           /* the plan's specs. If run_goes_by_table(), the first names of the tables instead */
    GPtrArray *matched_tables; /* of SetTable, for a table set */
} PlanResult;

DECLARE_CODEC(PlanResult, plan_result, PLAN_RESULT_CODEC)

typedef struct {
    int64_t rows;
    Accumulator *accumulator;
    json_t *added;     /* the specs of further batches */
    json_t *remainder; /* the spec of a batch that goes on where this one stopped; or NULL */
} ReadResult;

DECLARE_CODEC(ReadResult, read_result, READ_RESULT_CODEC)

typedef struct {
    json_t *state; /* from the connector's `merge` hook */
} MergeResult;

DECLARE_CODEC(MergeResult, merge_result, MERGE_RESULT_CODEC)

typedef struct {
    json_t *batches; /* the numbers of the outbox's batches that are to be sent */
} PrepareResult;

DECLARE_CODEC(PrepareResult, prepare_result, PREPARE_RESULT_CODEC)

typedef struct {
    bool has_more; /* the batch is not finished, and is to be handed out again */
} WriteResult;

DECLARE_CODEC(WriteResult, write_result, WRITE_RESULT_CODEC)

typedef struct {
    char *change_marker; /* differs from the last one if something is new, and is empty if surely nothing is */
    int64_t wait_ms;     /* until the next look */
    char *memo;          /* what the connector wants to be told at its next look; or NULL */
    bool is_blind;       /* the source may have changes that the marker does not show */
} PeekResult;

DECLARE_CODEC(PeekResult, peek_result, PEEK_RESULT_CODEC)

typedef struct {
    int64_t dropped; /* staging tables */
} SweepResult;

DECLARE_CODEC(SweepResult, sweep_result, SWEEP_RESULT_CODEC)

/* What has become of a replication slot. tidemark.replication_slot_store() reads it too. */
typedef struct {
    bool is_dropped;       /* the rest is then not set */
    bool is_usable;        /* it exists, and the source still has the log that it needs */
    int64_t held_bytes;    /* of log that the source keeps for it */
    int64_t pending_bytes; /* of that log, after the position that has been confirmed */
    bool has_limit;
    int64_t limit_bytes; /* beyond which the source gives a slot up */
} ReplicationSlotReport;

DECLARE_CODEC(ReplicationSlotReport, replication_slot_report, REPLICATION_SLOT_REPORT_CODEC)
