#include "worker/load/mirror/mirror_search.h"

#include "common/db/sql.h"
#include "worker/load/apply/by_count.h"
#include "worker/load/core/bisect.h"
#include "worker/load/mirror/mirror_search.sql.h"
#include "worker/load/staging/unread.h"
#include "worker/load/table/cast.h"
#include "worker/load/table/dead_letter.h"

static const char MISMATCH_NOTICE[] = "The source has rows that no run had brought, so all rows were read.";

void mirror_search_clear(MirrorSearch *mirror)
{
    search_clear(&mirror->search);
    g_free(mirror->live);
    g_free(mirror->list);
    g_clear_pointer(&mirror->listed, g_ptr_array_unref);
}

bool mirror_search_read_everything(Table *table, const char *notice, GError **error)
{
    return table_take_detour(table, (Detour){DETOUR_READ, .depth = READ_ALL, .notice = notice}, error);
}

char *mirror_search_read_range_sql(const MirrorSearch *mirror)
{
    const TableLoad *load = mirror->load;
    bool reads_one_range =
        !load->run->plan->traits.reads_only_changes && json_array_size(load->collection->watermark) == 1;
    return reads_one_range ? apply_find_window(mirror->rows, "false") : g_strdup("false");
}

/* SQL for a column of the table, in a row of the list. */
static char *find_listed_value(const MirrorSearch *mirror, const char *name)
{
    const Column *column = columns_find(mirror->table->columns, name);
    const char *field = json_text(mirror->search.key, name) ?: json_text(mirror->search.watermarks, name);
    if (field)
        return cast_checked(columns_find(mirror->listed, field), column);

    g_autofree char *scope = sql_quote_literal(json_text(mirror->load->route->scope, name));
    return g_strdup_printf("%s::%s", scope, column->type);
}

char *mirror_search_values_sql(const MirrorSearch *mirror, const json_t *names)
{
    GString *values = g_string_new(NULL);
    json_each (name, names) {
        g_autofree char *value = find_listed_value(mirror, json_string_value(name));
        g_autofree char *quoted = sql_quote_ident(json_string_value(name));
        sql_append(values, ", ", "%s AS %s", value, quoted);
    }
    return g_string_free(values, false);
}

bool mirror_search_try(const MirrorSearch *mirror, const char *sql, GError **error)
{
    g_autoptr(GError) refusal = NULL;
    if (!bisect_try(mirror->load->db, sql, &refusal, error))
        return false;
    if (refusal)
        return mirror_search_read_everything(mirror->table, MIRROR_COMPLETE_READ_NOTICE, error);
    return true;
}

bool mirror_search_open_list(MirrorSearch *mirror, GError **error)
{
    /* No stale attempt may add to the list once it has been counted. */
    mirror->list = unread_table(mirror->load->session);
    if (!table_exec(mirror->load, NULL, error, "LOCK {{list}} IN EXCLUSIVE MODE", "list", mirror->list))
        return false;

    /* A retried batch lists its rows twice, and a crash of the target empties the list. A new plan makes a sound one.
     */
    int64_t listed;
    if (!table_exec(mirror->load, &listed, error, "SELECT count(*) FROM {{list}}", "list", mirror->list))
        return false;
    if (listed != mirror->unread)
        return fail(error, ERROR_STALE_PLAN,
                    "the list of unchanged or deleted rows does not hold what the batches reported");

    mirror->listed = columns_of_table(mirror->load->db, mirror->list, error);
    return mirror->listed != NULL;
}

