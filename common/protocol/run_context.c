#include "common/protocol/run_context.h"

static const Member RANGE_MEMBERS[] = {
    {"from", MEMBER_TEXT(RunRange, from)},
    {"to", MEMBER_TEXT(RunRange, to)},
    {"column", MEMBER_TEXT(RunRange, column)},
    {"replay", MEMBER_FLAG(RunRange, is_replay)},
    {},
};
static const Codec RANGE_CODEC = {"a run's range", sizeof(RunRange), RANGE_MEMBERS};

static const char *const PASS_NAMES[] = {[PASS_ROWS] = "rows", [PASS_RECENT] = "recent"};

static const Member VERIFICATION_MEMBERS[] = {
    {"pass", MEMBER_CHOICE(Verification, pass, PASS_NAMES)},
    {"limit", MEMBER_INTEGER(Verification, limit)},
    {"filter", MEMBER_TEXT(Verification, filter)},
    {"rows", MEMBER_INTEGER(Verification, rows)},
    {"tables", MEMBER_ARRAY(Verification, tables)},
    {"notices", MEMBER_NAMES(Verification, notices)},
    {},
};

/* A verification of an empty table has compared 0 rows, and its result must say so. */
static void encode_row_count(const void *value, json_t *json)
{
    const Verification *verification = value;
    json_object_set_new(json, "rows", json_integer(verification->rows));
}

const Codec VERIFICATION_CODEC = {"a verification", sizeof(Verification), VERIFICATION_MEMBERS,
                                  .finish_encoding = encode_row_count};

const char *const READ_DEPTH_NAMES[] = {[READ_COUNT] = "count", [READ_LIST] = "list", [READ_ALL] = "all"};

static const Member TABLE_STATE_MEMBERS[] = {
    {"follows_deletes", MEMBER_FLAG(TableState, follows_deletes)},
    {"depth", MEMBER_CHOICE(TableState, depth, READ_DEPTH_NAMES), .is_required = true},
    {"notice", MEMBER_TEXT(TableState, notice)},
    {},
};
const Codec TABLE_STATE_CODEC = {"a table's state", sizeof(TableState), TABLE_STATE_MEMBERS};

/* The keys are those that the SQL functions of schema tidemark give, and that a stored subscription has. */
static const Member RUN_MEMBERS[] = {
    {"run", MEMBER_INTEGER(RunContext, id)},
    {"token", MEMBER_INTEGER(RunContext, token)},
    {"installation", MEMBER_TEXT(RunContext, installation)},
    {"collection", MEMBER_STRUCT(RunContext, collection, COLLECTION_CODEC)},
    {"identity", MEMBER_TEXT(RunContext, identity)},
    {"source", MEMBER_STRUCT(RunContext, source, CONNECTION_CODEC)},
    {"source_version", MEMBER_INTEGER(RunContext, source_version)},
    {"target", MEMBER_STRUCT(RunContext, target, CONNECTION_CODEC)},
    {"sink", MEMBER_STRUCT(RunContext, write_back_target, CONNECTION_CODEC)},
    {"secrets", MEMBER_ARRAY(RunContext, secrets), .is_never_null = true},
    {"range", MEMBER_STRUCT(RunContext, range, RANGE_CODEC)},
    {"verification", MEMBER_STRUCT(RunContext, verification, VERIFICATION_CODEC)},
    {"allow_shrink", MEMBER_FLAG(RunContext, allow_shrink)},
    {"continuous", MEMBER_FLAG(RunContext, is_continuous)},
    {"base", MEMBER_OBJECT(RunContext, checkpoint)},
    {"base_load", MEMBER_TEXT(RunContext, checkpoint_load)},
    {"bypassed", MEMBER_OBJECT(RunContext, bypassed_checkpoint)},
    {"after_expiry", MEMBER_FLAG(RunContext, follows_expiry)},
    {"tables", MEMBER_LIST(RunContext, tables, TABLE_STATE_CODEC)},
    {"one_session", MEMBER_FLAG(RunContext, single_session)},
    {"replanned", MEMBER_FLAG(RunContext, is_replanned)},
    {"load", MEMBER_TEXT(RunContext, staging_name)},
    {"plan", MEMBER_STRUCT(RunContext, plan, PLAN_CODEC)},
    {"landed", MEMBER_FLAG(RunContext, has_landed)},
    {"landed_checkpoint", MEMBER_OBJECT(RunContext, landed_checkpoint)},
    {},
};
const Codec RUN_CONTEXT_CODEC = {"a run's context", sizeof(RunContext), RUN_MEMBERS};

bool run_is_complete_read(const RunContext *run)
{
    if (run->range)
        return false;
    return !run->checkpoint || (run->plan && run->plan->ignores_checkpoint);
}

bool run_is_replay(const RunContext *run)
{
    return run->range && run->range->is_replay;
}

bool run_goes_by_table(const RunContext *run)
{
    return run->collection->table_globs && (run->range || run->verification);
}
