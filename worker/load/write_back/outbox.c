#include "worker/load/write_back/outbox.h"

#include "common/base/error.h"
#include "common/base/json.h"
#include "common/db/sql.h"
#include "worker/load/apply/apply.h"
#include "worker/load/table/dead_letter.h"
#include "worker/load/transform/choose_policy.h"
#include "worker/load/transform/pipeline.h"
#include "worker/load/write_back/outbox.sql.h"
#include "worker/load/write_back/two_way.h"

#include <string.h>

enum { GROUPS_IN_BATCH = 200, MOST_ROWS_IN_BATCH = 20000 };

static char *find_own(const TableLoad *load)
{
    g_autofree char *installation = sql_quote_literal(load->session->installation);
    g_autofree char *collection = sql_quote_literal(load->session->first_name);
    return g_strdup_printf("%s::uuid, %s::text", installation, collection);
}

/* SQL for the entries of equal rows that a keyless row is one more copy beside, and not one of. */
static const char *find_counted(const Rows *rows, const Policy *policy)
{
    const TableLoad *load = rows->load;
    if (json_array_size(rows->key))
        return "false";
    if (load_is_replay(load))
        return "o.state = 'sent'";
    bool is_reread = load->stream->has_files && run_is_complete_read(load->run);
    return policy->is_all_new && !is_reread ? "o.load IS NULL" : "false";
}

/* Makes the table `offered`: the rows as the outbox would have them. */
static bool offer(const Rows *rows, const Policy *policy, const char *offered, GError **error)
{
    const TableLoad *load = rows->load;
    g_autofree char *heard = two_way_describe_origin(load, error);
    json_auto_t *names = rows->columns ? columns_list_names(rows->columns) : NULL;
    g_autofree char *columns = sql_join_template(names, "s.{{name}}", ", ");
    g_autofree char *key = sql_join_template(rows->key, "s.{{name}}", ", ");
    g_autofree char *letter_key = dead_letters_key(rows);
    g_autofree char *origin = dead_letters_record(load);
    g_autofree char *own = find_own(load);
    return heard && table_exec(load, NULL, error, SQL_OFFER, "offered", offered, "rows", rows->relation, "columns",
                               columns, "key", key, "letter_key", letter_key, "origin_of", origin, "origins",
                               rows->origin, "heard", heard, "own", own, "has_rows", sql_boolean(rows->count),
                               "is_tombstone", json_get(rows->tags, ROWS_TOMBSTONE) ? "s." ROWS_TOMBSTONE : "false",
                               "counted", find_counted(rows, policy));
}

static bool remove_absent(const Rows *rows, const char *offered, GError **error)
{
    const TableLoad *load = rows->load;
    g_autofree char *own = find_own(load);
    g_autofree char *twin = two_way_find_owner(load);
    g_autofree char *name = sql_quote_literal(load->run->staging_name);
    int64_t absent, left;
    if (!collection_removes_missing(load->collection) || (rows->count && !json_array_size(rows->key)))
        return json_array_size(rows->key) ||
               table_exec(load, NULL, error, SQL_FORGET_ABSENT, "own", own, "offered", offered);
    g_autofree char *origin = dead_letters_record(load);
    g_autofree char *heard = two_way_describe_origin(load, error);
    return heard &&
           table_exec(load, &absent, error, SQL_ENTER_ABSENT, "origin_of", origin, "origins", rows->origin, "heard",
                      heard, "own", own, "offered", offered, "twin", twin, "load", name) &&
           table_exec(load, &left, error, SQL_COUNT_LIVE, "own", own) &&
           apply_check_shrinking(load, absent, left, error);
}

static bool enter(const Rows *rows, const Policy *policy, GError **error)
{
    const TableLoad *load = rows->load;
    const char *offered = scratch_table_name(load->session);
    g_autofree char *own = find_own(load);
    g_autofree char *twin = two_way_find_owner(load);
    g_autofree char *name = sql_quote_literal(load->run->staging_name);
    g_autofree char *optional = two_way_list_optional(rows);
    return offer(rows, policy, offered, error) &&
           table_exec(load, NULL, error, SQL_ENTER, "optional", optional, "offered", offered, "own", own, "twin", twin,
                      "load", name, "updates", sql_boolean(policy->updates), "is_replay",
                      sql_boolean(load_is_replay(load))) &&
           (!policy->removes_absent || rows->rejected || remove_absent(rows, offered, error));
}

/* A source's own tombstone is skipped, unless the collection asks for removals. */
static bool skip_unwanted_tombstones(Rows *rows, GError **error)
{
    if (rows->load->collection->write_back.removes || !rows->columns || !json_get(rows->tags, ROWS_TOMBSTONE))
        return true;

    int64_t dropped;
    if (!table_exec(rows->load, &dropped, error, "DELETE FROM {{rows}} WHERE " ROWS_TOMBSTONE, "rows", rows->relation))
        return false;
    rows->count -= dropped;
    rows->skipped += dropped;
    return true;
}

