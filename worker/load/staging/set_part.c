#include "worker/load/staging/set_part.h"

#include "worker/load/staging/set_part.sql.h"

static const Member SET_PART_MEMBERS[] = {
    {"position", MEMBER_INTEGER(SetPart, position), .is_required = true},
    {"batch", MEMBER_INTEGER(SetPart, batch), .is_required = true},
    {"attempt", MEMBER_INTEGER(SetPart, attempt), .is_required = true},
    {"table", MEMBER_STRUCT(SetPart, table, SET_TABLE_CODEC)},
    {"run", MEMBER_OBJECT(SetPart, run)},
    {"rows", MEMBER_INTEGER(SetPart, rows)},
    {"accumulator", MEMBER_STRUCT(SetPart, accumulator, ACCUMULATOR_CODEC)},
    {"failure", MEMBER_OBJECT(SetPart, failure)},
    {},
};
const Codec SET_PART_CODEC = {"a part of a table set", sizeof(SetPart), SET_PART_MEMBERS};

static const char PARTS_ARE_GONE[] = "what the run has staged is gone from the target";

bool set_parts_store(const TargetSession *session, const json_t *parts, GError **error)
{
    const Fence *fence = &session->fence;
    const DbArg *args = DB_ARGS(fence->scope, fence->token, fence->task, session->run->staging_name, parts);
    return db_exec(session->db, SQL_STORE_PARTS, args, error);
}

SetPart *set_parts_find_plan(const TargetSession *session, int64_t position, int64_t attempt, GError **error)
{
    json_auto_t *part =
        db_get_json(session->db, SQL_FIND_PLAN, DB_ARGS(session->run->staging_name, position, attempt), error);
    if (!part)
        return NULL;

    if (json_is_null(part)) {
        error_set(error, ERROR_STALE_PLAN, "%s", PARTS_ARE_GONE);
        return NULL;
    }
    return set_part_from_json(part, error);
}

json_t *set_parts_list_positions(const TargetSession *session, GError **error)
{
    json_auto_t *winners = codec_encode_list(&BATCH_RESULT_CODEC, session->outcome->batches);
    json_auto_t *found =
        db_get_json(session->db, SQL_LIST_POSITIONS, DB_ARGS(session->run->staging_name, winners), error);
    if (!found)
        return NULL;

    if (json_int(found, "parts") != session->outcome->merged->set_parts) {
        error_set(error, ERROR_STALE_PLAN, "%s", PARTS_ARE_GONE);
        return NULL;
    }
    return json_incref(json_get(found, "positions"));
}

bool set_parts_read(const TargetSession *session, int64_t position, GPtrArray *parts, GError **error)
{
    json_auto_t *found = db_get_json(session->db, SQL_READ_PARTS, DB_ARGS(session->run->staging_name, position), error);
    if (!found)
        return false;
    return codec_read_list(&SET_PART_CODEC, parts, found, error);
}

bool set_parts_remove_older(const TargetSession *session, const char *keep, GError **error)
{
    const Fence *fence = &session->fence;
    return db_exec(session->db, SQL_REMOVE_OLDER, DB_ARGS(fence->scope, fence->token, fence->task, keep), error);
}
