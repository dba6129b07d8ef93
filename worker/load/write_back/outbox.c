#include "worker/load/write_back/outbox.h"

#include "common/base/error.h"
#include "common/base/json.h"
#include "common/config/route_settings.h"
#include "common/db/sql.h"
#include "worker/load/apply/apply.h"
#include "worker/load/table/dead_letter.h"
#include "worker/load/transform/convert.h"
#include "worker/load/transform/seen_rows.h"
#include "worker/load/transform/select_rows.h"
#include "worker/load/write_back/outbox.sql.h"
#include "worker/load/write_back/two_way.h"

#include <string.h>

enum { GROUPS_IN_BATCH = 200, MOST_ROWS_IN_BATCH = 20000 };

static char *find_own(const TargetSession *load)
{
    g_autofree char *installation = sql_quote_literal(load->installation);
    g_autofree char *collection = sql_quote_literal(load->collection);
    return g_strdup_printf("%s::uuid, %s::text", installation, collection);
}

/* SQL for the entries of equal rows that a keyless row is one more copy beside, and not one of. */
static const char *find_counted(const Rows *rows, const Policy *policy)
{
    const TargetSession *load = rows->load;
    if (json_array_size(rows->key))
        return "false";
    if (load_is_replay(load))
        return "o.state = 'sent'";
    bool is_reread = json_flag(load->plan, "has_parts") && run_is_complete_read(load);
    return policy->is_all_new && !is_reread ? "o.load IS NULL" : "false";
}

/* Makes the table `offered`: the rows as the outbox would have them. */
static bool offer(const Rows *rows, const Policy *policy, const char *offered, GError **error)
{
    const TargetSession *load = rows->load;
    g_autofree char *heard = twin_describe_origin(load, error);
    json_auto_t *names = rows->columns ? columns_list_names(rows->columns) : NULL;
    g_autofree char *columns = sql_join_template(names, "s.{{name}}", ", ");
    g_autofree char *key = sql_join_template(rows->key, "s.{{name}}", ", ");
    g_autofree char *letter_key = letters_key(rows);
    g_autofree char *origin = letters_record(load);
    g_autofree char *own = find_own(load);
    return heard && target_exec(load, NULL, error, SQL_OFFER, "offered", offered, "rows", rows->relation, "columns",
                                columns, "key", key, "letter_key", letter_key, "origin_of", origin, "origins",
                                rows->origin, "heard", heard, "own", own, "has_rows", sql_boolean(rows->count),
                                "is_tombstone", json_get(rows->tags, ROWS_TOMBSTONE) ? "s." ROWS_TOMBSTONE : "false",
                                "counted", find_counted(rows, policy));
}

static bool remove_absent(const Rows *rows, const char *offered, GError **error)
{
    const TargetSession *load = rows->load;
    g_autofree char *own = find_own(load);
    g_autofree char *twin = twin_find_owner(load);
    g_autofree char *name = sql_quote_literal(load->name);
    int64_t absent, left;
    if (!into_removes_absent(load->settings) || (rows->count && !json_array_size(rows->key)))
        return json_array_size(rows->key) ||
               target_exec(load, NULL, error, SQL_FORGET_ABSENT, "own", own, "offered", offered);
    g_autofree char *origin = letters_record(load);
    g_autofree char *heard = twin_describe_origin(load, error);
    return heard &&
           target_exec(load, &absent, error, SQL_ENTER_ABSENT, "origin_of", origin, "origins", rows->origin, "heard",
                       heard, "own", own, "offered", offered, "twin", twin, "load", name) &&
           target_exec(load, &left, error, SQL_COUNT_LIVE, "own", own) &&
           apply_check_shrinking(load, absent, left, error);
}

static bool enter(const Rows *rows, const Policy *policy, GError **error)
{
    const TargetSession *load = rows->load;
    const char *offered = scratch_table_name(load);
    g_autofree char *own = find_own(load);
    g_autofree char *twin = twin_find_owner(load);
    g_autofree char *name = sql_quote_literal(load->name);
    g_autofree char *optional = twin_list_optional(rows);
    return offer(rows, policy, offered, error) &&
           target_exec(load, NULL, error, SQL_ENTER, "optional", optional, "offered", offered, "own", own, "twin", twin,
                       "load", name, "updates", sql_boolean(policy->updates), "is_replay",
                       sql_boolean(load_is_replay(load))) &&
           (!policy->removes_absent || rows->rejected || remove_absent(rows, offered, error));
}

/* A source's own tombstone is skipped, unless the collection asks for removals. */
static bool shape_rows(Rows *rows, Policy *policy, const char *faults, GError **error)
{
    const TargetSession *load = rows->load;
    Table none = {load};
    if (!policy_choose(&none, policy, error))
        return false;
    policy->remembers = false; /* the outbox does */
    if (!letters_take_faults(rows, faults, error) || !seen_drop_rows(rows, policy, error) ||
        !route_rows(rows, policy, error) || (rows->columns && !convert_rows(rows, &none, false, error)))
        return false;
    int64_t dropped = 0;
    bool done =
        json_flag(load->settings, "removes") || !rows->columns || !json_get(rows->tags, ROWS_TOMBSTONE) ||
        target_exec(load, &dropped, error, "DELETE FROM {{rows}} WHERE " ROWS_TOMBSTONE, "rows", rows->relation);
    rows->count -= dropped;
    rows->skipped += dropped;
    return done;
}

