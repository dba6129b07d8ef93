#include "worker/load/transform/patch.h"

#include "common/db/sql.h"
#include "worker/load/staging/staging.h"
#include "worker/load/transform/patch.sql.h"
#include "worker/load/transform/tombstone.h"

/* Returns SQL for the values of the key's fields in a record, with commas between. */
static char *list_key_values(const TableLoad *load)
{
    /* A source's own tombstone may have as text what the other records have as a number. */
    const char *extract = load->stream->tombstones ? "->>" : "->";

    GString *list = g_string_new(NULL);
    json_each (field, load_key(load)) {
        g_autofree char *literal = sql_quote_literal(json_string_value(field));
        sql_append(list, ", ", STAGING_RECORD "%s%s", extract, literal);
    }
    return g_string_free(list, false);
}

/* Makes Rows.tags describe the table of folded rows. That has each tag as a column of the same name, but for the
 * watermarks, which have no use once each key has one row. It also has ROWS_FIELDS. */
static void retag_folded_rows(Rows *rows)
{
    json_auto_t *old_tags = json_copy(rows->tags);
    json_each_member (tag, sql, old_tags) {
        if (g_str_has_prefix(tag, ROWS_VERSION))
            json_object_del(rows->tags, tag);
        else
            json_object_set_new(rows->tags, tag, json_string(tag));
    }

    json_object_clear(rows->versions);
    json_object_set_new(rows->tags, ROWS_FIELDS, json_string(ROWS_FIELDS));
}

bool patches_fold(Rows *rows, GError **error)
{
    const TableLoad *load = rows->load;

    /* Rows.count still includes the records that the route's `match` leaves out. */
    int64_t patch_count;
    if (!table_exec(load, &patch_count, error, SQL_COUNT_ROWS, "rows", rows->relation))
        return false;

    const char *folded = scratch_table_name(load->session);
    g_autofree char *key = list_key_values(load);
    g_autofree char *newest_first = rows_newest_first_sql(rows);
    int64_t key_count;
    if (!table_exec(load, &key_count, error, SQL_FOLD_PATCHES, "folded", folded, "rows", rows->relation, "key", key,
                    "newest_first", newest_first, "is_tombstone", tombstone_condition(rows)))
        return false;

    rows->skipped += rows->count - patch_count;
    rows->superseded += patch_count - key_count;
    rows->count = key_count;
    rows_rebase(rows, folded);
    retag_folded_rows(rows);

    /* A rejected row's dead letter is to hold the whole folded patch. With `into.row` that is only the inner part of a
     * record, which a replay could not read, so the dead letter holds the newest record as it came. */
    if (!load->route->row_path)
        rows->origin = folded;
    return true;
}
