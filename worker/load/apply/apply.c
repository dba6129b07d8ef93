#include "worker/load/apply/apply.h"

#include "common/db/sql.h"
#include "common/db/sqlstate.h"
#include "worker/load/apply/apply.sql.h"
#include "worker/load/apply/by_count.h"
#include "worker/load/apply/by_key.h"
#include "worker/load/apply/by_version.h"
#include "worker/load/apply/shrink_guard.h"
#include "worker/load/table/damage.h"
#include "worker/load/table/file_rows.h"

bool apply_count_known(const Table *table, const Rows *rows, const char *condition, int64_t *count, GError **error)
{
    const TableLoad *load = table->load;
    TableTraits traits;
    if (!table_traits_find(load, rows->key, rows->count, &traits, error))
        return false;

    g_autofree char *same_key = sql_join_template(rows->key, "t.{{name}} = s.{{name}}", " AND ");
    if (!table_traits_forbid_joins(load->db, &traits, true, error))
        return false;
    if (!table_exec(load, count, error, SQL_COUNT_KNOWN, "rows", rows->relation, "same_key", same_key, "condition",
                    condition))
        return false;
    return table_traits_forbid_joins(load->db, &traits, false, error);
}

/* Fails if the change has left the table with suspiciously few rows; see shrink_guard.h. */
static bool guard_against_shrinking(const Change *change, GError **error)
{
    const ApplyCounts *applied = change->applied;
    int64_t lost = applied->deleted_by_tombstone + applied->deleted_as_missing - applied->inserted;
    if (lost <= 0)
        return true;

    /* Counting can stop once as many rows are left as were lost. */
    g_autofree char *enough = g_strdup_printf("%" G_GINT64_FORMAT, lost);
    int64_t left;
    if (!change_run(change, &left, error, SQL_COUNT_OWN, "enough", enough))
        return false;
    return shrink_guard_check(change->load, lost, left, error);
}

/* Fails if rows were removed from a table of which it is not known that it is meant to follow deletes. */
static bool guard_unproven_table(const Change *change, GError **error)
{
    int64_t absent = change->applied->deleted_as_missing;
    if (!change->policy->asks_before_deleting || !absent)
        return true;

    const char *remedy = "They may be wanted. Set it to delete, mark or keep";
    if (change->table->other_writer)
        remedy = "Another installation has written the table under this collection's name. Set it to keep or, if that "
                 "installation is gone, delete its row from tidemark_load.writer";
    return fail_setting(error, "into.missing",
                        "is needed, because %s has rows that the source lacks, %" G_GINT64_FORMAT " in all. %s",
                        change->load->label, absent, remedy);
}

/* Fails if the copy that a set keeps has computed other values for a generated column than the source has. A target
 * that was made from a dump does, once the source has changed or dropped the expression. */
static bool check_generated_values(const Change *change, GError **error)
{
    /* What is computed from masked values is meant to differ, and a rejected row is not in the table. */
    const TableLoad *load = change->load;
    const Rows *rows = change->rows;
    bool is_plain_copy = load->route->is_of_set && change->policy->follows_deletes && !load->stream->is_masked;
    if (!is_plain_copy || !change->policy->updates || !rows->count || rows->rejected)
        return true;

    columns_each (incoming, rows->columns) {
        const Column *column = columns_find(change->table->columns, incoming->name);
        if (!column->is_generated)
            continue;

        const char *pattern = json_array_size(rows->key) ? SQL_COUNT_OTHER_VALUES : SQL_COUNT_ABSENT_VALUES;
        g_autofree char *name = sql_quote_ident(column->name);
        int64_t differing;
        if (!change_run(change, &differing, error, pattern, "name", name))
            return false;
        if (differing)
            return fail(error, ERROR_PERMANENT,
                        "column %s is generated here, and gets other values than the source has. To have it copied, "
                        "run this in the target: ALTER TABLE %s ALTER %s DROP EXPRESSION",
                        name, load->table, name);
    }
    return true;
}

/* Removes the rows that a corrected file no longer gives. */
static bool remove_withdrawn_rows(const Change *change, GError **error)
{
    if (change->rows->rejected || change->spares_all || change->removes_absent)
        return true;

    g_autofree char *is_withdrawn =
        file_rows_find_withdrawn(change->rows, change->table, change->own, &change->applied->wants_second_read, error);
    if (!is_withdrawn)
        return false;
    if (!*is_withdrawn)
        return true;
    return change_run(change, &change->applied->deleted_as_missing, error, "{{remove}} WHERE {{it}}", "it",
                      is_withdrawn);
}