/* What was sent to another place, or under another key, says nothing of what is to be sent or removed here. */
static bool forget_if_moved(const Rows *rows, const json_t *before, const char *own, GError **error)
{
    bool is_same = json_equal(json_get(before, "destination"), json_get(rows->load->settings, "destination")) &&
                   (!rows->columns || json_equal(json_get(before, "key"), rows->key));
    return is_same || target_exec(rows->load, NULL, error, SQL_FORGET_ALL, "own", own);
}

json_t *outbox_fill(const TargetSession *load, int64_t count, const char *faults, const json_t *before, GError **error)
{
    g_autoptr(Rows) rows = rows_new(load, count, json_get(before, "fields"));
    g_autofree char *own = find_own(load);
    Policy policy;
    if (!shape_rows(rows, &policy, faults, error) || !forget_if_moved(rows, before, own, error) ||
        (!load_is_replay(load) && !target_exec(load, NULL, error, SQL_FORGET_UNLANDED_LETTERS, "own", own)) ||
        !dead_letters_remove_outdated(rows, &policy, error) || !enter(rows, &policy, error) ||
        !dead_letters_store(rows, error))
        return NULL;
    json_t *types = json_deep_copy(json_get(before, "types")) ?: json_object();
    for (unsigned i = 0; rows->count && i < rows->columns->len; i++)
        json_object_set_new(types, ((Column *)rows->columns->pdata[i])->name,
                            json_string(((Column *)rows->columns->pdata[i])->base_type));
    const json_t *key = rows->columns || !json_get(before, "key") ? rows->key : json_get(before, "key");
    return json_pack("{sO sI sI sI sI sI sI sO so sO}", "destination", json_get(load->settings, "destination"), "read",
                     (json_int_t)count + rows->added, "count", (json_int_t)rows->count, "added",
                     (json_int_t)rows->added, "skipped", (json_int_t)rows->skipped, "superseded",
                     (json_int_t)rows->superseded, "rejected", (json_int_t)rows->rejected, "key", key, "types", types,
                     "fields", rows->fields);
}

json_t *outbox_assign_batches(const TargetSession *load, GError **error)
{
    int64_t group = json_int(json_get(load->settings, "outlet"), "batch_rows");
    return db_get_json(load->db, SQL_DEAL,
                       DB_ARGS(load->installation, load->collection, load->name,
                               group * CLAMP(MOST_ROWS_IN_BATCH / group, 1, GROUPS_IN_BATCH)),
                       error);
}

bool outbox_check_refusals(const TargetSession *load, const json_t *prepared, GError **error)
{
    json_auto_t *refused =
        db_get_json(load->db, SQL_DESCRIBE_REFUSALS, DB_ARGS(load->installation, load->collection, load->name), error);
    int64_t allowed = load_is_replay(load) ? INT64_MAX : letters_allowed(load->settings, json_int(prepared, "read"));
    return refused &&
           (!json_int(refused, "count") || json_int(refused, "count") + json_int(prepared, "rejected") <= allowed ||
            fail(error, ERROR_DATA,
                 "%s refused more rows than the %" G_GINT64_FORMAT " that max_rejected allows, as %s",
                 json_text(load->settings, "sink"), allowed, json_text(refused, "first")));
}

json_t *outbox_close(const TargetSession *load, const json_t *prepared, GError **error)
{
    json_auto_t *tally = outbox_check_refusals(load, prepared, error)
                             ? db_get_json(load->db, SQL_CLOSE,
                                           DB_ARGS(load->installation, load->collection, load->name, load->label,
                                                   json_int(load->order, "run")),
                                           error)
                             : NULL;
    if (tally && (!json_text_is(prepared, "load", load->name) || json_int(tally, "waiting")))
        error_set(error, ERROR_TRANSIENT, "its outbox still has rows that were not sent");
    if (!tally || *error)
        return NULL;
    if (json_int(tally, "unknown"))
        json_array_append_new(load->notices,
                              json_sprintf("Rows whose fate is unknown: %" G_GINT64_FORMAT
                                           ". They are among the dead letters, and only a replay sends them again.",
                                           json_int(tally, "unknown")));
    json_int_t written = json_int(tally, "written"), rejected = json_int(tally, "rejected");
    return json_pack("{ss sO sI sI sO sO sI sO}", "table", load->label, "added", json_get(prepared, "added"), "written",
                     written, "unchanged", json_int(prepared, "count") - written - rejected, "skipped",
                     json_get(prepared, "skipped"), "superseded", json_get(prepared, "superseded"), "rejected",
                     json_int(prepared, "rejected") + rejected, "deleted", json_get(tally, "deleted"));
}