/* What was sent to another place, or under another key, says nothing of what is to be sent or removed here. */
static bool forget_if_moved(const Rows *rows, const json_t *before, const char *own, GError **error)
{
    bool is_same = json_text_is(before, "destination", rows->load->collection->write_back.destination) &&
                   (!rows->columns || json_equal(json_get(before, "key"), rows->key));
    return is_same || table_exec(rows->load, NULL, error, SQL_FORGET_ALL, "own", own);
}

json_t *outbox_fill(const TableLoad *load, const json_t *before, GError **error)
{
    Table no_table = {.load = load};
    g_autoptr(PreparedRows) prepared = pipeline_run(PIPELINE_WRITE_BACK, &no_table, json_get(before, "fields"), error);
    if (!prepared)
        return NULL;
    Rows *rows = prepared->rows;
    int64_t count = load->staging->rows;
    g_autofree char *own = find_own(load);
    if (!skip_unwanted_tombstones(rows, error) || !forget_if_moved(rows, before, own, error) ||
        (!load_is_replay(load) && !table_exec(load, NULL, error, SQL_FORGET_UNLANDED_LETTERS, "own", own)) ||
        !dead_letters_remove_outdated(rows, &prepared->policy, error) || !enter(rows, &prepared->policy, error) ||
        !dead_letters_store(rows, error))
        return NULL;
    json_t *types = json_deep_copy(json_get(before, "types")) ?: json_object();
    for (unsigned i = 0; rows->count && i < rows->columns->len; i++)
        json_object_set_new(types, ((Column *)rows->columns->pdata[i])->name,
                            json_string(((Column *)rows->columns->pdata[i])->base_type));
    const json_t *key = rows->columns || !json_get(before, "key") ? rows->key : json_get(before, "key");
    return json_pack("{ss sI sI sI sI sI sI sO so sO}", "destination", load->collection->write_back.destination, "read",
                     (json_int_t)count + rows->added, "count", (json_int_t)rows->count, "added",
                     (json_int_t)rows->added, "skipped", (json_int_t)rows->skipped, "superseded",
                     (json_int_t)(rows->superseded + load->staging->discarded_rows), "rejected",
                     (json_int_t)rows->rejected, "key", key, "types", types, "fields", rows->fields);
}

PrepareResult *outbox_assign_batches(const TableLoad *load, GError **error)
{
    int64_t group = json_int(load->collection->write_back.settings, "batch_rows");
    json_auto_t *dealt =
        db_get_json(load->db, SQL_DEAL,
                    DB_ARGS(load->session->installation, load->session->first_name, load->run->staging_name,
                            group * CLAMP(MOST_ROWS_IN_BATCH / group, 1, GROUPS_IN_BATCH)),
                    error);
    if (!dealt)
        return NULL;
    return prepare_result_from_json(dealt, error);
}

bool outbox_check_refusals(const TableLoad *load, const json_t *prepared, GError **error)
{
    json_auto_t *refused =
        db_get_json(load->db, SQL_DESCRIBE_REFUSALS,
                    DB_ARGS(load->session->installation, load->session->first_name, load->run->staging_name), error);
    int64_t allowed =
        load_is_replay(load) ? INT64_MAX : collection_max_rejected(load->collection, json_int(prepared, "read"));
    return refused &&
           (!json_int(refused, "count") || json_int(refused, "count") + json_int(prepared, "rejected") <= allowed ||
            fail(error, ERROR_DATA,
                 "%s refused more rows than the %" G_GINT64_FORMAT " that max_rejected allows, as %s",
                 load->collection->write_back.connection, allowed, json_text(refused, "first")));
}

TableCounts *outbox_close(const TableLoad *load, const json_t *prepared, GError **error)
{
    json_auto_t *tally = outbox_check_refusals(load, prepared, error)
                             ? db_get_json(load->db, SQL_CLOSE,
                                           DB_ARGS(load->session->installation, load->session->first_name,
                                                   load->run->staging_name, load->label, load->run->id),
                                           error)
                             : NULL;
    if (tally && (!json_text_is(prepared, "load", load->run->staging_name) || json_int(tally, "waiting")))
        error_set(error, ERROR_TRANSIENT, "its outbox still has rows that were not sent");
    if (!tally || *error)
        return NULL;
    if (json_int(tally, "unknown"))
        json_array_append_new(load->session->notices,
                              json_sprintf("Rows whose fate is unknown: %" G_GINT64_FORMAT
                                           ". They are among the dead letters, and only a replay sends them again.",
                                           json_int(tally, "unknown")));

    TableCounts *counts = table_counts_new();
    counts->table = g_strdup(load->label);
    counts->added = json_int(prepared, "added");
    counts->written = json_int(tally, "written");
    counts->unchanged = json_int(prepared, "count") - counts->written - json_int(tally, "rejected");
    counts->skipped = json_int(prepared, "skipped");
    counts->superseded = json_int(prepared, "superseded");
    counts->rejected = json_int(prepared, "rejected") + json_int(tally, "rejected");
    counts->deleted = json_int(tally, "deleted");
    return counts;
}
