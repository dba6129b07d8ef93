#include "worker/load/table/damage.h"

#include "common/base/clock.h"
#include "common/db/sql.h"
#include "worker/load/core/type_parts.h"
#include "worker/load/table/damage.sql.h"

/* What SQL_SCAN_WRITES finds. */
typedef struct {
    int64_t rows;
    bool has_unknown_writes; /* a row was written by a transaction that the last scan did not know of */
    json_t *known_writes;    /* for the next scan */
} Scan;

static const Member SCAN_MEMBERS[] = {
    {"rows", MEMBER_INTEGER(Scan, rows), .is_required = true},
    {"has_unknown_writes", MEMBER_FLAG(Scan, has_unknown_writes)},
    {"known_writes", MEMBER_OBJECT(Scan, known_writes), .is_required = true},
    {},
};
static const Codec SCAN_CODEC = {.name = "a table's scan", .size = sizeof(Scan), .members = SCAN_MEMBERS};

static void scan_free(Scan *scan)
{
    codec_free(&SCAN_CODEC, scan);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scan, scan_free)

/* See damage_schedule_scan(). */
enum { SCAN_PAUSE_FACTOR = 300, SHORTEST_SCAN_PAUSE_MS = 1000, LONGEST_SCAN_PAUSE_MS = 15 * MINUTE_MS };

static int64_t read_wall_clock_ms(void)
{
    return g_get_real_time() / G_TIME_SPAN_MILLISECOND;
}

int64_t damage_schedule_scan(int64_t scan_ms)
{
    return read_wall_clock_ms() + CLAMP(scan_ms * SCAN_PAUSE_FACTOR, SHORTEST_SCAN_PAUSE_MS, LONGEST_SCAN_PAUSE_MS);
}

bool damage_is_scan_due(const RunContext *run, int64_t scan_due_ms)
{
    /* A time that is too far off has come from a wrong clock. */
    int64_t left_ms = scan_due_ms - read_wall_clock_ms();
    return !run->is_continuous || left_ms <= 0 || left_ms > LONGEST_SCAN_PAUSE_MS;
}

/* Returns a new query for the xmin of each of the table's live rows that meets `condition`. */
static char *select_xmins(const Table *table, const char *condition)
{
    g_autofree char *is_live = table_live_rows_sql(table);
    return sql_template(SQL_XMINS_WHERE, "table", table->load->table, "is_live", is_live, "condition", condition);
}

/* Runs SQL_SCAN_WRITES on the query `xmins`. `own_writes_pattern` is SQL_LIST_OWN_WRITES or SQL_TAKE_OWN_WRITES. */
static Scan *scan_rows(const Table *table, const char *xmins, const char *own_writes_pattern, GError **error)
{
    g_autofree char *own_writes = sql_template(own_writes_pattern, "owner", table->load->owner);
    g_autofree char *sql = sql_template(SQL_SCAN_WRITES, "xmins", xmins, "own_writes", own_writes);
    json_auto_t *result = db_get_json(table->load->db, sql, DB_ARGS(table->record.known_writes), error);
    if (!result) {
        error_add_context(error, "looking for others' changes");
        return NULL;
    }
    return codec_decode(&SCAN_CODEC, result, error);
}

/* Scans a watched table, and notes its rows and their writers in the record. Sets the record's `lost_rows` if someone
 * else has written a row, or if the number of rows is not `expected_rows`, which may be ROWS_UNKNOWN. */
static bool scan_table(Table *table, int64_t expected_rows, GError **error)
{
    TableRecord *record = &table->record;
    int64_t began_ms = clock_now_ms();
    g_autofree char *xmins = select_xmins(table, "true");
    g_autoptr(Scan) scan = scan_rows(table, xmins, SQL_TAKE_OWN_WRITES, error);
    if (!scan)
        return false;

    bool is_miscounted = expected_rows != ROWS_UNKNOWN && expected_rows != scan->rows;
    if (scan->has_unknown_writes || is_miscounted)
        record->lost_rows = true;
    record->table_rows = scan->rows;
    json_replace(&record->known_writes, json_incref(scan->known_writes));
    record->scan_due_ms = damage_schedule_scan(clock_now_ms() - began_ms);
    return true;
}

