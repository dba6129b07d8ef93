#include "worker/load/write_back/outbox_entries.h"
#include "worker/load/apply/shrink_guard.h"

#include "common/db/sql.h"
#include "worker/load/apply/apply.h"
#include "worker/load/table/dead_letter.h"
#include "worker/load/transform/tombstone.h"
#include "worker/load/write_back/outbox_entries.sql.h"
#include "worker/load/write_back/two_way.h"

/* A *group* is the rows of one request, as `batch_rows` sets it. A batch has as many whole groups as these allow. */
enum { MAX_GROUPS_IN_BATCH = 200, MAX_ROWS_IN_BATCH = 20000 };

char *outbox_entries_collection_sql(const TableLoad *load)
{
    g_autofree char *installation = sql_quote_literal(load->session->installation);
    g_autofree char *collection = sql_quote_literal(load->session->first_name);
    return g_strdup_printf("%s::uuid, %s::text", installation, collection);
}

char *outbox_entries_state_sql(const TableLoad *load, const char *state)
{
    const TargetSession *session = load->session;
    g_autofree char *value = g_strconcat(session->installation, session->first_name, " ", state, NULL);
    g_autofree char *literal = sql_quote_literal(value);
    return sql_template(SQL_HAS_STATE, "literal", literal);
}

char *outbox_entries_last_batch_sql(const TableLoad *load)
{
    g_autofree char *is_waiting = outbox_entries_state_sql(load, "waiting");
    return sql_template(SQL_LAST_BATCH, "is_waiting", is_waiting);
}

char *outbox_entries_batch_size_sql(const TableLoad *load)
{
    int64_t rows_in_group = json_int(load->collection->write_back.settings, "batch_rows");
    int64_t groups_in_batch = CLAMP(MAX_ROWS_IN_BATCH / rows_in_group, 1, MAX_GROUPS_IN_BATCH);
    return g_strdup_printf("%" G_GINT64_FORMAT, rows_in_group * groups_in_batch);
}

bool outbox_entries_track_creation(const TableLoad *load)
{
    return json_get(load->collection->write_back.settings, "create") != NULL;
}

/* Returns SQL that is true if the entry `o` of an equal row is an earlier copy, so that the run's copies are numbered
 * after it. Where it is false, the run is taken to bring that same copy again. */
static const char *earlier_copy_condition(const Rows *rows, const Policy *policy)
{
    const TableLoad *load = rows->load;

    /* A key has only one entry. */
    if (json_array_size(rows->key) > 0)
        return "false";

    /* A dead letter is a copy that was not delivered, so it comes after those that were. */
    if (load_is_replay(load))
        return "o.state = 'sent'";

    /* New rows come after the copies of the runs that have landed. A run that has failed has not moved the checkpoint,
     * so its rows are the ones that are being read again. */
    bool reads_files_again = load->stream->has_files && run_is_complete_read(load->run);
    if (policy->is_all_new && !reads_files_again)
        return "o.load IS NULL";

    return "false";
}

/* Returns the rows' columns as a select list on the row `s`. It is empty if the columns are not known. */
static char *list_columns(const Rows *rows)
{
    if (!rows->columns)
        return g_strdup("");

    json_auto_t *names = columns_list_names(rows->columns);
    return sql_join_template(names, "s.{{name}}", ", ");
}

/* Makes the scratch table `offers`, which has each of the rows as the outbox would have it. */
static bool create_offers(const Rows *rows, const Policy *policy, const char *offers, GError **error)
{
    const TableLoad *load = rows->load;
    g_autofree char *remote = two_way_describe_origin(load, error);
    if (!remote)
        return false;

    g_autofree char *collection = outbox_entries_collection_sql(load);
    g_autofree char *columns = list_columns(rows);
    g_autofree char *key = sql_join_template(rows->key, "s.{{name}}", ", ");
    g_autofree char *key_texts = dead_letters_key_sql(rows);
    g_autofree char *origin = dead_letters_record_sql(load);
    const char *is_tombstone = tombstone_condition(rows);

    /* Where the columns are not known, the relation may still show the records that were skipped. */
    const char *has_rows = sql_boolean(rows->count > 0);

    return table_exec(load, NULL, error, SQL_CREATE_OFFERS, "offers", offers, "rows", rows->relation, "has_rows",
                      has_rows, "columns", columns, "key", key, "key_texts", key_texts, "is_tombstone", is_tombstone,
                      "origin", origin, "origins", rows->origin, "remote", remote, "collection", collection,
                      "is_earlier_copy", earlier_copy_condition(rows, policy));
}

