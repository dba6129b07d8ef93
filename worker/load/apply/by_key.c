#include "worker/load/apply/by_key.h"

#include "common/db/sql.h"
#include "worker/load/apply/by_count.h"
#include "worker/load/apply/by_key.sql.h"
#include "worker/load/apply/by_version.h"
#include "worker/load/apply/older_rows.h"
#include "worker/load/core/bisect.h"
#include "worker/load/table/damage.h"
#include "worker/load/table/dead_letter.h"

/* How the table's rows are updated. Both are SQL on the table's row `t` and the run's row `s`. */
typedef struct {
    char *assignments; /* empty if there is no column to update */
    char *changes;     /* true if the row must be updated */
} Update;

static void update_clear(Update *update)
{
    g_free(update->assignments);
    g_free(update->changes);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Update, update_clear)

/* SQL that is true where the etag shows a row to be unchanged. It knows nothing of a column that is new, nor of a value
 * that someone has changed in the table. */
static char *compare_etags(const Change *change, GError **error)
{
    const GPtrArray *columns = change->rows->columns;
    const char *field = change->load->collection->etag;
    const Table *table = change->table;
    if (!field || json_array_size(table->added) || table->has_new_masks || table->record.lost_rows)
        return g_strdup("false");
    const Column *etag = columns_require(columns, field, "etag", error);
    if (!etag)
        return NULL;

    json_auto_t *names = json_pack("[s]", etag->name);
    json_each (derived, change->load->stream->derived) {
        const Column *column = columns_find_field(columns, json_string_value(derived));
        if (column)
            json_array_append_new(names, json_string(column->name));
    }
    g_autofree char *quoted = sql_quote_ident(etag->name);
    g_autofree char *same = sql_join_template(names, "t.{{name}} IS NOT DISTINCT FROM s.{{name}}", " AND ");
    return g_strdup_printf("s.%s IS NOT NULL AND %s", quoted, same);
}

/* Fills in the SQL that updates the table's rows. */
static bool plan_update(const Change *change, Update *update, GError **error)
{
    const Policy *policy = change->policy;

    /* A row that comes back loses its mark, also after `missing: mark` has been removed. */
    bool has_deleted_at = change->table->has_deleted_at;
    GString *assignments = g_string_new(has_deleted_at ? TABLE_DELETED_AT " = NULL" : NULL);
    g_autoptr(GString) new = g_string_new(NULL);
    json_each (column, change->updated) {
        g_autofree char *name = sql_quote_ident(json_string_value(column));
        g_autofree char *value = rows_new_value_sql(change->rows, json_string_value(column));
        sql_append(assignments, ", ", "%s = %s", name, value);
        sql_append(new, ", ", "%s", value);
    }
    update->assignments = g_string_free(assignments, false);

    g_autofree char *same_etag = policy->updates ? compare_etags(change, error) : g_strdup("true");
    if (!same_etag)
        return false;
    g_autofree char *old = sql_join_template(change->updated, "t.{{name}}", ", ");
    update->changes =
        sql_template(SQL_CHANGES, "same_key", change->same_key, "old", old, "new", new->str, "same_etag", same_etag,
                     "is_marked", has_deleted_at ? "t." TABLE_DELETED_AT " IS NOT NULL" : "false");
    return true;
}

/* SQL that is true if the run's row `s` is a tombstone. */
static const char *find_tombstone(const Rows *rows)
{
    return json_get(rows->tags, ROWS_TOMBSTONE) ? "s." ROWS_TOMBSTONE : "false";
}

/* PostgreSQL lets a column that is GENERATED ALWAYS AS IDENTITY be inserted, but never updated. */
static bool check_identities(const Change *change, GError **error)
{
    json_each (column, change->inserted) {
        const char *name = json_string_value(column);
        if (json_has_text(change->updated, name) || json_has_text(change->rows->key, name))
            continue;

        g_autofree char *quoted = sql_quote_ident(name);
        int64_t differing;
        if (!change_run(change, &differing, error, SQL_COUNT_DIFFERING, "name", quoted, "is_tombstone",
                        find_tombstone(change->rows)))
            return false;
        if (differing)
            return fail(
                error, ERROR_DATA,
                "column %s has changed at the source, but is GENERATED ALWAYS AS IDENTITY here. Make it BY DEFAULT",
                quoted);
    }
    return true;
}

/* Gives the table's rows their values in the columns that are new to the key, so that they stay the rows they are,
 * with whatever the user has added to them. They are told by their old key or, failing that, by their other values. */