bool damage_check_affected(const Table *table, const Rows *rows, const char *suspects, bool *is_damaged, GError **error)
{
    *is_damaged = false;
    if (!table->is_unscanned)
        return true;

    /* With one condition for both kinds of row, PostgreSQL would read the whole table. */
    g_autoptr(GString) xmins = g_string_new(NULL);
    if (rows->count > 0 && json_array_size(rows->key) > 0) {
        g_autofree char *same_key = sql_join_template(rows->key, "t.{{name}} = s.{{name}}", " AND ");
        g_autofree char *has_key = sql_template(SQL_HAS_KEY_OF_RUN, "rows", rows->relation, "same_key", same_key);
        g_autofree char *of_keys = select_xmins(table, has_key);
        g_string_append(xmins, of_keys);
    }
    if (suspects) {
        g_autofree char *of_suspects = select_xmins(table, suspects);
        sql_append(xmins, " UNION ALL ", "%s", of_suspects);
    }
    if (xmins->len == 0)
        return true;

    g_autoptr(Scan) scan = scan_rows(table, xmins->str, SQL_LIST_OWN_WRITES, error);
    if (!scan)
        return false;
    *is_damaged = scan->has_unknown_writes;
    return true;
}

bool damage_note_own_write(const Table *table, GError **error)
{
    if (!table->notes_own_writes)
        return true;

    const TableLoad *load = table->load;
    const DbArg *args = DB_ARGS(load->session->installation, load->session->first_name, load->label);
    return db_exec(load->db, SQL_NOTE_OWN_WRITE, args, error);
}

/* Notes the parts of a watched table's types in the record, and sets its `lost_rows` if those that it had have changed.
 */
static bool check_types(Table *table, GError **error)
{
    const TableLoad *load = table->load;
    TableRecord *record = &table->record;

    /* The new list comes first, so that a change between the two statements is not taken for the way things were. */
    json_auto_t *tables = json_pack("[s]", load->table);
    json_auto_t *parts = type_parts_list(load->db, tables, error);
    if (!parts)
        return false;

    bool have_changed;
    if (!type_parts_compare(load->db, record->type_parts, &have_changed, error))
        return false;
    if (have_changed)
        record->lost_rows = true;

    json_replace(&record->type_parts, g_steal_pointer(&parts));
    return true;
}

/* Looks for every kind of damage to a watched table. `expected_rows` is as for scan_table(). */
static bool check_watched(Table *table, int64_t expected_rows, GError **error)
{
    if (!scan_table(table, expected_rows, error))
        return false;
    return check_types(table, error);
}

/* Whether a table that is not watched is counted: whether it would be damage if it had fewer rows than runs left. */
static bool is_counted(const Table *table)
{
    const Collection *collection = table->load->collection;
    const Route *route = table->load->route;

    /* The rows of a two-way sync are the user's to delete, and the user's own SQL may delete any. */
    bool others_may_delete = table->is_shared || route->two_way || collection->before_sql || collection->after_sql;
    bool has_own_rules =
        route->mode != MODE_DEFAULT || route->missing == MISSING_KEEP || route->missing == MISSING_MARK;
    bool is_own = table->is_ours || table->record.standing == STANDING_MIRROR;
    return is_own && !others_may_delete && !has_own_rules;
}

