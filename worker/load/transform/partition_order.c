#include "worker/load/transform/partition_order.h"

#include "common/db/sql.h"
#include "worker/load/staging/staging.h"
#include "worker/load/transform/partition_order.sql.h"

static const char RANK_TAG[] = ROWS_VERSION "rank";

/* Makes the rows follow the scratch table `ranks`, which is not empty. */
static bool follow_ranks(Rows *rows, const char *ranks, GError **error)
{
    const TableLoad *load = rows->load;
    if (!table_exec(load, NULL, error, SQL_INDEX_RANKS, "ranks", ranks))
        return false;

    g_autofree char *rank = sql_template(SQL_RANK_OF_ROW, "ranks", ranks);
    json_object_set_new(rows->tags, RANK_TAG, json_string(rank));
    json_object_set_new(rows->versions, RANK_TAG, json_false());

    int64_t outranked;
    if (!table_exec(load, &outranked, error, SQL_COUNT_OUTRANKED, "ranks", ranks))
        return false;
    if (outranked == 0)
        return true;

    g_autofree char *is_not_outranked = sql_template(SQL_IS_NOT_OUTRANKED, "ranks", ranks);
    rows_filter(rows, is_not_outranked);
    rows->count -= outranked;
    rows->superseded += outranked;
    return true;
}

/* Deletes the converted rows that lose by the scratch table `ranks`. `key` is the SQL that they were ranked by. */
static bool delete_losers(Rows *rows, const char *ranks, const char *key, GError **error)
{
    int64_t deleted;
    if (!table_exec(rows->load, &deleted, error, SQL_DELETE_LOSERS, "rows", rows->relation, "ranks", ranks, "key", key))
        return false;

    rows->count -= deleted;
    rows->superseded += deleted;
    return true;
}

/* Ranks the rows, which the scratch table `messages` lists. `names` is SQL for Stream.partition_names. Sets `*ranks` to
 * a scratch table, unless no key is in several partitions. */
static bool rank_messages(const Rows *rows, const char *messages, const char *names, const char **ranks, GError **error)
{
    const TableLoad *load = rows->load;
    if (json_array_size(load->stream->partition_names) < 2)
        return true;

    /* A complete read has all messages before it. */
    g_autofree char *landed = NULL;
    if (rows->remembers_messages && !run_is_complete_read(load->run))
        landed = sql_template(SQL_LANDED_MESSAGES, "names", names, "owner", load->owner, "messages", messages);

    const char *table = scratch_table_name(load->session);
    int64_t ranked;
    if (!table_exec(load, &ranked, error, SQL_RANK_MESSAGES, "ranks", table, "messages", messages, "landed",
                    landed ?: ""))
        return false;

    if (ranked > 0)
        *ranks = table;
    return true;
}

static bool remember_messages(const TableLoad *load, const char *messages, const char *names, GError **error)
{
    if (!table_exec(load, NULL, error, SQL_FORGET_MESSAGES, "all", sql_boolean(run_is_complete_read(load->run))))
        return false;
    return table_exec(load, NULL, error, SQL_REMEMBER_MESSAGES, "messages", messages, "names", names);
}

/* Ranks the rows by the SQL `key`, and notes them for later runs. Sets `*ranks` as rank_messages() does. */
static bool rank_rows(Rows *rows, const char *key, const char **ranks, GError **error)
{
    const TableLoad *load = rows->load;

    /* No later step needs the time. */
    json_object_del(rows->tags, STAGING_SENT_AT);
    if (rows->count == 0)
        return true;

    const char *messages = scratch_table_name(load->session);
    if (!table_exec(load, NULL, error, SQL_LIST_MESSAGES, "messages", messages, "rows", rows->relation, "key", key))
        return false;

    g_autofree char *names_json = json_format(load->stream->partition_names);
    g_autofree char *names = sql_quote_literal(names_json);
    if (!rank_messages(rows, messages, names, ranks, error))
        return false;

    if (!rows->remembers_messages)
        return true;
    return remember_messages(load, messages, names, error);
}

bool partition_order_apply(Rows *rows, const Policy *policy, const char *key, GError **error)
{
    if (!rows->load->stream->has_send_times || policy->matching != MATCH_BY_KEY) {
        json_object_del(rows->tags, STAGING_SENT_AT);
        return true;
    }

    /* With no key yet, the rows keep their times for partition_order_apply_converted(). */
    rows->remembers_messages = policy->remembers_messages;
    if (!*key)
        return true;

    const char *ranks = NULL;
    if (!rank_rows(rows, key, &ranks, error))
        return false;
    return !ranks || follow_ranks(rows, ranks, error);
}

bool partition_order_apply_converted(Rows *rows, GError **error)
{
    if (!json_get(rows->tags, STAGING_SENT_AT))
        return true;

    g_autofree char *key = sql_join_template(rows->key, "s.{{name}}::text", ", ");
    const char *ranks = NULL;
    if (!rank_rows(rows, key, &ranks, error))
        return false;
    return !ranks || delete_losers(rows, ranks, key, error);
}
