#include "worker/load/write_back/outbox_removals.h"

#include "common/db/sql.h"
#include "worker/load/apply/shrink_guard.h"
#include "worker/load/mirror/mirror_deleted.h"
#include "worker/load/table/dead_letter.h"
#include "worker/load/table/file_rows.h"
#include "worker/load/transform/pipeline.h"
#include "worker/load/write_back/outbox_offers.h"
#include "worker/load/write_back/outbox_removals.sql.h"
#include "worker/load/write_back/outbox_table.h"
#include "worker/load/write_back/two_way.h"
#include "worker/load/write_back/two_way_pair.h"

/* Turns the entries that the query `absent_entries` gives into removals. Fails if the shrink guard does not allow so
 * many. */
static bool make_removals(const Rows *rows, const char *absent_entries, GError **error)
{
    const TableLoad *load = rows->load;
    g_autofree char *earlier_records = outbox_table_earlier_records_sql(load);
    g_autofree char *loaded_record = two_way_loaded_record_sql(rows, "NULL::text[]");
    g_autofree char *partner = two_way_partner_sql(load);
    g_autofree char *staging_name = sql_quote_literal(load->run->staging_name);
    int64_t removed;
    if (!table_exec(load, &removed, error, SQL_MAKE_REMOVALS, "absent_entries", absent_entries, "partner", partner,
                    "staging_name", staging_name, "earlier_records", earlier_records, "loaded_record", loaded_record))
        return false;
    if (removed == 0)
        return true;

    g_autofree char *collection = outbox_table_collection_sql(load);
    int64_t left;
    if (!table_exec(load, &left, error, SQL_COUNT_LIVE_ENTRIES, "collection", collection))
        return false;
    return shrink_guard_check(load, removed, left, error);
}

/* In a two-way sync, gives an entry to each row that was loaded and then removed before any write-back saw it. */
static bool enter_unseen_rows(const Rows *rows, GError **error)
{
    const TableLoad *load = rows->load;
    const char *images = scratch_table_name(load->session);
    int64_t image_count;
    if (!two_way_list_unseen_removals(load, images, &image_count, error))
        return false;
    if (image_count == 0)
        return true;

    /* The images go through the route as if they were all that the run has read. */
    const char *staged = scratch_table_name(load->session);
    g_autofree char *staged_name = g_strdup(staged);
    Staging staging = {.session = load->session, .stream = load->stream, .table = staged_name};
    g_autofree char *key = two_way_json_sql(load_key(load) ?: rows->key);
    if (!table_exec(load, &staging.rows, error, SQL_STAGE_IMAGES, "staged", staged, "images", images, "key", key))
        return false;

    TableLoad load_of_images = *load;
    load_of_images.staging = &staging;
    Table no_table = {.load = &load_of_images};
    g_autoptr(PreparedRows) prepared = pipeline_run(PIPELINE_WRITE_BACK, &no_table, rows->fields, error);
    if (!prepared)
        return false;
    g_autofree char *offers = outbox_offers_list(prepared->rows, &prepared->policy, OFFERS_ALL, error);
    if (!offers)
        return false;

    g_autofree char *collection = outbox_table_collection_sql(load);
    return table_exec(load, NULL, error, SQL_ENTER_UNSEEN_ROWS, "offers", offers, "images", images, "collection",
                      collection);
}

/* After a complete read, enters a removal for each key that the outbox has, and the rows lack. */
static bool remove_absent_rows(const Rows *rows, GError **error)
{
    const TableLoad *load = rows->load;
    if (load->collection->two_way && !enter_unseen_rows(rows, error))
        return false;
    g_autofree char *remote = two_way_describe_origin(load, error);
    if (!remote)
        return false;

    g_autofree char *collection = outbox_table_collection_sql(load);
    g_autofree char *ids = outbox_offers_list_ids(rows);
    g_autofree char *origin = dead_letters_record_sql(load);
    g_autofree char *absent_entries = sql_template(SQL_ABSENT_ENTRIES, "collection", collection, "ids", ids, "origin",
                                                   origin, "origins", rows->origin, "remote", remote);
    return make_removals(rows, absent_entries, error);
}

/* Enters a removal for each key that a corrected file no longer gives. */
static bool remove_withdrawn_rows(const Rows *rows, bool *wants_second_read, GError **error)
{
    /* The ledger is compared with a table. One with the keys of the entries stands in for the user's. */
    g_autofree char *keys = g_strdup(scratch_table_name(rows->load->session));
    TableLoad load = *rows->load;
    load.table = keys;
    Rows rows_for_keys = *rows;
    rows_for_keys.load = &load;
    Table table = {.load = &load};
    g_autofree char *is_withdrawn = file_rows_find_withdrawn(&rows_for_keys, &table, "true", wants_second_read, error);
    if (!is_withdrawn)
        return false;
    if (!*is_withdrawn)
        return true;

    g_autofree char *collection = outbox_table_collection_sql(&load);
    g_autofree char *key_columns = outbox_table_define_key(rows);
    if (!table_exec(&load, NULL, error, SQL_CREATE_KEYS, "collection", collection, "key_columns", key_columns))
        return false;

    g_autofree char *withdrawn = sql_template(SQL_WITHDRAWN_ENTRIES, "keys", keys, "is_withdrawn", is_withdrawn);
    return make_removals(rows, withdrawn, error);
}

/* Enters a removal for each key that the log has put in doubt, unless the run has a row with it, even a rejected one.
 */
static bool remove_logged_rows(const Rows *rows, GError **error)
{
    const char *keys;
    if (!mirror_deleted_list_keys(rows, &keys, error))
        return false;
    if (!keys)
        return true;

    const TableLoad *load = rows->load;
    g_autofree char *letter_key = dead_letters_key_sql(rows);
    if (rows->rejects && !table_exec(load, NULL, error, SQL_SPARE_REJECTED_KEYS, "keys", keys, "letter_key", letter_key,
                                     "rejects", rows->rejects))
        return false;

    g_autofree char *collection = outbox_table_collection_sql(load);
    g_autofree char *doubted_ids = outbox_offers_list_ids_of(rows, keys);
    g_autofree char *ids = outbox_offers_list_ids(rows);
    g_autofree char *entries =
        sql_template(SQL_LOGGED_ENTRIES, "collection", collection, "doubted_ids", doubted_ids, "ids", ids);
    return make_removals(rows, entries, error);
}

bool outbox_removals_enter(const Rows *rows, const Policy *policy, const char *offers, bool *wants_second_read,
                           GError **error)
{
    const TableLoad *load = rows->load;
    bool has_key = json_array_size(rows->key) > 0;

    if (load->run->plan->unread_detail == UNREAD_DELETED)
        return remove_logged_rows(rows, error);

    /* A rejected row has no offer, and would look as if it had left the source. */
    if (rows->rejected > 0)
        return true;

    if (!policy->removes_absent) {
        if (has_key && load->collection->write_back.removes)
            return remove_withdrawn_rows(rows, wants_second_read, error);
        return true;
    }

    /* A run with no rows may not have learned its key. The entries know theirs, and all of them are absent. */
    if (collection_removes_missing(load->collection) && (has_key || rows->count == 0))
        return remove_absent_rows(rows, error);

    /* Nothing is removed from the other side unless the settings ask for it. */
    if (has_key)
        return true;

    /* With no key, every changed row leaves an entry behind. Those are forgotten, or the outbox would only grow. */
    g_autofree char *collection = outbox_table_collection_sql(load);
    return table_exec(load, NULL, error, SQL_FORGET_ABSENT_KEYLESS, "collection", collection, "offers", offers);
}
