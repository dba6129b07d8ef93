#include "worker/load/apply.h"
#include "worker/load/ledger.h"
#include "worker/load/letters.h"
#include "worker/load/sift.h"
#include "worker/load/twin.h"

#include "common/sql.h"
#include "worker/load/apply.sql.h"

enum { SHRINK_GUARD_ROWS = 100 };

typedef struct {
    const Load *load;
    const Policy *policy;
    const Target *target;
    Rows *rows;
    Applied *applied;
    bool removes_absent, may_reject;

    /* The run's columns, as arrays of names, by what may be done to them. */
    json_t *inserted, *updated;
    json_t *standing; /* those of `inserted` that are not new to this collection */

    /* SQL. */
    char *own;      /* the table's row is within the scope, and not marked */
    char *expected; /* it is that, and a complete read would have brought it */
    char *remove;   /* the head of a statement that removes rows */
    char *same_key;

    bool spares_all; /* a row is known to be rejected further on */
} Change;

static void change_clear(Change *change)
{
    json_decref(change->inserted);
    json_decref(change->updated);
    json_decref(change->standing);
    g_free(change->own);
    g_free(change->expected);
    g_free(change->remove);
    g_free(change->same_key);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Change, change_clear)

#define change_run(change, count, error, pattern, ...)                                                                 \
    load_run((change)->load, (count), (error), (pattern), "rows", (change)->rows->relation, "own", (change)->own,      \
             "expected", (change)->expected, "remove", (change)->remove, "same_key",                                   \
             (change)->same_key __VA_OPT__(, ) __VA_ARGS__)

/* A statement on the rows of {{part}}, any of which the table may refuse. */
typedef struct {
    const Change *change;
    const char *before, *after; /* its text, around that */
    const char *pending;
    int64_t *count;
} Write;

static bool write_part(const Write *write, const char *part, GError **error)
{
    int64_t count = 0;
    bool written = load_run(write->change->load, &count, error, "{{before}}{{part}}{{after}}", "before", write->before,
                            "part", part, "after", write->after);
    *write->count += count;
    return written;
}

static bool write_range(void *write, const char *range, GError **error)
{
    g_autofree char *part = g_strdup_printf("(SELECT *, ctid FROM %s WHERE %s)", ((Write *)write)->pending, range);
    return write_part(write, part, error);
}

static bool reject_row(void *context, const char *range, const GError *cause, GError **error)
{
    const Write *write = context;
    Rows *rows = write->change->rows;
    rows->count--;
    return letters_reject(rows, write->pending, range, cause->message, true, error) &&
           letters_check_limit(rows, 0, error);
}

/* Where rows may be rejected, those that `select` finds are set aside first, so that no try repeats the search. */
static bool write_sifted(Write *write, const char *select, GError **error)
{
    const Load *load = write->change->load;
    write->pending = load_name_scratch(load);
    Sieve sieve = {write_range, reject_row, write};
    return db_get_flag(load->db, SQL_REFERS_TO_ITSELF, DB_ARGS(load->table), &sieve.is_whole_first, error) &&
           load_run(load, NULL, error, "CREATE UNLOGGED TABLE {{pending}} AS {{select}}", "pending", write->pending,
                    "select", select) &&
           sift(load, write->pending, &sieve, error);
}

static bool insert(const Change *change, const char *select, GError **error)
{
    g_autofree char *columns = sql_names(change->inserted);
    g_autofree char *head = sql_fill(SQL_INSERT, "table", change->load->table, "columns", columns);
    g_autofree char *part = g_strdup_printf("(%s)", select);
    Write write = {change, head, " s", .count = &change->applied->inserted};
    return change->may_reject ? write_sifted(&write, select, error) : write_part(&write, part, error);
}

