#include "worker/load/table/damage.h"

#include "common/db/sql.h"
#include "worker/load/table/damage.sql.h"

/* Scans a watched table. `expected_rows` may be ROWS_UNKNOWN. */
static bool scan(Table *target, int64_t expected_rows, GError **error)
{
    TableRecord *record = &target->record;
    g_autofree char *live = table_live_rows(target);
    g_autofree char *sql = sql_template(SQL_SCAN_WRITES, "table", target->load->table, "live", live);
    json_auto_t *found = db_get_json(target->load->db, sql, DB_ARGS(record->known_writes), error);
    if (!found)
        return fail_while(error, "looking for others' changes");

    record->table_rows = json_int(found, "rows");
    json_replace(&record->known_writes, json_incref(json_get(found, "known_writes")));
    if (json_flag(found, "has_unknown_writes") ||
        (expected_rows != ROWS_UNKNOWN && expected_rows != record->table_rows))
        record->lost_rows = true;
    return true;
}

static bool is_counted(const Table *target)
{
    const TableLoad *load = target->load;
    const Route *route = load->route;

    /* The rows of a two-way sync are the user's to delete, and the user's own SQL may delete any. */
    bool others_may_delete =
        target->is_shared || route->two_way || load->collection->before_sql || load->collection->after_sql;
    bool has_own_rules =
        route->mode != MODE_DEFAULT || route->missing == MISSING_KEEP || route->missing == MISSING_MARK;
    bool is_own = target->is_ours || target->record.standing == STANDING_MIRROR;
    return is_own && !others_may_delete && !has_own_rules;
}

static bool count(Table *target, GError **error)
{
    target->record.deleted_tuples = target->deleted_tuples;
    return table_exec(target->load, &target->record.table_rows, error, "SELECT count(*) FROM {{table}}");
}

bool damage_check(Table *target, bool is_watched, GError **error)
{
    TableRecord *record = &target->record;
    if (!record->exists)
        return true;

    int64_t rows_before = record->table_rows;
    if (is_watched)
        return scan(target, record->known_writes ? rows_before : ROWS_UNKNOWN, error);

    if (!is_counted(target) || (rows_before != ROWS_UNKNOWN && record->deleted_tuples == target->deleted_tuples))
        return true;
    if (!count(target, error))
        return false;
    if (record->table_rows < rows_before)
        record->lost_rows = true;
    return true;
}

bool damage_note_changes(Table *target, bool is_watched, const int64_t *growth, GError **error)
{
    TableRecord *record = &target->record;
    int64_t rows_before = target->was_empty ? 0 : record->table_rows;
    int64_t expected_rows = growth && rows_before != ROWS_UNKNOWN ? rows_before + *growth : ROWS_UNKNOWN;

    if (is_watched) {
        /* A complete read has been compared with the table itself, whatever the record said. */
        return scan(target, run_is_complete_read(target->load->run) ? ROWS_UNKNOWN : expected_rows, error);
    }

    g_clear_pointer(&record->known_writes, json_decref);
    record->table_rows = is_counted(target) ? expected_rows : ROWS_UNKNOWN;
    return true;
}

void damage_carry_over(Table *target, const Table *checked)
{
    TableRecord *record = &target->record;
    record->lost_rows = checked->record.lost_rows;
    record->table_rows = checked->record.table_rows;
    record->deleted_tuples = checked->record.deleted_tuples;
    json_replace(&record->known_writes, json_incref(checked->record.known_writes));
}