/* Makes `differences`, a table of the keys that are not in both the table and the list with the same watermarks. */
static bool compare_keys(const MirrorSearch *mirror, const char *differences, GError **error)
{
    json_auto_t *watermarks = json_array();
    json_auto_t *names = json_copy(mirror->rows->key);
    json_each_member (name, field, mirror->search.watermarks) {
        json_array_append_new(watermarks, json_string(name));
        json_add_text(names, name);
    }

    g_autofree char *values = mirror_search_values_sql(mirror, names);
    g_autofree char *key = sql_quote_idents(mirror->rows->key);
    g_autofree char *columns = sql_quote_idents(names);
    g_autofree char *is_late = sql_join_template(watermarks, "t.{{name}} IS DISTINCT FROM l.{{name}}", " OR ");
    g_autofree char *sql = sql_template(SQL_COMPARE_KEYS, "differences", differences, "key", key, "columns", columns,
                                        "table", mirror->load->table, "live", mirror->live, "values", values, "list",
                                        mirror->list, "is_late", *is_late ? is_late : "false");
    if (!mirror_search_try(mirror, sql, error))
        return false;
    return table_exec(mirror->load, NULL, error, "ANALYZE {{differences}} (_tidemark_held, _tidemark_listed)",
                      "differences", differences);
}

bool mirror_search_has_dead_letters(const MirrorSearch *mirror, bool *has_any, GError **error)
{
    int64_t found;
    if (!table_exec(mirror->load, &found, error, SQL_HAS_LETTERS))
        return false;

    *has_any = found != 0;
    return true;
}

/* A replay must not bring back a row that the source has deleted. */
static bool forget_deleted_letters(const MirrorSearch *mirror, GError **error)
{
    bool has_letters;
    if (!mirror_search_has_dead_letters(mirror, &has_letters, error))
        return false;
    if (!has_letters)
        return true;

    g_autofree char *values = mirror_search_values_sql(mirror, mirror->rows->key);
    g_autofree char *letter_key = dead_letters_key_sql(mirror->rows);
    return table_exec(mirror->load, NULL, error, SQL_FORGET_UNLISTED_LETTERS, "values", values, "list", mirror->list,
                      "letter_key", letter_key);
}

/* A key that is both read and listed belongs to two rows of the source. The complete read then says which it is. */
static bool check_no_key_is_read_and_listed(const MirrorSearch *mirror, const char *differences, GError **error)
{
    if (mirror->search.key_is_unique || !mirror->read_again)
        return true;

    g_autofree char *key = sql_quote_idents(mirror->rows->key);
    int64_t unlisted;
    if (!table_exec(mirror->load, &unlisted, error, SQL_COUNT_READ_AND_UNLISTED, "key", key, "rows",
                    mirror->rows->relation, "differences", differences))
        return false;
    if (unlisted != mirror->read_again)
        return mirror_search_read_everything(mirror->table, MIRROR_COMPLETE_READ_NOTICE, error);
    return true;
}

/* Whether the number of rows that earlier runs left out cannot vouch for the listed keys that the table lacks. */
static bool must_explain_each_key(const MirrorSearch *mirror)
{
    return mirror->table->record.source_rows == ROWS_UNKNOWN || mirror->search.watermarks;
}

/* Looks at the keys on both sides, and sets Policy.suspect_count to the number of those that only the table has. */
static bool compare_both_ways(const MirrorSearch *mirror, const char *differences, GError **error)
{
    const TableLoad *load = mirror->load;
    const TableRecord *record = &mirror->table->record;
    if (!compare_keys(mirror, differences, error))
        return false;

    g_autofree char *key = sql_quote_idents(mirror->rows->key);
    g_autofree char *letter_key = dead_letters_key_sql(mirror->rows);
    g_autofree char *sql = sql_template(SQL_TALLY_KEYS, "differences", differences, "owner", load->owner, "key", key,
                                        "letter_key", letter_key);
    json_auto_t *tally = db_get_json(load->db, sql, NULL, error);
    if (!tally)
        return false;

    /* The rows that are on both sides must be as many on each, or else the list has a key twice. */
    int64_t only_held = json_int(tally, "only_held");
    int64_t only_listed = json_int(tally, "only_listed");
    if (record->table_rows - only_held != mirror->unread - only_listed)
        return mirror_search_read_everything(mirror->table, MIRROR_COMPLETE_READ_NOTICE, error);

    /* The table may lack only rows that an earlier run has read and left out. */
    bool lacks_rows = must_explain_each_key(mirror) ? json_int(tally, "unexplained") > 0
                                                    : only_listed > record->source_rows - record->table_rows;
    if (lacks_rows)
        return mirror_search_read_everything(mirror->table, MISMATCH_NOTICE, error);

    mirror->policy->suspect_count = only_held;
    return true;
}

