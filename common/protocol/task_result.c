#include "common/protocol/task_result.h"

/* A publish's result is stored in the receipt, and tidemark.run_land() reads it by these keys. */
static const Member TABLE_COUNTS_MEMBERS[] = {
    {"table", MEMBER_TEXT(TableCounts, table), .is_required = true},
    {"added", MEMBER_INTEGER(TableCounts, added), .is_required = true},
    {"written", MEMBER_INTEGER(TableCounts, written), .is_required = true},
    {"unchanged", MEMBER_INTEGER(TableCounts, unchanged), .is_required = true},
    {"skipped", MEMBER_INTEGER(TableCounts, skipped), .is_required = true},
    {"superseded", MEMBER_INTEGER(TableCounts, superseded), .is_required = true},
    {"rejected", MEMBER_INTEGER(TableCounts, rejected), .is_required = true},
    {"deleted", MEMBER_INTEGER(TableCounts, deleted), .is_required = true},
    {"is_unmade", MEMBER_FLAG(TableCounts, is_unmade)},
    {},
};
const Codec TABLE_COUNTS_CODEC = {"a table's counts", sizeof(TableCounts), TABLE_COUNTS_MEMBERS};

static const char *const DELETES_NAMES[] = {
    [DELETES_NEVER] = "never",
    [DELETES_TOMBSTONES] = "tombstones",
    [DELETES_COMPLETE_READS] = "complete_reads",
    [DELETES_EVERY_RUN] = "every_run",
};

static const Member PUBLISH_MEMBERS[] = {
    {"tables", MEMBER_LIST(PublishResult, tables, TABLE_COUNTS_CODEC), .is_required = true},
    {"notices", MEMBER_NAMES(PublishResult, notices), .is_required = true, .is_never_null = true},
    {"deletes", MEMBER_CHOICE(PublishResult, deletes, DELETES_NAMES)},
    {"again", MEMBER_FLAG(PublishResult, wants_second_read)},
    {"replan", MEMBER_FLAG(PublishResult, needs_new_plan)},
    {},
};
const Codec PUBLISH_RESULT_CODEC = {"the result of a publish", sizeof(PublishResult), PUBLISH_MEMBERS};

static const Member RECEIPT_MEMBERS[] = {
    {"load", MEMBER_TEXT(Receipt, staging_name)},
    {"counts", MEMBER_STRUCT(Receipt, counts, PUBLISH_RESULT_CODEC)},
    {"intact", MEMBER_FLAG(Receipt, is_intact)},
    {"tables", MEMBER_LIST(Receipt, tables, TABLE_STATE_CODEC)},
    {"prepared", MEMBER_OBJECT(Receipt, outbox)},
    {"relatives", MEMBER_OBJECT(Receipt, relatives)},
    {},
};
const Codec RECEIPT_CODEC = {"a receipt", sizeof(Receipt), RECEIPT_MEMBERS};

static const Member PLAN_MEMBERS[] = {
    {"load", MEMBER_TEXT(PlanResult, staging_name), .is_required = true},
    {"plan", MEMBER_STRUCT(PlanResult, plan, PLAN_CODEC), .is_required = true},
    {"batches", MEMBER_ARRAY(PlanResult, batches), .is_required = true},
    {"members", MEMBER_LIST(PlanResult, matched_tables, SET_TABLE_CODEC)},
    {},
};
const Codec PLAN_RESULT_CODEC = {"the result of planning", sizeof(PlanResult), PLAN_MEMBERS};

static const Member READ_MEMBERS[] = {
    {"rows", MEMBER_INTEGER(ReadResult, rows), .is_required = true},
    {"accumulator", MEMBER_STRUCT(ReadResult, accumulator, ACCUMULATOR_CODEC), .is_required = true},
    {"added", MEMBER_ARRAY(ReadResult, added), .is_required = true, .is_never_null = true},
    {"remainder", MEMBER_ANY(ReadResult, remainder)},
    {},
};
const Codec READ_RESULT_CODEC = {"the result of a read", sizeof(ReadResult), READ_MEMBERS};

static const Member MERGE_MEMBERS[] = {
    {"state", MEMBER_OBJECT(MergeResult, state), .is_required = true},
    {},
};
const Codec MERGE_RESULT_CODEC = {"the result of a merge", sizeof(MergeResult), MERGE_MEMBERS};

static const Member PREPARE_MEMBERS[] = {
    {"batches", MEMBER_ARRAY(PrepareResult, batches), .is_never_null = true},
    {},
};
const Codec PREPARE_RESULT_CODEC = {"the result of preparing", sizeof(PrepareResult), PREPARE_MEMBERS};

static const Member WRITE_MEMBERS[] = {
    {"more", MEMBER_FLAG(WriteResult, has_more)},
    {},
};
const Codec WRITE_RESULT_CODEC = {"the result of a write", sizeof(WriteResult), WRITE_MEMBERS};

static const Member PEEK_MEMBERS[] = {
    {"mark", MEMBER_TEXT(PeekResult, change_marker), .is_required = true},
    {"wait_ms", MEMBER_INTEGER(PeekResult, wait_ms), .is_required = true},
    {"memo", MEMBER_TEXT(PeekResult, memo)},
    {"blind", MEMBER_FLAG(PeekResult, is_blind)},
    {},
};
const Codec PEEK_RESULT_CODEC = {"the result of a peek", sizeof(PeekResult), PEEK_MEMBERS};

static const Member SWEEP_MEMBERS[] = {
    {"dropped", MEMBER_INTEGER(SweepResult, dropped), .is_required = true},
    {},
};
const Codec SWEEP_RESULT_CODEC = {"the result of a sweep", sizeof(SweepResult), SWEEP_MEMBERS};

static const Member REPLICATION_SLOT_REPORT_MEMBERS[] = {
    {"is_dropped", MEMBER_FLAG(ReplicationSlotReport, is_dropped)},
    {"is_usable", MEMBER_FLAG(ReplicationSlotReport, is_usable)},
    {"held_bytes", MEMBER_INTEGER(ReplicationSlotReport, held_bytes)},
    {"pending_bytes", MEMBER_INTEGER(ReplicationSlotReport, pending_bytes)},
    {"has_limit", MEMBER_FLAG(ReplicationSlotReport, has_limit)},
    {"limit_bytes", MEMBER_INTEGER(ReplicationSlotReport, limit_bytes)},
    {},
};
const Codec REPLICATION_SLOT_REPORT_CODEC = {"a report on a replication slot", sizeof(ReplicationSlotReport),
                                             REPLICATION_SLOT_REPORT_MEMBERS};