static bool fill_new_key(const Change *change, GError **error)
{
    json_auto_t *empty_columns = json_array();
    json_each (name, change->rows->key)
        if (json_has_text(change->table->added, json_string_value(name)))
            json_array_append(empty_columns, name);

    const json_t *old_key = change->table->record.key;
    bool has_old_key = json_array_size(old_key) && json_has_all_texts(change->standing, old_key);
    return apply_fill_columns(change, empty_columns, has_old_key ? old_key : change->standing, NULL, error);
}

/* A table with no unique index on the key may hold a key twice, as after a change of key. */
static bool remove_repeated_keys(const Change *change, int64_t *count, GError **error)
{
    *count = 0;
    if (!change->removes_absent || !change->policy->removes_absent || change->traits.has_key_index)
        return true;

    g_autofree char *key = sql_join_template(change->rows->key, "t.{{name}}", ", ");
    return change_run(change, count, error, SQL_REMOVE_REPEATED, "key", key);
}

/* Where a row that moves during the read may go unseen, it takes two reads in a row that miss it. */
static bool remove_absent_twice(const Change *change, GError **error)
{
    ApplyCounts *applied = change->applied;
    g_autofree char *print = rows_hash_sql("t", change->rows->key);
    if (!change_run(change, &applied->deleted_as_missing, error, SQL_REMOVE_ABSENT_TWICE, "print", print))
        return false;

    int64_t missed_before, missed_now;
    if (!change_run(change, &missed_before, error, SQL_FORGET_ABSENT))
        return false;
    if (!change_run(change, &missed_now, error, SQL_NOTE_ABSENT, "print", print))
        return false;
    applied->wants_second_read = missed_now && !missed_before;
    return true;
}

/* Takes out of a replay the rows that might be older than the table's row with their key. They stay dead letters. */
static bool spare_newer_rows(const Change *change, const Update *update, GError **error)
{
    Rows *rows = change->rows;
    g_autofree char *key = dead_letters_key_sql(rows);
    g_autofree char *doubt = sql_template(SQL_MAY_BE_OUTDATED, "table", change->load->table, "changes", update->changes,
                                          "key", key, "is_alone", sql_boolean(!change->table->other_writer));
    if (!dead_letters_reject(rows, rows->relation, doubt, "the table has a row with its key, which may be newer", false,
                             error))
        return false;

    int64_t spared;
    if (!change_run(change, &spared, error, "DELETE FROM {{rows}} s WHERE {{doubt}}", "doubt", doubt))
        return false;
    rows->count -= spared;
    return true;
}

/* Removes the table's rows that have a tombstone, and those that the source no longer has. */
static bool remove_rows(const Change *change, GError **error)
{
    ApplyCounts *applied = change->applied;
    g_autofree char *key = sql_quote_idents(change->rows->key);
    if (json_get(change->rows->tags, ROWS_TOMBSTONE) &&
        !change_run(change, &applied->deleted_by_tombstone, error, SQL_BURY, "key", key))
        return false;
    if (!rows_drop_tombstones(change->rows, error))
        return false;

    if (!change->removes_absent)
        return true;
    if (change->load->run->plan->traits.may_miss_moved_rows)
        return remove_absent_twice(change, error);
    return change_run(change, &applied->deleted_as_missing, error, SQL_REMOVE_ABSENT);
}

/* A large hash join goes over the table once for each of its batches, and so updates each page many times. Where most
 * rows are known to change, a merge join takes a quarter less time, but the planner does not reckon with that. */
static bool update_rows(const Change *change, const Update *update, GError **error)
{
    const TableLoad *load = change->load;
    bool changes_most_rows =
        change->traits.is_mostly_matched && !load_is_replay(load) && load->run->plan->traits.reads_only_changes;
    bool avoids_hashing = changes_most_rows && !change->traits.has_triggers && !change->may_reject;

    if (avoids_hashing && !db_script(load->db, "SET LOCAL enable_hashjoin = off", error))
        return false;
    if (!change_update(change, update->assignments, update->changes, error))
        return false;
    if (avoids_hashing && !db_script(load->db, "SET LOCAL enable_hashjoin TO DEFAULT", error))
        return false;
    return true;
}

/* Removes, updates and inserts, each by statements of its own. */
static bool apply_in_steps(const Change *change, const Update *update, GError **error)
{
    if (!remove_rows(change, error))
        return false;

    if (*update->assignments) {
        if (load_is_replay(change->load) && !spare_newer_rows(change, update, error))
            return false;
        if (!update_rows(change, update, error))
            return false;
    }

    /* If every row has updated one of the table's, none is new. */
    if (change->applied->updated == change->rows->count && !change->traits.has_triggers)
        return true;

    if (change->table->was_empty && !change->traits.has_triggers) {
        g_autofree char *all = g_strconcat("TABLE ", change->rows->relation, NULL);
        return change_insert(change, all, error);
    }
    g_autofree char *new = sql_template(SQL_SELECT_NEW, "rows", change->rows->relation, "table", change->load->table,
                                        "same_key", change->same_key);
    return change_insert(change, new, error);
}