/* As compare_both_ways(), in half the time, for a list in which no key comes twice. The number of keys that only the
 * list has then follows from the counts. */
static bool compare_one_way(const MirrorSearch *mirror, const char *differences, GError **error)
{
    const TableLoad *load = mirror->load;
    const TableRecord *record = &mirror->table->record;
    g_autofree char *key = sql_quote_idents(mirror->rows->key);
    g_autofree char *values = mirror_search_values_sql(mirror, mirror->rows->key);
    g_autofree char *same_key = sql_join_template(mirror->rows->key, "t.{{name}} = l.{{name}}", " AND ");
    g_autofree char *sql =
        sql_template(SQL_FIND_UNLISTED_KEYS, "differences", differences, "key", key, "table", load->table, "live",
                     mirror->live, "values", values, "list", mirror->list, "same_key", same_key);
    if (!db_script(load->db, sql, error))
        return false;

    int64_t only_held;
    if (!table_exec(load, &only_held, error, "SELECT count(*) FROM {{differences}}", "differences", differences))
        return false;
    int64_t only_listed = mirror->unread - (record->table_rows - only_held);
    if (only_listed < 0 || only_listed > record->source_rows - record->table_rows)
        return mirror_search_read_everything(mirror->table, MISMATCH_NOTICE, error);

    mirror->policy->suspect_count = only_held;
    return true;
}

/* Sets Policy.suspects to the table's rows whose keys are not in the list. */
static bool search_by_key(const MirrorSearch *mirror, GError **error)
{
    const char *differences = scratch_table_name(mirror->load->session);
    if (mirror->search.key_is_unique && !must_explain_each_key(mirror)) {
        if (!compare_one_way(mirror, differences, error))
            return false;
    } else if (!compare_both_ways(mirror, differences, error)) {
        return false;
    }

    g_autofree char *same_key = sql_join_template(mirror->rows->key, "t.{{name}} = d.{{name}}", " AND ");
    mirror->policy->suspects = sql_template(SQL_IS_UNLISTED, "differences", differences, "same_key", same_key);
    if (!check_no_key_is_read_and_listed(mirror, differences, error))
        return false;
    return forget_deleted_letters(mirror, error);
}

/* Makes `differences`, a table of the hashes that the table's rows within `range` and the list do not have equally
 * often. Sets `*surplus` to how many more rows the table has. */
static bool compare_hashes(const MirrorSearch *mirror, const char *held_hash, const char *listed_hash,
                           const char *range, const char *differences, int64_t *surplus, GError **error)
{
    g_autofree char *sql = sql_template(SQL_COMPARE_HASHES, "differences", differences, "held_hash", held_hash, "table",
                                        mirror->load->table, "live", mirror->live, "range", range, "listed_hash",
                                        listed_hash, "list", mirror->list);
    if (!mirror_search_try(mirror, sql, error))
        return false;

    g_autofree char *tally_sql = sql_template(SQL_TALLY_HASHES, "differences", differences);
    json_auto_t *tally = db_get_json(mirror->load->db, tally_sql, NULL, error);
    if (!tally)
        return false;
    if (json_flag(tally, "lacks_rows"))
        return mirror_search_read_everything(mirror->table, MIRROR_COMPLETE_READ_NOTICE, error);
    *surplus = json_int(tally, "surplus");
    return true;
}

char *mirror_search_hash_sql(const char *values)
{
    return sql_template(SQL_HASH, "values", values);
}

