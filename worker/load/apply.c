#include "worker/load/apply.h"

#include "common/sql.h"
#include "worker/load/apply.sql.h"

enum { SHRINK_GUARD_ROWS = 100 };

/* The run's columns, as arrays of names, by what may be done to them. */
typedef struct {
    const Load *load;
    const Rows *rows;
    json_t *inserted;
    json_t *updated;
    json_t *added, *standing; /* `inserted`, split by whether the column is new to this collection */
} Change;

static void change_clear(Change *change)
{
    json_decref(change->inserted);
    json_decref(change->updated);
    json_decref(change->standing);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Change, change_clear)

bool apply_choose_mode(const Target *target, Mode *mode, GError **error)
{
    const Load *load = target->load;
    const char *chosen = json_text(json_get(load->settings, "into"), "mode") ?: "";
    bool stateless = !json_array_size(json_get(load->settings, "watermark"));
    bool keyed = json_array_size(load_key(load)) > 0;

    if (strcmp(chosen, "replace") == 0 && target->other_writer)
        return fail_setting(error, "into.mode",
                            "is replace, but the collection %s has also written %s. Use merge or, if that "
                            "collection is gone, delete its row from tidemark_load.writer",
                            target->other_writer, load->label);
    if (strcmp(chosen, "merge") == 0 && !keyed)
        return fail_setting(error, "into.mode", "is merge, but the source has no primary key. Set key");

    bool owns_table = !target->columns || (target->created && !target->other_writer);
    if (!*chosen && stateless && target->other_writer)
        json_array_append_new(load->notices,
                              json_sprintf("The collection %s has also written %s, so rows that have left the source "
                                           "stay. If that is this collection's old name, see renamed_from.",
                                           target->other_writer, load->label));
    if (strcmp(chosen, "replace") == 0 || (!*chosen && stateless && owns_table))
        *mode = MODE_REPLACE;
    else if (strcmp(chosen, "append") != 0 && keyed)
        *mode = MODE_MERGE;
    else /* Only someone who asked for it wants a complete read added again on every run. */
        *mode = *chosen && stateless ? MODE_APPEND : MODE_APPEND_NEW;
    return true;
}

static bool guard_against_shrinking(const Load *load, int64_t after, GError **error)
{
    if (json_flag(load->order, "allow_shrink") || json_flag(load->settings, "allow_shrink") ||
        json_flag(json_get(load->settings, "into"), "allow_shrink"))
        return true;
    int64_t before;
    if (!load_run(load, &before, error, "SELECT count(*) FROM {{table}}"))
        return false;
    if ((before > 0 && after == 0) || (before > SHRINK_GUARD_ROWS && after * 2 < before))
        return fail(error, ERROR_PERMANENT,
                    "the table would shrink from %" G_GINT64_FORMAT " rows to %" G_GINT64_FORMAT
                    ". If that is right, pass --allow-shrink, or set allow_shrink: true",
                    before, after);
    return true;
}

/* PostgreSQL lets such a column be inserted, but never updated. */
static bool check_identities(const Change *change, const char *same_key, GError **error)
{
    json_each (column, change->inserted) {
        const char *name = json_string_value(column);
        if (json_has_text(change->updated, name) || json_has_text(change->rows->key, name))
            continue;
        g_autofree char *quoted = sql_name(name);
        int64_t differing;
        if (!load_run(change->load, &differing, error, SQL_COUNT_DIFFERING, "rows", change->rows->relation, "same_key",
                      same_key, "name", quoted))
            return false;
        if (differing)
            return fail(
                error, ERROR_DATA,
                "column %s has changed at the source, but is GENERATED ALWAYS AS IDENTITY here. Make it BY DEFAULT",
                quoted);
    }
    return true;
}