/* As apply_in_steps(), for a table that keeps history. */
static bool apply_as_versions(const Change *change, const Update *update, GError **error)
{
    if (!change_wait_for_joint(change, error))
        return false;
    if (!remove_rows(change, error))
        return false;
    if (load_is_replay(change->load) && !spare_newer_rows(change, update, error))
        return false;
    return by_version_write(change, update->changes, error);
}

/* A subquery of the run's rows that are no tombstones. */
static char *spell_live_rows(const Rows *rows)
{
    return sql_template(SQL_LIVE_ROWS, "rows", rows->relation, "is_tombstone", find_tombstone(rows));
}

/* The step of SQL_APPLY_AT_ONCE that takes the changed rows out and puts them back, with all of their columns. */
static char *spell_reinsertion(const Change *change, const Update *update, const char *number)
{
    g_autoptr(GString) names = g_string_new(NULL);
    g_autoptr(GString) values = g_string_new(NULL);
    columns_each (column, change->table->columns) {
        if (column->is_generated)
            continue;
        bool is_updated = json_has_text(change->updated, column->name);
        g_autofree char *value =
            is_updated ? rows_new_value_sql(change->rows, column->name) : g_strconcat("t.", column->value, NULL);
        sql_append(names, ", ", "%s", column->value);
        sql_append(values, ", ", "%s AS %s", value, column->value);
    }
    g_autofree char *live = spell_live_rows(change->rows);
    return sql_template(SQL_REINSERT_STEP, "table", change->load->table, "changes", update->changes, "names",
                        names->str, "values", values->str, "live", live, "n", number);
}

/* The step of SQL_APPLY_AT_ONCE that updates the changed rows in place. */
static char *spell_update(const Change *change, const Update *update, const char *number)
{
    if (!*update->assignments)
        return g_strdup_printf("changed_%s AS (SELECT WHERE false)", number);

    g_autofree char *live = spell_live_rows(change->rows);
    return sql_template(SQL_UPDATE_STEP, "table", change->load->table, "assignments", update->assignments, "changes",
                        update->changes, "live", live, "n", number);
}

/* Gives placeholders to the unique values that are about to change. */
static bool park_unique_values(const Change *change, const Update *update, GError **error)
{
    json_auto_t *placeholders = db_get_json(change->load->db, SQL_FIND_PLACEHOLDERS,
                                            DB_ARGS(change->load->table, change->updated, change->rows->key), error);
    if (!placeholders)
        return false;

    json_each_member (column, placeholder, placeholders) {
        g_autofree char *name = sql_quote_ident(column);
        g_autofree char *value = rows_new_value_sql(change->rows, column);
        int64_t parked;
        if (!change_run(change, &parked, error, SQL_PARK, "name", name, "placeholder", json_string_value(placeholder),
                        "changes", update->changes, "value", value, "is_tombstone", find_tombstone(change->rows)))
            return false;
        joint_write_note_rewrites(change->table->joint, change->load->table, parked);
    }
    return true;
}

/* Removes, updates and inserts in one statement. With `frees_values`, no changed row keeps an old unique value while
 * another takes it. */
static bool apply_at_once(const Change *change, const Update *update, bool frees_values, GError **error)
{
    bool reinserts = frees_values && !change->traits.has_delete_actions;
    if (frees_values && !reinserts && !park_unique_values(change, update, error))
        return false;

    g_autofree char *number = change_number_steps(change);
    g_autofree char *step =
        reinserts ? spell_reinsertion(change, update, number) : spell_update(change, update, number);
    g_autofree char *key = sql_quote_idents(change->rows->key);
    g_autofree char *columns = sql_quote_idents(change->inserted);
    g_autofree char *live = spell_live_rows(change->rows);
    g_autofree char *steps = sql_template(SQL_APPLY_AT_ONCE, "table", change->load->table, "rows",
                                          change->rows->relation, "remove", change->remove, "own", change->own,
                                          "expected", change->removes_absent ? change->expected : "false", "same_key",
                                          change->same_key, "is_tombstone", find_tombstone(change->rows), "key", key,
                                          "columns", columns, "update_step", step, "live", live, "n", number);
    if (!change_run_steps(change, steps, error))
        return false;
    return rows_drop_tombstones(change->rows, error);
}