/* Counts the rows of a table that is not watched, and sets the record's `lost_rows` if they have become fewer. */
static bool check_row_count(Table *table, GError **error)
{
    TableRecord *record = &table->record;
    int64_t rows_before = record->table_rows;

    /* The record's count still holds if PostgreSQL's statistics show no delete since it was taken. */
    if (rows_before != ROWS_UNKNOWN && record->deleted_tuples == table->deleted_tuples)
        return true;

    record->deleted_tuples = table->deleted_tuples;
    if (!table_exec(table->load, &record->table_rows, error, "SELECT count(*) FROM {{table}}"))
        return false;
    if (record->table_rows < rows_before)
        record->lost_rows = true;
    return true;
}

/* Whether the record can be kept up to date with no scan after the run's changes. */
static bool can_note_own_writes(const Table *table)
{
    const TableLoad *load = table->load;
    const TableRecord *record = &table->record;
    if (!record->known_writes || record->table_rows == ROWS_UNKNOWN || record->lost_rows || table->has_new_file)
        return false;
    if (load->run->range || run_is_complete_read(load->run) || load->collection->before_sql || load->route->two_way)
        return false;

    /* What a trigger or a cascade does is left to a later scan only where that is soon to come. */
    bool is_written_alone = !table->has_side_effects && load->collection->routes->len == 1;
    return is_written_alone || load->run->is_continuous;
}

bool damage_check(Table *table, bool is_watched, GError **error)
{
    const TableRecord *record = &table->record;
    if (!record->exists)
        return true;

    if (is_watched) {
        table->notes_own_writes = can_note_own_writes(table);
        table->is_unscanned = table->notes_own_writes && !damage_is_scan_due(table->load->run, record->scan_due_ms);
        if (table->is_unscanned)
            return check_types(table, error);

        /* Only a count that an earlier scan has left can be compared with this one's. */
        int64_t expected_rows = record->known_writes ? record->table_rows : ROWS_UNKNOWN;
        return check_watched(table, expected_rows, error);
    }

    if (is_counted(table))
        return check_row_count(table, error);
    return true;
}

/* Returns how many rows the table should have after it has grown by `*growth`, or ROWS_UNKNOWN. */
static int64_t predict_row_count(const Table *table, const int64_t *growth)
{
    if (!growth)
        return ROWS_UNKNOWN;
    if (table->was_empty)
        return *growth;
    if (table->record.table_rows == ROWS_UNKNOWN)
        return ROWS_UNKNOWN;
    return table->record.table_rows + *growth;
}

bool damage_note_changes(Table *table, bool is_watched, const int64_t *growth, GError **error)
{
    int64_t expected_rows = predict_row_count(table, growth);

    bool is_only_applied = !table->is_altered && !table->is_locked;
    if (is_watched && table->notes_own_writes && is_only_applied && expected_rows != ROWS_UNKNOWN) {
        table->record.table_rows = expected_rows;
        return check_types(table, error);
    }

    if (is_watched) {
        /* A complete read has been compared with the table itself, whatever the record said. */
        if (run_is_complete_read(table->load->run))
            expected_rows = ROWS_UNKNOWN;
        return check_watched(table, expected_rows, error);
    }

    /* A table that is not watched is not scanned. Its count is only worked out, for the next check. */
    TableRecord *record = &table->record;
    g_clear_pointer(&record->known_writes, json_decref);
    g_clear_pointer(&record->type_parts, json_decref);
    record->table_rows = is_counted(table) ? expected_rows : ROWS_UNKNOWN;
    return true;
}

void damage_carry_over(Table *table, const Table *checked)
{
    TableRecord *record = &table->record;
    table->notes_own_writes = checked->notes_own_writes;
    table->is_unscanned = checked->is_unscanned;
    record->scan_due_ms = checked->record.scan_due_ms;
    record->lost_rows = checked->record.lost_rows;
    record->table_rows = checked->record.table_rows;
    record->deleted_tuples = checked->record.deleted_tuples;
    json_replace(&record->known_writes, json_incref(checked->record.known_writes));
    json_replace(&record->type_parts, json_incref(checked->record.type_parts));
}