static bool apply_by_key(const Change *change, bool deletes, Applied *applied, GError **error)
{
    const Load *load = change->load;
    const char *rows = change->rows->relation;
    g_autofree char *key = sql_names(change->rows->key);
    g_autofree char *same_key = sql_each(change->rows->key, "t.{{name}} = s.{{name}}", " AND ");
    g_autofree char *columns = sql_names(change->inserted);
    g_autofree char *assignments = sql_each(change->updated, "{{name}} = s.{{name}}", ", ");
    g_autofree char *old = sql_each(change->updated, "t.{{name}}", ", ");
    g_autofree char *new = sql_each(change->updated, "s.{{name}}", ", ");

    int64_t updated = 0, inserted = 0;
    bool done =
        load_run(load, NULL, error, "ANALYZE {{rows}} ({{key}})", "rows", rows, "key", key) &&
        check_identities(change, same_key, error) &&
        (!deletes || load_run(load, &applied->deleted, error, SQL_DELETE_BY_KEY, "rows", rows, "same_key", same_key)) &&
        (!*assignments || load_run(load, &updated, error, SQL_UPDATE_BY_KEY, "rows", rows, "same_key", same_key,
                                   "assignments", assignments, "old", old, "new", new)) &&
        load_run(load, &inserted, error, SQL_INSERT_BY_KEY, "rows", rows, "same_key", same_key, "columns", columns);
    applied->written = updated + inserted;
    return done;
}

/* The head of a statement that pairs the table's rows with the run's, by `columns`. */
static char *pair_by(const Change *change, const json_t *columns)
{
    const char *rows = change->rows->relation;
    const char *watermark = json_string_value(json_array_get(change->rows->watermark, 0));
    g_autofree char *name = watermark ? sql_name(watermark) : NULL;
    g_autofree char *window = name ? sql_fill(SQL_WINDOW, "name", name, "rows", rows) : g_strdup("true");
    g_autofree char *old_print = rows_fingerprint("t", columns);
    g_autofree char *new_print = rows_fingerprint("s", columns);
    return sql_fill(SQL_PAIRS, "table", change->load->table, "rows", rows, "window", window, "old_print", old_print,
                    "new_print", new_print);
}

/* A row that has gained a column is still the same row, and must not be added beside its old self. */
static bool fill_added_columns(const Change *change, int64_t *updated, GError **error)
{
    if (!json_array_size(change->added) || !json_array_size(change->standing))
        return true;
    g_autofree char *pairs = pair_by(change, change->standing);
    g_autofree char *assignments = sql_each(change->added, "{{name}} = s.{{name}}", ", ");
    g_autofree char *old = sql_each(change->added, "t.{{name}}", ", ");
    g_autofree char *new = sql_each(change->added, "s.{{name}}", ", ");
    return load_run(change->load, updated, error, SQL_UPDATE_PAIRED, "pairs", pairs, "rows", change->rows->relation,
                    "assignments", assignments, "old", old, "new", new);
}

static bool apply_by_pairing(const Change *change, bool deletes, Applied *applied, GError **error)
{
    const Load *load = change->load;
    g_autofree char *pairs = pair_by(change, change->inserted);
    g_autofree char *columns = sql_names(change->inserted);
    int64_t updated = 0, inserted = 0;
    bool done = fill_added_columns(change, &updated, error) &&
                (!deletes || load_run(load, &applied->deleted, error, SQL_DELETE_UNPAIRED, "pairs", pairs)) &&
                load_run(load, &inserted, error, SQL_INSERT_UNPAIRED, "pairs", pairs, "rows", change->rows->relation,
                         "columns", columns);
    applied->written = updated + inserted;
    return done;
}

bool apply(Mode mode, const Target *target, const Rows *rows, const GPtrArray *incoming, Applied *applied,
           GError **error)
{
    const Load *load = target->load;
    *applied = (Applied){0};
    if (mode == MODE_REPLACE && !guard_against_shrinking(load, rows->count, error))
        return false;
    if (!rows->count)
        return mode != MODE_REPLACE || load_run(load, &applied->deleted, error, "DELETE FROM {{table}}");

    g_auto(Change) change = {load, rows, json_array(), json_array(), target->added, json_array()};
    for (unsigned i = 0; i < incoming->len; i++) {
        const Column *column = columns_find(target->columns, ((Column *)incoming->pdata[i])->name);
        if (column->is_generated)
            continue;
        json_array_append_new(change.inserted, json_string(column->name));
        if (!column->is_identity)
            json_array_append_new(change.updated, json_string(column->name));
        if (!json_has_text(target->added, column->name))
            json_array_append_new(change.standing, json_string(column->name));
    }
    if (mode == MODE_APPEND) {
        g_autofree char *columns = sql_names(change.inserted);
        return load_run(load, &applied->written, error, SQL_INSERT_ALL, "rows", rows->relation, "columns", columns);
    }
    return (json_array_size(rows->key) ? apply_by_key : apply_by_pairing)(&change, mode == MODE_REPLACE, applied,
                                                                          error);
}