/* Enters in the outbox those rows of the table `offers` that are new, changed or still to be sent. */
static bool enter_offers(const Rows *rows, const Policy *policy, const char *offers, GError **error)
{
    const TableLoad *load = rows->load;
    g_autofree char *collection = outbox_entries_collection_sql(load);
    g_autofree char *partner = two_way_partner_sql(load);
    g_autofree char *staging_name = sql_quote_literal(load->run->staging_name);
    g_autofree char *optional_fields = two_way_list_optional_fields(rows);

    return table_exec(load, NULL, error, SQL_ENTER_OFFERS, "offers", offers, "collection", collection, "partner",
                      partner, "staging_name", staging_name, "optional_fields", optional_fields, "updates",
                      sql_boolean(policy->updates), "is_replay", sql_boolean(load_is_replay(load)));
}

/* Enters a removal for each key that the outbox has, and the table `offers` lacks. Fails if the shrink guard does not
 * allow so many. */
static bool enter_removals(const Rows *rows, const char *offers, GError **error)
{
    const TableLoad *load = rows->load;
    g_autofree char *remote = two_way_describe_origin(load, error);
    if (!remote)
        return false;

    g_autofree char *collection = outbox_entries_collection_sql(load);
    g_autofree char *partner = two_way_partner_sql(load);
    g_autofree char *staging_name = sql_quote_literal(load->run->staging_name);
    g_autofree char *origin = dead_letters_record_sql(load);
    int64_t removed;
    if (!table_exec(load, &removed, error, SQL_ENTER_REMOVALS, "offers", offers, "collection", collection, "partner",
                    partner, "staging_name", staging_name, "origin", origin, "origins", rows->origin, "remote", remote))
        return false;

    int64_t left;
    if (!table_exec(load, &left, error, SQL_COUNT_LIVE_ENTRIES, "collection", collection))
        return false;
    return shrink_guard_check(load, removed, left, error);
}

/* After a complete read, deals with the entries that are not in the table `offers`. Their rows have left the
 * source. */
static bool handle_absent_rows(const Rows *rows, const char *offers, GError **error)
{
    const TableLoad *load = rows->load;

    /* A run with no rows may not have learned its key. The entries know theirs, and all of them are absent. */
    bool has_key = json_array_size(rows->key) > 0;
    if (collection_removes_missing(load->collection) && (has_key || rows->count == 0))
        return enter_removals(rows, offers, error);

    /* Nothing is removed from the other side unless the settings ask for it. */
    if (has_key)
        return true;

    /* With no key, every changed row leaves an entry behind. Those are forgotten, or the outbox would only grow. */
    g_autofree char *collection = outbox_entries_collection_sql(load);
    return table_exec(load, NULL, error, SQL_FORGET_ABSENT_KEYLESS, "collection", collection, "offers", offers);
}

/* Deletes the removals of rows that have surely never been created. */
static bool drop_needless_removals(const TableLoad *load, GError **error)
{
    if (!outbox_entries_track_creation(load))
        return true;

    g_autofree char *is_waiting = outbox_entries_state_sql(load, "waiting");
    return table_exec(load, NULL, error, SQL_DROP_NEEDLESS_REMOVALS, "is_waiting", is_waiting);
}

bool outbox_entries_update(const Rows *rows, const Policy *policy, GError **error)
{
    const char *offers = scratch_table_name(rows->load->session);
    if (!create_offers(rows, policy, offers, error))
        return false;
    if (!enter_offers(rows, policy, offers, error))
        return false;

    /* A rejected row has no offer, and would look as if it had left the source. */
    bool knows_absent_rows = policy->removes_absent && rows->rejected == 0;
    if (knows_absent_rows && !handle_absent_rows(rows, offers, error))
        return false;
    return drop_needless_removals(rows->load, error);
}
