#include "worker/load/mirror/mirror_deleted.h"

#include "common/db/sql.h"
#include "worker/load/mirror/mirror_deleted.sql.h"
#include "worker/load/staging/kept_staging.h"
#include "worker/load/table/cast.h"
#include "worker/load/table/dead_letter.h"
#include "worker/load/transform/route_key.h"

static const char LOOSE_KEY_NOTICE[] = "The table may take two of the source's keys for one, so all rows were read. To "
                                       "avoid that, give its key the source's types, and a deterministic collation.";

static bool read_everything(const MirrorSearch *mirror, GError **error)
{
    return mirror_search_read_everything(mirror->table, MIRROR_COMPLETE_READ_NOTICE, error);
}

/* Returns a new list of the table's columns by which the listed rows are found, with those of the scope. */
static Names *list_search_columns(const MirrorSearch *mirror)
{
    Names *names = json_array();
    json_each_member (name, value, mirror->load->route->scope)
        json_add_text(names, name);
    json_each_member (name, field, mirror->search.key)
        json_add_text(names, name);
    return names;
}

/* A replay must not bring back a row that the source has deleted. `touched` is a relation of the columns `names`. */
static bool forget_dead_letters(const MirrorSearch *mirror, const char *touched, const Names *names, GError **error)
{
    bool has_letters;
    if (!mirror_search_has_dead_letters(mirror, &has_letters, error))
        return false;
    if (!has_letters)
        return true;
    if (!json_has_all_texts(names, mirror->rows->key))
        return read_everything(mirror, error);

    g_autofree char *letter_key = dead_letters_key_sql(mirror->rows);
    return table_exec(mirror->load, NULL, error, SQL_FORGET_TOUCHED_LETTERS, "letter_key", letter_key, "touched",
                      touched);
}

/* Makes sure that the query `keys` can be run, and returns the relation to take its rows from. That is a scratch table
 * with statistics or, for few rows, the query itself. */
static const char *prepare_keys(const MirrorSearch *mirror, const char *keys, GError **error)
{
    const TableLoad *load = mirror->load;
    if (kept_staging_has_few_rows(load->session, mirror->rows->count + mirror->policy->suspect_count)) {
        g_autofree char *compute = sql_template(SQL_COMPUTE_TOUCHED_KEYS, "keys", keys);
        return mirror_search_try(mirror, compute, error) ? keys : NULL;
    }

    const char *touched = scratch_table_name(load->session);
    g_autofree char *store = sql_template(SQL_STORE_TOUCHED_KEYS, "touched", touched, "keys", keys);
    if (!mirror_search_try(mirror, store, error))
        return NULL;
    if (!table_exec(load, NULL, error, "ANALYZE {{touched}}", "touched", touched))
        return NULL;
    return touched;
}

/* Has the run read everything if one of its rows has the key of a row that has not changed. That read then fails, and
 * names the key. */
static bool check_no_key_is_taken(const MirrorSearch *mirror, GError **error)
{
    if (mirror->search.key_is_unique || mirror->rows->count == 0)
        return true;

    g_autofree char *is_unchanged = g_strdup_printf("%s AND NOT %s", mirror->live, mirror->policy->suspects);
    int64_t taken;
    if (!apply_count_known(mirror->table, mirror->rows, is_unchanged, &taken, error))
        return false;
    if (taken > 0)
        return read_everything(mirror, error);
    return true;
}

static bool find_by_key(MirrorSearch *mirror, GError **error)
{
    const TableLoad *load = mirror->load;
    json_auto_t *names = list_search_columns(mirror);
    bool keeps_key = mirror->search.key_is_unique && json_has_all_texts(names, mirror->rows->key);
    bool takes_changed = load->staging->rows > 0 && (mirror_may_leave_rows_out(load) || !keeps_key);
    if (mirror->unread == 0 && !takes_changed)
        return true;
    if (!mirror_search_open_list(mirror, error))
        return false;

    mirror->policy->suspect_count = mirror->unread + (takes_changed ? load->staging->rows : 0);
    g_autofree char *values = mirror_search_values_sql(mirror, names);
    g_autofree char *keys = sql_template(SQL_LIST_TOUCHED_KEYS, "values", values, "list", mirror->list, "staging",
                                         load->staging->table, "takes_changed", sql_boolean(takes_changed));
    const char *touched = prepare_keys(mirror, keys, error);
    if (!touched)
        return false;

    mirror->touched = touched;
    g_autofree char *same_key = sql_join_template(names, "t.{{name}} = d.{{name}}", " AND ");
    mirror->policy->suspects = sql_template(SQL_IS_TOUCHED, "touched", touched, "same_key", same_key);
    if (!check_no_key_is_taken(mirror, error))
        return false;
    return forget_dead_letters(mirror, touched, names, error);
}

