#include "worker/load/table/untouched.h"

#include "common/base/clock.h"
#include "common/db/sql.h"
#include "worker/load/core/type_parts.h"
#include "worker/load/table/damage.h"
#include "worker/load/table/untouched.sql.h"

/* Whether a route may have work to do although no row of its source has changed. A condition may depend on the time,
 * and a child table is repaired by every run. */
static bool needs_every_run(const Route *route)
{
    list_each (const TransformStage, stage, route->stages)
        if (stage->condition)
            return true;
    return route->children->len > 0;
}

/* Returns the result of SQL_FIND_CANDIDATES. */
static json_t *find_candidates(const TargetSession *session, const GPtrArray *looks, GError **error)
{
    json_auto_t *wanted = json_array();
    list_each (const CopyLook, look, looks) {
        const TableLoad *load = look->load;
        if (needs_every_run(load->route))
            continue;

        json_array_append_new(wanted, json_pack("{si ss ss ss ss}", "index", look_index, "collection",
                                                load->session->first_name, "load", load->run->checkpoint_load, "schema",
                                                load->route->schema, "table", load->route->table));
    }
    return db_get_json(session->db, SQL_FIND_CANDIDATES, DB_ARGS(session->installation, wanted), error);
}

/* Returns a new constant with an array of the xmins of the transactions `xids`, which are their low 32 bits. */
static char *spell_xmins(const json_t *xids)
{
    g_autoptr(GString) xmins = g_string_new(NULL);
    json_each (xid, xids)
        sql_append(xmins, ",", "%" G_GUINT32_FORMAT, (uint32_t)json_integer_value(xid));
    return g_strdup_printf("'{%s}'", xmins->str);
}

/* Returns a newly allocated query that gives `number`, and whether a candidate's rows are as the record says. */
static char *build_scan(const TableLoad *load, unsigned number, const json_t *candidate)
{
    g_autofree char *index = g_strdup_printf("%u", number);
    g_autofree char *horizon = json_scalar_text(json_get(candidate, "horizon"));
    if (!horizon)
        return sql_template(SQL_SCAN_UNWATCHED, "index", index, "table", load->table, "left_rows",
                            sql_boolean(json_flag(candidate, "left_rows")));

    g_autofree char *rows = g_strdup_printf("%" G_GINT64_FORMAT, json_int(candidate, "table_rows"));
    g_autofree char *quoted_horizon = sql_quote_literal(horizon);
    g_autofree char *writers = spell_xmins(json_get(candidate, "xids"));
    const char *end_column = table_end_column(route_keeps_history(load->route), load->route->missing == MISSING_MARK);
    g_autofree char *is_live = table_own_rows_sql(load->route->scope, end_column);
    return sql_template(SQL_SCAN_WATCHED, "index", index, "rows", rows, "horizon", quoted_horizon, "writers", writers,
                        "table", load->table, "is_live", is_live, "owner", load->owner);
}

/* Sets `*have_changed` if a type of any candidate has been altered. Most have built-in types, and cost no statement. */
static bool check_types(Db *db, const json_t *candidates, bool *have_changed, GError **error)
{
    json_auto_t *parts = json_object();
    json_each (candidate, candidates) {
        json_auto_t *own_parts = json_deep_copy(json_get(candidate, "type_parts"));
        json_each_member (kind, known, own_parts) {
            /* Two records may disagree about a part, and then one of them is out of date. */
            json_each_member (id, part, known) {
                const json_t *other = json_get(json_get(parts, kind), id);
                if (other && !json_equal(other, part)) {
                    *have_changed = true;
                    return true;
                }
            }
        }
        json_object_update_recursive(parts, own_parts);
    }
    return type_parts_compare(db, parts, have_changed, error);
}

void copy_look_clear(CopyLook *look)
{
    g_clear_pointer(&look->candidate, json_decref);
}

bool untouched_look_up(const TargetSession *session, GPtrArray *looks, GError **error)
{
    if (looks->len == 0)
        return true;

    json_auto_t *candidates = find_candidates(session, looks, error);
    if (!candidates)
        return false;
    bool have_types_changed;
    if (!check_types(session->db, candidates, &have_types_changed, error))
        return false;

    json_each (candidate, candidates) {
        if (have_types_changed && json_object_size(json_get(candidate, "type_parts")) > 0)
            continue;

        CopyLook *look = looks->pdata[json_int(candidate, "index")];
        look->source_rows = json_get(candidate, "source_rows") ? json_int(candidate, "source_rows") : ROWS_UNKNOWN;
        look->is_locked = json_flag(candidate, "is_locked");
        look->is_untouched = true;
        if (!look->is_locked && damage_is_scan_due(session->run, json_int(candidate, "scan_due_ms")))
            look->candidate = json_incref(candidate);
    }
    return true;
}

/* Runs the scans, marks the tables that pass, and adds their collections to `passed`. A table that cannot be scanned,
 * as for a privilege, spoils the statement. That is no error here: all the tables then go through the run, which says
 * which one is at fault. */
static bool run_scans(Db *db, const char *scans, GPtrArray *looks, Names *passed, GError **error)
{
    g_autoptr(GError) problem = NULL;
    g_autoptr(PGresult) scanned = db_query(db, scans, NULL, &problem);
    if (!scanned && db_is_lost(db)) {
        g_propagate_error(error, g_steal_pointer(&problem));
        return false;
    }

    for (int row = 0; scanned && row < PQntuples(scanned); row++) {
        CopyLook *look = looks->pdata[g_ascii_strtoll(PQgetvalue(scanned, row, 0), NULL, 10)];
        look->is_untouched = *PQgetvalue(scanned, row, 1) == 't';
        if (look->is_untouched)
            json_array_append_new(passed, json_string(look->load->session->first_name));
    }
    return true;
}

bool untouched_scan(const TargetSession *session, GPtrArray *looks, GError **error)
{
    g_autoptr(GString) scans = g_string_new(NULL);
    list_each (CopyLook, look, looks) {
        if (!look->candidate)
            continue;

        g_autofree char *scan = build_scan(look->load, look_index, look->candidate);
        sql_append(scans, "\nUNION ALL\n", "%s", scan);
        look->is_untouched = false;
    }
    if (scans->len == 0)
        return true;

    int64_t began_ms = clock_now_ms();
    json_auto_t *passed = json_array();
    if (!run_scans(session->db, scans->str, looks, passed, error))
        return false;
    if (!session->run->is_continuous)
        return true;

    int64_t due_ms = damage_schedule_scan(clock_now_ms() - began_ms);
    const DbArg *args = DB_ARGS(session->installation, passed, due_ms, session->first_name, session->fence.token);
    return db_exec(session->db, SQL_PUT_OFF_SCANS, args, error);
}
