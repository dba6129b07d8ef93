#include "worker/load/write_back/outbox_entries.h"

#include "common/db/sql.h"
#include "worker/load/write_back/outbox_entries.sql.h"
#include "worker/load/write_back/outbox_offers.h"
#include "worker/load/write_back/outbox_removals.h"
#include "worker/load/write_back/outbox_table.h"
#include "worker/load/write_back/two_way.h"
#include "worker/load/write_back/two_way_pair.h"

/* Enters all `offers` in an outbox that is empty. */
static bool enter_first_offers(const TableLoad *load, const char *offers, GError **error)
{
    g_autofree char *collection = outbox_table_collection_sql(load);
    g_autofree char *staging_name = sql_quote_literal(load->run->staging_name);
    g_autofree char *rows_in_batch = outbox_table_batch_size_sql(load);
    return table_exec(load, NULL, error, SQL_ENTER_FIRST_OFFERS, "offers", offers, "collection", collection,
                      "staging_name", staging_name, "rows_in_batch", rows_in_batch);
}

/* Enters those of the `offers` that are new, changed or still to be sent. */
static bool enter_offers(const Rows *rows, const Policy *policy, const char *offers, GError **error)
{
    const TableLoad *load = rows->load;
    g_autofree char *collection = outbox_table_collection_sql(load);
    g_autofree char *staging_name = sql_quote_literal(load->run->staging_name);
    g_autofree char *last_batch = outbox_table_last_batch_sql(load);
    g_autofree char *rows_in_batch = outbox_table_batch_size_sql(load);

    g_autofree char *partner = two_way_partner_sql(load);
    g_autofree char *id_field = two_way_id_field_sql(load);
    g_autofree char *optional_fields = two_way_list_optional_fields(rows);
    g_autofree char *traced_fields = two_way_list_traced_fields(rows);
    g_autofree char *changed_fields = sql_template(SQL_CHANGED_FIELDS, "traced_fields", traced_fields);
    g_autofree char *earlier_records = outbox_table_earlier_records_sql(load);
    g_autofree char *loaded_record = two_way_loaded_record_sql(rows, "needless_fields");

    return table_exec(load, NULL, error, SQL_ENTER_OFFERS, "offers", offers, "collection", collection, "staging_name",
                      staging_name, "last_batch", last_batch, "rows_in_batch", rows_in_batch, "partner", partner,
                      "id_field", id_field, "optional_fields", optional_fields, "changed_fields", changed_fields,
                      "updates", sql_boolean(policy->updates), "is_replay", sql_boolean(load_is_replay(load)),
                      "creates", sql_boolean(load->collection->write_back.creates), "earlier_records", earlier_records,
                      "loaded_record", loaded_record);
}

/* Deletes the removals of rows that have surely never been created. */
static bool drop_needless_removals(const TableLoad *load, GError **error)
{
    if (!load->collection->write_back.creates)
        return true;

    g_autofree char *is_waiting = outbox_table_state_sql(load, "waiting");
    return table_exec(load, NULL, error, SQL_DROP_NEEDLESS_REMOVALS, "is_waiting", is_waiting);
}

bool outbox_entries_update(const Rows *rows, const Policy *policy, bool *wants_second_read, GError **error)
{
    const TableLoad *load = rows->load;
    g_autofree char *collection = outbox_table_collection_sql(load);
    int64_t has_entries;
    if (!table_exec(load, &has_entries, error, SQL_HAS_ENTRIES, "collection", collection))
        return false;

    if (!db_script(load->db, SQL_TUNE_SESSION, error))
        return false;

    bool is_first = !has_entries && !load->collection->two_way;
    g_autofree char *offers = outbox_offers_list(rows, policy, is_first ? OFFERS_IN_ORDER : OFFERS_CHANGED, error);
    if (!offers)
        return false;

    if (is_first) {
        if (!enter_first_offers(load, offers, error))
            return false;
    } else {
        if (!enter_offers(rows, policy, offers, error))
            return false;
        if (!outbox_removals_enter(rows, policy, offers, wants_second_read, error))
            return false;
    }
    return drop_needless_removals(load, error);
}