/* A replay leaves the letters that might be older than the table's row. */
static bool spare_newer_rows(const Change *change, const char *changes, GError **error)
{
    Rows *rows = change->rows;
    g_autofree char *key = letters_key(rows);
    g_autofree char *doubt = sql_fill(SQL_MAY_BE_OUTDATED, "table", change->load->table, "changes", changes, "key", key,
                                      "is_alone", sql_boolean(!change->target->other_writer));
    int64_t spared = 0;
    bool done = letters_reject(rows, rows->relation, doubt, "the table has a row with its key, which may be newer",
                               false, error) &&
                change_run(change, &spared, error, "DELETE FROM {{rows}} s WHERE {{doubt}}", "doubt", doubt);
    rows->count -= spared;
    return done;
}

static bool update(const Change *change, const char *assignments, const char *changes, GError **error)
{
    const char *table = change->load->table, *rows = change->rows->relation;
    g_autofree char *head = sql_fill(SQL_UPDATE_HEAD, "table", table, "assignments", assignments);
    g_autofree char *tail = sql_fill(SQL_UPDATE_TAIL, "changes", changes);
    g_autofree char *select = sql_fill(SQL_SELECT_CHANGED, "rows", rows, "table", table, "changes", changes);
    Write write = {change, head, tail, .count = &change->applied->updated};
    return (!load_is_replay(change->load) || spare_newer_rows(change, changes, error)) &&
           (change->may_reject ? write_sifted(&write, select, error) : write_part(&write, rows, error));
}

bool apply_check_shrinking(const Load *load, int64_t lost, int64_t left, GError **error)
{
    bool is_allowed = json_flag(load->order, "allow_shrink") || json_flag(load->settings, "allow_shrink") ||
                      json_flag(load->into, "allow_shrink");
    if (lost > 0 && !is_allowed && (left == 0 || (left + lost > SHRINK_GUARD_ROWS && left < lost)))
        return fail(error, ERROR_PERMANENT,
                    "the table would shrink from %" G_GINT64_FORMAT " rows to %" G_GINT64_FORMAT
                    ". If that is right, pass --allow-shrink, or set allow_shrink: true",
                    left + lost, left);
    return true;
}

/* Counting can stop once more rows are left than were lost. */
static bool guard_against_shrinking(const Change *change, GError **error)
{
    const Applied *applied = change->applied;
    int64_t lost = applied->buried + applied->absent - applied->inserted, left;
    g_autofree char *enough = g_strdup_printf("%" G_GINT64_FORMAT, lost);
    return lost <= 0 || (change_run(change, &left, error, SQL_COUNT_OWN, "enough", enough) &&
                         apply_check_shrinking(change->load, lost, left, error));
}

/* PostgreSQL lets such a column be inserted, but never updated. */
static bool check_identities(const Change *change, GError **error)
{
    json_each (column, change->inserted) {
        const char *name = json_string_value(column);
        if (json_has_text(change->updated, name) || json_has_text(change->rows->key, name))
            continue;
        g_autofree char *quoted = sql_name(name);
        int64_t differing;
        if (!change_run(change, &differing, error, SQL_COUNT_DIFFERING, "name", quoted))
            return false;
        if (differing)
            return fail(
                error, ERROR_DATA,
                "column %s has changed at the source, but is GENERATED ALWAYS AS IDENTITY here. Make it BY DEFAULT",
                quoted);
    }
    return true;
}

/* SQL that is true where the etag shows a row to be unchanged. It knows nothing of a column that is new. */
static char *compare_etags(const Change *change, GError **error)
{
    const char *field = json_text(change->load->settings, "etag");
    if (!field || json_array_size(change->target->added))
        return g_strdup("false");
    const Column *etag = columns_require(change->rows->columns, field, "etag", error);
    if (!etag)
        return NULL;
    json_auto_t *names = json_pack("[s]", etag->name);
    json_each (derived, json_get(change->load->plan, "derived"))
        if (columns_find_field(change->rows->columns, json_string_value(derived)))
            json_array_append_new(
                names, json_string(columns_find_field(change->rows->columns, json_string_value(derived))->name));
    g_autofree char *quoted = sql_name(etag->name);
    g_autofree char *same = sql_each(names, "t.{{name}} IS NOT DISTINCT FROM s.{{name}}", " AND ");
    return g_strdup_printf("s.%s IS NOT NULL AND %s", quoted, same);
}