/* For a table with no key, whose rows are the source's as they are. */
static bool find_by_hash(MirrorSearch *mirror, GError **error)
{
    const TableLoad *load = mirror->load;
    if (!mirror_search_open_list(mirror, error))
        return false;

    g_autoptr(GString) held_values = g_string_new(NULL);
    g_autoptr(GString) listed_values = g_string_new(NULL);
    columns_each (listed, mirror->listed) {
        const Column *incoming = columns_find_field(mirror->rows->columns, listed->name);
        const Column *held = columns_find(mirror->table->columns, incoming->name);
        g_autofree char *value = cast_checked(listed, held);
        sql_append(held_values, ", ", "t.%s", held->value);
        sql_append(listed_values, ", ", "%s", value);
    }

    const char *differences = scratch_table_name(load->session);
    g_autofree char *listed_hash = mirror_search_hash_sql(listed_values->str);
    g_autofree char *sql =
        sql_template(SQL_COUNT_DELETED_HASHES, "differences", differences, "hash", listed_hash, "list", mirror->list);
    if (!mirror_search_try(mirror, sql, error))
        return false;
    g_autofree char *held_hash = mirror_search_hash_sql(held_values->str);
    if (!mirror_search_suspect_surplus(mirror, differences, held_hash, error))
        return false;

    /* A deleted row that the table lacks may be a dead letter, which nothing would tell from the others. */
    Policy *policy = mirror->policy;
    if (!table_exec(load, &policy->suspect_count, error, SQL_COUNT_SUSPECTS, "suspects", policy->suspects))
        return false;
    if (policy->suspect_count != mirror->unread)
        return read_everything(mirror, error);

    policy->matching = MATCH_BY_COUNT;
    return true;
}

bool mirror_deleted_find(MirrorSearch *mirror, GError **error)
{
    if (mirror->search.kind == SEARCH_BY_KEY)
        return find_by_key(mirror, error);

    /* A new row may have the key of one that the table has, unless the source rules that out. */
    bool may_repeat_key = mirror->policy->matching == MATCH_BY_KEY && mirror->load->staging->rows > 0;
    if (mirror->unread == 0 && !may_repeat_key)
        return true;
    if (mirror->search.kind == SEARCH_BY_HASH)
        return find_by_hash(mirror, error);
    return read_everything(mirror, error);
}

/* Whether the table has grown by as many rows as its source. Had it taken two keys for one, it would have fallen short.
 * That proves nothing if the route does not keep exactly one row for each of the source's. */
static bool has_grown_as_source(const TableLoad *load, const Policy *policy, const ApplyCounts *counts)
{
    bool may_reject = collection_max_rejected(load->collection, INT32_MAX) > 0;
    if (may_reject || mirror_may_leave_rows_out(load) || policy->marks || policy->keeps_history)
        return false;
    return counts->inserted - counts->deleted_as_missing == load->session->outcome->merged->growth;
}

/* Sets `*is_loose` if a column by which rows are matched, or deleted ones are found, may merge the source's values. */
static bool find_loose_key(const Table *table, const Rows *rows, bool *is_loose, GError **error)
{
    const TableLoad *load = table->load;
    g_autoptr(GPtrArray) staged = columns_of_table(load->db, load->staging->table, error);
    if (!staged)
        return false;

    *is_loose = false;
    columns_each (field, staged) {
        g_autofree char *name = route_key_follow_field(load, field->name);
        const Column *held = name ? columns_find(table->columns, name) : NULL;
        bool is_key = held && (json_has_text(rows->key, name) || json_has_text(load->stream->change_key, field->name));
        if (is_key && cast_may_merge_values(field, held))
            *is_loose = true;
    }
    return true;
}

bool mirror_deleted_check_keys(Table *table, const Rows *rows, const Policy *policy, const ApplyCounts *counts,
                               GError **error)
{
    const TableLoad *load = table->load;
    if (!policy->follows_deletes || run_is_complete_read(load->run) || load->run->plan->unread_detail != UNREAD_DELETED)
        return true;

    bool has_changes = rows->count > 0 || counts->deleted_as_missing > 0;
    if (!has_changes || policy->matching != MATCH_BY_KEY || has_grown_as_source(load, policy, counts))
        return true;

    bool is_loose;
    if (!find_loose_key(table, rows, &is_loose, error))
        return false;
    if (is_loose)
        return mirror_search_read_everything(table, LOOSE_KEY_NOTICE, error);
    return true;
}

bool mirror_deleted_list_keys(const Rows *rows, const char **keys, GError **error)
{
    /* The rows keep their own types, so no cast can fail, and no detour is taken. */
    const TableLoad *load = rows->load;
    Table imagined = {.load = load, .columns = rows->columns};
    g_auto(Policy) unused = {0};
    g_auto(MirrorSearch) mirror = {
        .load = load,
        .table = &imagined,
        .rows = rows,
        .policy = &unused,
        .search = search_choose(load),
        .unread = load->session->outcome->merged->unread,
    };
    if (!find_by_key(&mirror, error))
        return false;

    *keys = mirror.touched;
    return true;
}