/* Sets `*is_applied` unless the table refuses the rows, in which case nothing has changed. */
static bool try_at_once(const Change *change, const Update *update, bool frees_values, bool *is_applied, GError **error)
{
    if (!bisect_begin_try(change->load->db, error))
        return false;
    g_autoptr(GError) refusal = NULL;
    *is_applied = apply_at_once(change, update, frees_values, &refusal);
    if (*is_applied && !damage_note_own_write(change->table, error))
        return false;
    return bisect_end_try(change->load->db, &refusal, error);
}

/* Tries the ways of by_key.h that the table may need, and ends with the plain one. */
static bool apply_changes(const Change *change, const Update *update, GError **error)
{
    if (change->policy->keeps_history)
        return apply_as_versions(change, update, error);

    const TableTraits *traits = &change->traits;
    if (change_is_joint(change)) {
        bool frees_values = change->table->joint->frees_values && traits->has_other_unique && *update->assignments;
        return apply_at_once(change, update, frees_values, error);
    }

    bool may_be_entangled = (traits->refers_to_itself || traits->has_other_unique) && !change->table->was_empty &&
                            !load_is_replay(change->load) && !change->load->run->plan->traits.may_miss_moved_rows;

    bool is_applied = false;
    if (may_be_entangled && !try_at_once(change, update, false, &is_applied, error))
        return false;
    bool may_free_values = may_be_entangled && traits->has_other_unique && *update->assignments;
    if (!is_applied && may_free_values && !try_at_once(change, update, true, &is_applied, error))
        return false;

    /* Only the separate steps can tell which rows the table refuses. */
    if (is_applied)
        return true;
    return apply_in_steps(change, update, error);
}

/* A foreign key's action may have changed rows after the run gave them their values. Updates them once more, which
 * fails if the source's values do not meet the constraint. */
static bool undo_cascades(const Change *change, const Update *update, GError **error)
{
    if (!change->policy->follows_deletes || !*update->assignments || !change_may_have_cascaded(change))
        return true;

    /* These rows stay counted as they were the first time. */
    int64_t updated = change->applied->updated;
    if (!change_update(change, update->assignments, update->changes, error))
        return false;
    change->applied->updated = updated;
    return true;
}

/* Whether the rows are likely to be new, and inserting them would then be all that there is to do. */
static bool may_only_insert(const Change *change)
{
    const TableLoad *load = change->load;
    if (load_is_replay(load) || !load->session->outcome || !load->session->outcome->merged->expects_new_keys)
        return false;
    if (change->removes_absent || json_get(change->rows->tags, ROWS_TOMBSTONE) || change->policy->keeps_history)
        return false;

    /* A trigger could hide a conflict, and so could the NULLs in a column that is new to the key. */
    bool shows_conflicts =
        change->traits.enforces_key && !change->traits.has_triggers && json_array_size(change->table->added) == 0;
    return shows_conflicts && !change_is_joint(change);
}

/* Inserts all rows without looking for them in the table. Sets `*is_applied` unless it refuses one, as for a key that
 * it has, in which case nothing has changed. */
static bool try_inserting_all(const Change *change, bool *is_applied, GError **error)
{
    if (!bisect_begin_try(change->load->db, error))
        return false;

    Change all_or_none = *change;
    all_or_none.may_reject = false;
    g_autofree char *all = g_strconcat("TABLE ", change->rows->relation, NULL);
    g_autoptr(GError) refusal = NULL;
    *is_applied = change_insert(&all_or_none, all, &refusal);
    if (*is_applied && !damage_note_own_write(change->table, error))
        return false;
    return bisect_end_try(change->load->db, &refusal, error);
}

bool apply_by_key(const Change *change, GError **error)
{
    bool is_applied = false;
    if (may_only_insert(change) && !try_inserting_all(change, &is_applied, error))
        return false;
    if (is_applied)
        return true;

    g_autofree char *key = sql_quote_idents(change->rows->key);
    if (!change->traits.has_few_rows && !change_run(change, NULL, error, "ANALYZE {{rows}} ({{key}})", "key", key))
        return false;

    int64_t repeated;
    if (!fill_new_key(change, error))
        return false;
    if (!older_rows_drop(change, error))
        return false;
    if (!remove_repeated_keys(change, &repeated, error))
        return false;
    if (!check_identities(change, error))
        return false;

    g_auto(Update) update = {0};
    if (!plan_update(change, &update, error))
        return false;
    if (!apply_changes(change, &update, error))
        return false;
    change->applied->deleted_as_missing += repeated;
    return undo_cascades(change, &update, error);
}