static bool update_by_key(const Change *change, GError **error)
{
    g_autoptr(GString) assignments = g_string_new(change->policy->marks ? TARGET_MARK " = NULL" : NULL);
    g_autoptr(GString) new = g_string_new(NULL);
    json_each (column, change->updated) {
        g_autofree char *name = sql_name(json_string_value(column));
        g_autofree char *value = rows_new_value(change->rows, json_string_value(column));
        sql_append(assignments, ", ", "%s = %s", name, value);
        sql_append(new, ", ", "%s", value);
    }
    if (!assignments->len)
        return true;
    g_autofree char *old = sql_each(change->updated, "t.{{name}}", ", ");
    g_autofree char *same_etag = change->policy->updates ? compare_etags(change, error) : g_strdup("true");
    g_autofree char *changes =
        same_etag ? sql_fill(SQL_CHANGES, "same_key", change->same_key, "old", old, "new", new->str, "same_etag",
                             same_etag, "is_marked", change->policy->marks ? "t." TARGET_MARK " IS NOT NULL" : "false")
                  : NULL;
    return changes && update(change, assignments->str, changes, error);
}

static bool remove_absent(const Change *change, GError **error)
{
    const Load *load = change->load;
    Applied *applied = change->applied;
    if (!json_flag(load->plan, "misses_moves"))
        return change_run(change, &applied->absent, error, SQL_REMOVE_ABSENT);
    g_autofree char *print = rows_fingerprint("t", change->rows->key);
    int64_t before = 0, now = 0;
    bool done = change_run(change, &applied->absent, error, SQL_REMOVE_ABSENT_TWICE, "print", print) &&
                change_run(change, &before, error, SQL_FORGET_ABSENT) &&
                change_run(change, &now, error, SQL_NOTE_ABSENT, "print", print);
    applied->wants_second_read = now && !before;
    return done;
}

static bool apply_by_key(const Change *change, GError **error)
{
    const Rows *rows = change->rows;
    Applied *applied = change->applied;
    g_autofree char *key = sql_names(rows->key);
    g_autofree char *select =
        sql_fill(SQL_SELECT_NEW, "rows", rows->relation, "table", change->load->table, "same_key", change->same_key);
    return change_run(change, NULL, error, "ANALYZE {{rows}} ({{key}})", "key", key) &&
           (!json_get(rows->tags, ROWS_TOMBSTONE) ||
            change_run(change, &applied->buried, error, SQL_BURY, "key", key)) &&
           rows_drop_tombstones(rows, error) && (!change->removes_absent || remove_absent(change, error)) &&
           check_identities(change, error) && update_by_key(change, error) && insert(change, select, error);
}

/* The head of a statement that pairs the table's rows with the run's, by `columns`. */
static char *pair_by(const Change *change, const json_t *columns)
{
    const char *rows = change->rows->relation;
    const char *watermark = json_string_value(json_array_get(change->rows->watermark, 0));
    g_autofree char *name = watermark && !change->removes_absent ? sql_name(watermark) : NULL;
    g_autofree char *window = name ? sql_fill(SQL_WINDOW, "name", name, "rows", rows) : g_strdup("true");
    g_autofree char *old_print = rows_fingerprint("t", columns);
    g_autofree char *new_print = rows_fingerprint("s", columns);
    return sql_fill(SQL_PAIRS, "table", change->load->table, "rows", rows, "own", change->own, "window", window,
                    "old_print", old_print, "new_print", new_print);
}

/* A row that has gained a column is still the same row, and must not be added beside its old self. */
static bool fill_added_columns(const Change *change, GError **error)
{
    const json_t *added = change->target->added;
    if (!json_array_size(added) || !json_array_size(change->standing))
        return true;
    g_autofree char *pairs = pair_by(change, change->standing);
    g_autofree char *assignments = sql_each(added, "{{name}} = s.{{name}}", ", ");
    g_autofree char *old = sql_each(added, "t.{{name}}", ", ");
    g_autofree char *new = sql_each(added, "s.{{name}}", ", ");
    return change_run(change, &change->applied->updated, error, SQL_UPDATE_PAIRED, "pairs", pairs, "assignments",
                      assignments, "old", old, "new", new);
}