/* Removes all rows that the run was expected to bring, since it has brought none. */
static bool remove_expected_rows(const Change *change, GError **error)
{
    if (!change_is_joint(change))
        return change_run(change, &change->applied->deleted_as_missing, error, "{{remove}} WHERE {{expected}}");

    g_autofree char *number = change_number_steps(change);
    g_autofree char *steps =
        sql_template(SQL_REMOVE_EXPECTED, "remove", change->remove, "expected", change->expected, "n", number);
    return change_run_steps(change, steps, error);
}

/* Changes the table, in the way that the policy matches rows. */
static bool write_rows(const Change *change, GError **error)
{
    Rows *rows = change->rows;
    if (!remove_withdrawn_rows(change, error))
        return false;
    if (change->policy->matching == MATCH_NONE && !file_rows_drop_known(rows, change->table, error))
        return false;

    if (!rows->count) {
        if (!change->removes_absent)
            return true;
        return remove_expected_rows(change, error);
    }
    if (change->policy->matching == MATCH_BY_KEY)
        return apply_by_key(change, error);
    if (change->policy->matching == MATCH_BY_COUNT)
        return apply_by_count(change, error);

    if (!change_wait_for_joint(change, error))
        return false;
    g_autofree char *select = g_strconcat("TABLE ", rows->relation, NULL);
    return change_insert(change, select, error);
}

static bool apply_rows(const Change *change, GError **error)
{
    if (!write_rows(change, error))
        return false;
    return damage_note_own_write(change->table, error);
}

/* Unless the source is a table, a read that rejects a row deletes none for absence. But the rejection may come only
 * after the deleting, which is then undone. */
static bool apply_with_rejections(Change *change, GError **error)
{
    Rows *rows = change->rows;
    const Rows before = *rows;
    Db *db = change->load->db;
    if (!db_script(db, "SET CONSTRAINTS ALL IMMEDIATE; SAVEPOINT deleting", error))
        return false;
    if (!apply_rows(change, error))
        return false;
    if (!rows->rejected || !change->applied->deleted_as_missing || change->policy->follows_deletes)
        return db_script(db, "RELEASE deleting", error);

    *rows = before;
    *change->applied = (ApplyCounts){0};
    change->removes_absent = false;
    change->spares_all = true;
    if (!db_script(db, "ROLLBACK TO deleting; RELEASE deleting", error))
        return false;
    return apply_rows(change, error);
}

/* Applies the rows where none may be rejected. The error for a check or not-null violation does not say which row is
 * at fault, so the rows are then tried again in parts, to fail with that row's key. */
static bool apply_all_or_none(Change *change, GError **error)
{
    Db *db = change->load->db;
    const Rows before = *change->rows;
    if (!db_script(db, "SAVEPOINT applying", error))
        return false;

    g_autoptr(GError) refusal = NULL;
    if (apply_rows(change, &refusal))
        return db_script(db, "RELEASE applying", error);

    bool lacks_key = error_has_sqlstate(refusal, SQLSTATE_NOT_NULL_VIOLATION) ||
                     error_has_sqlstate(refusal, SQLSTATE_CHECK_VIOLATION);
    if (lacks_key && db_script(db, "ROLLBACK TO applying", NULL)) {
        *change->rows = before;
        *change->applied = (ApplyCounts){0};
        change->may_reject = true;

        g_autoptr(GError) with_key = NULL;
        if (!apply_rows(change, &with_key) && error_is(with_key, ERROR_DATA)) {
            error_set_summary(&with_key, error_summary(refusal));
            g_propagate_error(error, g_steal_pointer(&with_key));
            return false;
        }
    }

    g_propagate_error(error, g_steal_pointer(&refusal));
    return false;
}

static bool apply_change(Change *change, GError **error)
{
    /* A savepoint would take in the linked tables too. If a row is refused, they all try again in another way. */
    if (change_is_joint(change)) {
        change->may_reject = false;
        return apply_rows(change, error);
    }

    if (change->may_reject)
        return apply_with_rejections(change, error);
    return apply_all_or_none(change, error);
}

/* SQL for Change.expected. A row whose new version was rejected is still in the source, and keeps its old one. */
static char *find_expected(const Change *change, const char *known)
{
    const Rows *rows = change->rows;
    GString *expected = g_string_new(change->own);
    sql_append(expected, " AND ", "%s AND (%s)", known, change->policy->suspects ?: "true");

    if (rows->rejects && json_array_size(rows->key)) {
        g_autofree char *key = sql_join_template(rows->key, "t.{{name}}::text", ", ");
        g_autofree char *is_not_rejected = sql_template(SQL_IS_NOT_REJECTED, "rejects", rows->rejects, "key", key);
        sql_append(expected, " AND ", "%s", is_not_rejected);
    }
    return g_string_free(expected, false);
}