bool mirror_search_suspect_surplus(const MirrorSearch *mirror, const char *differences, const char *hash,
                                   GError **error)
{
    const char *surplus = scratch_table_name(mirror->load->session);
    mirror->policy->suspects = sql_template(SQL_IS_SURPLUS, "surplus", surplus);
    return table_exec(mirror->load, NULL, error, SQL_PICK_SURPLUS, "surplus", surplus, "differences", differences,
                      "hash", hash, "live", mirror->live);
}

/* For a table with no key: sets Policy.suspects to the rows whose hashes the table has more often than the list. */
static bool search_by_hash(const MirrorSearch *mirror, GError **error)
{
    const TableLoad *load = mirror->load;

    /* A dead letter has no hash, so no list can show whether the source still has its row. */
    bool has_letters;
    if (!mirror_search_has_dead_letters(mirror, &has_letters, error))
        return false;
    if (has_letters)
        return mirror_search_read_everything(mirror->table, MIRROR_COMPLETE_READ_NOTICE, error);

    g_autoptr(GString) columns = g_string_new(NULL);
    json_each (field, load->run->plan->unread_columns) {
        const Column *column = columns_find_field(mirror->rows->columns, json_string_value(field));
        sql_append(columns, ", ", "t.%s", column->value);
    }

    g_autofree char *hash = mirror_search_hash_sql(columns->str);
    const char *differences = scratch_table_name(load->session);
    if (!compare_hashes(mirror, hash, UNREAD_HASH, "true", differences, &mirror->policy->suspect_count, error))
        return false;
    return mirror_search_suspect_surplus(mirror, differences, hash, error);
}

/* For a table with no key, whose source cannot hash its rows. Equal watermarks on both sides show that no unread row
 * is gone. A difference does not say which row it is, and leads to a complete read. */
static bool search_by_watermark(const MirrorSearch *mirror, GError **error)
{
    const char *name = json_object_iter_key(json_object_iter(mirror->search.watermarks));
    g_autofree char *held_value = sql_quote_ident(name);
    g_autofree char *listed_value = find_listed_value(mirror, name);
    g_autofree char *held_hash = mirror_search_hash_sql(held_value);
    g_autofree char *listed_hash = mirror_search_hash_sql(listed_value);

    mirror->policy->suspects = mirror_search_read_range_sql(mirror);
    g_autofree char *is_unread = g_strdup_printf("(%s) IS NOT TRUE", mirror->policy->suspects);
    int64_t surplus = 0;
    if (!compare_hashes(mirror, held_hash, listed_hash, is_unread, scratch_table_name(mirror->load->session), &surplus,
                        error))
        return false;
    if (surplus)
        return mirror_search_read_everything(mirror->table, MIRROR_COMPLETE_READ_NOTICE, error);
    return true;
}

/* Whether the plan's list is one that this route can use. It may have been made for another. */
static bool has_usable_list(const MirrorSearch *mirror)
{
    if (mirror->search.kind == SEARCH_BY_HASH)
        return mirror->load->run->plan->unread_detail == UNREAD_HASHED;

    const json_t *listed = mirror->load->run->plan->unread_columns;
    json_each_member (column, field, mirror->search.key)
        if (!json_has_text(listed, json_string_value(field)))
            return false;
    return mirror->load->run->plan->unread_detail == UNREAD_LISTED;
}

bool mirror_search_list(MirrorSearch *mirror, GError **error)
{
    if (mirror->search.kind == SEARCH_NONE)
        return mirror_search_read_everything(mirror->table, MIRROR_COMPLETE_READ_NOTICE, error);
    if (!has_usable_list(mirror))
        return table_take_detour(mirror->table, (Detour){DETOUR_READ, .depth = READ_LIST}, error);

    if (!mirror_search_open_list(mirror, error))
        return false;
    if (mirror->search.kind == SEARCH_BY_HASH)
        return search_by_hash(mirror, error);
    if (mirror->search.kind == SEARCH_BY_KEY)
        return search_by_key(mirror, error);
    return search_by_watermark(mirror, error);
}