static bool apply_by_pairing(const Change *change, GError **error)
{
    Applied *applied = change->applied;
    g_autofree char *pairs = pair_by(change, change->inserted);
    g_autofree char *select = sql_fill(SQL_SELECT_UNPAIRED, "pairs", pairs, "rows", change->rows->relation);
    return fill_added_columns(change, error) &&
           (!change->removes_absent ||
            change_run(change, &applied->absent, error, SQL_DELETE_UNPAIRED, "pairs", pairs)) &&
           insert(change, select, error);
}

static bool withdraw(const Change *change, GError **error)
{
    if (change->rows->rejected || change->spares_all || change->removes_absent)
        return true;
    g_autofree char *is_withdrawn =
        ledger_find_withdrawn(change->rows, change->target, change->own, &change->applied->wants_second_read, error);
    return is_withdrawn && (!*is_withdrawn || change_run(change, &change->applied->absent, error,
                                                         "{{remove}} WHERE {{it}}", "it", is_withdrawn));
}

static bool apply_rows(const Change *change, GError **error)
{
    if (!withdraw(change, error) ||
        (change->policy->matching == NEVER && !ledger_drop_known(change->rows, change->target, error)))
        return false;
    if (!change->rows->count)
        return !change->removes_absent ||
               change_run(change, &change->applied->absent, error, "{{remove}} WHERE {{expected}}");
    if (change->policy->matching != NEVER)
        return (change->policy->matching == BY_KEY ? apply_by_key : apply_by_pairing)(change, error);
    g_autofree char *select = g_strconcat("TABLE ", change->rows->relation, NULL);
    return insert(change, select, error);
}

/* A read that rejects a row deletes none for absence, but that may show only after the deleting. */
static bool apply_with_rejections(Change *change, GError **error)
{
    Rows *rows = change->rows;
    const Rows before = *rows;
    Db *db = change->load->db;
    if (!db_script(db, "SET CONSTRAINTS ALL IMMEDIATE; SAVEPOINT deleting", error) || !apply_rows(change, error))
        return false;
    if (!rows->rejected || !change->applied->absent)
        return true;
    *rows = before;
    *change->applied = (Applied){0};
    change->removes_absent = false;
    change->spares_all = true;
    return db_script(db, "ROLLBACK TO deleting", error) && apply_rows(change, error);
}

bool apply(const Policy *policy, const Target *target, Rows *rows, Applied *applied, GError **error)
{
    const Load *load = target->load;
    g_auto(Change) change = {
        load,
        policy,
        target,
        rows,
        applied,
        policy->removes_absent && !rows->rejected,
        load_is_replay(load) || letters_allowed(load->settings, -1),
        json_array(),
        json_array(),
        json_array(),
        .own = target_own_rows(json_get(load->into, "scope"), policy->marks),
        .remove = sql_fill(policy->marks ? "UPDATE {{table}} t SET " TARGET_MARK " = now()" : "DELETE FROM {{table}} t",
                           "table", load->table),
        .same_key = sql_each(rows->key, "t.{{name}} = s.{{name}}", " AND "),
    };
    g_autofree char *known = twin_find_known(rows);
    change.expected = g_strdup_printf("%s AND %s", change.own, known);
    g_autoptr(GPtrArray) brought = rows->columns ? g_ptr_array_ref(rows->columns) : columns_new();
    columns_each (incoming, brought) {
        const Column *column = columns_find(target->columns, incoming->name);
        if (column->is_generated)
            continue;
        json_array_append_new(change.inserted, json_string(column->name));
        if (!column->is_identity)
            json_array_append_new(change.updated, json_string(column->name));
        if (!json_has_text(target->added, column->name))
            json_array_append_new(change.standing, json_string(column->name));
    }
    return (change.may_reject ? apply_with_rejections(&change, error) : apply_rows(&change, error)) &&
           guard_against_shrinking(&change, error);
}