/* Fills in the change's lists of columns. */
static void sort_columns(Change *change)
{
    if (!change->rows->columns)
        return;

    columns_each (incoming, change->rows->columns) {
        const Column *column = columns_find(change->table->columns, incoming->name);
        if (column->is_generated)
            continue;
        json_array_append_new(change->inserted, json_string(column->name));
        if (!column->is_identity)
            json_array_append_new(change->updated, json_string(column->name));
        if (!json_has_text(change->table->added, column->name))
            json_array_append_new(change->standing, json_string(column->name));
    }
}

/* SQL for Change.remove. */
static char *spell_removal(const TableLoad *load, const Policy *policy)
{
    if (policy->keeps_history)
        return by_version_close_sql(load);
    return sql_template(policy->marks ? SQL_MARK_HEAD : SQL_DELETE_HEAD, "table", load->table);
}

/* SQL for Change.same_key. */
static char *spell_same_key(const Rows *rows, const Policy *policy)
{
    g_autofree char *equalities = sql_join_template(rows->key, "t.{{name}} = s.{{name}}", " AND ");
    GString *condition = g_string_new(equalities);
    if (policy->keeps_history)
        sql_append(condition, " AND ", "t." TABLE_VALID_TO " IS NULL");
    return g_string_free(condition, false);
}

/* Sets `*count` to what ApplyCounts.unmarked is to be. */
static bool count_marks_to_remove(const Change *change, int64_t *count, GError **error)
{
    *count = 0;
    if (!change->policy->marks || !change->rows->count)
        return true;

    bool updates_in_place = change->policy->matching == MATCH_BY_KEY && !change->policy->keeps_history;
    if (!change->table->notes_own_writes || !updates_in_place || json_get(change->rows->tags, ROWS_TOMBSTONE)) {
        *count = ROWS_UNKNOWN;
        return true;
    }

    const char *is_marked = "t." TABLE_DELETED_AT " IS NOT NULL";
    return change_run(change, count, error, SQL_COUNT_KNOWN, "condition", is_marked);
}

bool apply_to_table(const Policy *policy, const Table *table, Rows *rows, const char *known, ApplyCounts *applied,
                    GError **error)
{
    const TableLoad *load = table->load;

    /* A way of applying the rows that has to be undone starts again from no counts. */
    const ApplyCounts earlier = *applied;
    *applied = (ApplyCounts){0};

    bool has_seen_every_row = !rows->rejected || policy->follows_deletes;
    g_auto(Change) change = {
        .load = load,
        .policy = policy,
        .table = table,
        .rows = rows,
        .applied = applied,
        .removes_absent = (policy->removes_absent && has_seen_every_row) || policy->suspects,
        .may_reject = load_is_replay(load) || collection_max_rejected(load->collection, ROW_COUNT_UNKNOWN),
        .inserted = json_array(),
        .updated = json_array(),
        .standing = json_array(),
        .own = table_own_rows_sql(load->route->scope, table_end_column(policy->keeps_history, policy->marks)),
        .remove = spell_removal(load, policy),
        .same_key = spell_same_key(rows, policy),
    };
    change.expected = find_expected(&change, known);
    sort_columns(&change);

    int64_t row_count = rows->count + policy->suspect_count;
    if (row_count && !table_traits_find(load, rows->key, row_count, &change.traits, error))
        return false;

    /* The statements of the user's triggers may need nested loops. */
    if (!change.traits.has_triggers && !table_traits_forbid_joins(load->db, &change.traits, true, error))
        return false;
    if (!damage_check_affected(table, rows, policy->suspects, &applied->has_met_damage, error))
        return false;
    if (applied->has_met_damage)
        return table_traits_forbid_joins(load->db, &change.traits, false, error);

    int64_t unmarked;
    if (!count_marks_to_remove(&change, &unmarked, error))
        return false;
    if (!apply_change(&change, error))
        return false;
    applied->unmarked = unmarked;
    if (!check_generated_values(&change, error))
        return false;
    if (!table_traits_forbid_joins(load->db, &change.traits, false, error))
        return false;

    applied->inserted += earlier.inserted;
    applied->updated += earlier.updated;
    applied->deleted_by_tombstone += earlier.deleted_by_tombstone;
    applied->deleted_as_missing += earlier.deleted_as_missing;

    int64_t rewrites = applied->updated + applied->deleted_by_tombstone + applied->deleted_as_missing;
    joint_write_note_rewrites(table->joint, load->table, rewrites);
    applied->may_have_changed_others = change_may_have_cascaded(&change);
    if (!guard_unproven_table(&change, error))
        return false;
    return guard_against_shrinking(&change, error);
}
