#include "worker/load/transform/change_events.h"

#include "common/config/match.h"
#include "common/db/sql.h"
#include "worker/interface/row.h"
#include "worker/load/table/cast.h"
#include "worker/load/transform/change_events.sql.h"
#include "worker/load/transform/choose_policy.h"
#include "worker/load/transform/match_sql.h"
#include "worker/load/transform/route_key.h"

typedef struct {
    Rows *rows;
    const Table *table;
    const char *events;  /* the scratch table of the run's records */
    const char *history; /* the scratch table that says what each record is about, once it is needed */
    char *is_in_scope;   /* SQL that is true for the route's own rows of the table `t` that are not deleted */
} Resolver;

/* Takes the field `mark` out of the rows' columns, and out of what later runs know. Returns whether it was there. */
static bool take_mark(Rows *rows, const char *mark)
{
    Column *column = columns_find_field(rows->columns, mark);
    if (!column)
        return false;

    g_ptr_array_remove(rows->columns, column);
    json_object_del(json_array_get(rows->fields, 0), mark);
    return true;
}

/* Returns the column of the table that has a field's values as the source gave them, or NULL. */
static const Column *find_stored_column(const Resolver *resolver, const char *field)
{
    g_autofree char *name = route_key_follow_field(resolver->rows->load, field);
    if (!name || !resolver->table->columns)
        return NULL;
    return columns_find(resolver->table->columns, name);
}

static bool table_has_key_fields(const Resolver *resolver)
{
    json_each (field, load_key(resolver->rows->load))
        if (!find_stored_column(resolver, json_string_value(field)))
            return false;
    return true;
}

/* Returns SQL for the jsonb that a record must have in `field` to give the column `stored` of `t` the value it has. */
static char *read_back_sql(const Resolver *resolver, const char *field, const Column *stored)
{
    g_autofree char *name = sql_quote_ident(stored->name);
    const Column *incoming = columns_find_field(resolver->rows->columns, field);
    if (incoming && cast_passes_as_json(incoming, stored))
        return g_strdup_printf("to_jsonb(t.%s)", name);
    return g_strdup_printf("to_jsonb(t.%s::text)", name);
}

static char *scope_sql(const Table *table)
{
    return table_own_rows_sql(table->load->route->scope, table_end_column(table->has_versions, table->has_deleted_at));
}

/* Fails unless every row of the table, within the route's scope, is one that the source has given. */
static bool check_may_empty_table(const Resolver *resolver, GError **error)
{
    const Table *table = resolver->table;
    const Route *route = table->load->route;
    if (!table_has_key_fields(resolver))
        return fail_setting(error, "into",
                            "does not pass the source's key on unchanged, so it cannot follow the source's truncate");

    if (route->scope || route_removes_missing(route))
        return true;
    if (table->other_writer || policy_find_standing(table) == STANDING_FOREIGN)
        return fail_setting(error, "into",
                            "loads a table that may have rows from elsewhere, and the source's table was truncated. "
                            "Set into.missing: delete to have the table emptied");
    return true;
}

/* Adds a tombstone for each row of the table. */
static bool bury_table(const Resolver *resolver, GError **error)
{
    Rows *rows = resolver->rows;
    if (!check_may_empty_table(resolver, error))
        return false;

    g_autoptr(GString) key_members = g_string_new(NULL);
    json_each (entry, load_key(rows->load)) {
        const char *field = json_string_value(entry);
        g_autofree char *literal = sql_quote_literal(field);
        g_autofree char *value = read_back_sql(resolver, field, find_stored_column(resolver, field));
        sql_append(key_members, ", ", "%s, %s", literal, value);
    }

    int64_t tombstone_count;
    if (!table_exec(rows->load, &tombstone_count, error, SQL_BURY_TABLE, "events", resolver->events, "key_members",
                    key_members->str, "is_in_scope", resolver->is_in_scope))
        return false;

    rows->count += tombstone_count;
    rows->added += tombstone_count;
    return true;
}

/* Runs a statement that deletes records, and counts them as superseded. */
static bool drop_records(const Resolver *resolver, const char *statement, GError **error)
{
    Rows *rows = resolver->rows;
    int64_t dropped_count;
    if (!table_exec(rows->load, &dropped_count, error, statement, "events", resolver->events, "history",
                    resolver->history))
        return false;

    rows->count -= dropped_count;
    rows->superseded += dropped_count;
    return true;
}

static bool resolve_truncates(const Resolver *resolver, GError **error)
{
    if (load_writes_back(resolver->rows->load))
        return fail_setting(error, "target", "is no PostgreSQL, so it cannot follow the source's truncate");

    if (!drop_records(resolver, SQL_DROP_BEFORE_TRUNCATE, error))
        return false;
    if (resolver->table->columns && !bury_table(resolver, error))
        return false;
    return drop_records(resolver, SQL_DROP_TRUNCATE, error);
}

/* Returns SQL for the jsonb that the table has for the field `s.field` of the row whose key is `s.identity`. */
static char *stored_value_sql(const Resolver *resolver)
{
    const TableLoad *load = resolver->rows->load;
    if (!table_has_key_fields(resolver))
        return g_strdup("NULL::jsonb");

    g_autoptr(GString) same_key = g_string_new(NULL);
    json_each (field, load_key(load)) {
        const Column *stored = find_stored_column(resolver, json_string_value(field));
        g_autofree char *name = sql_quote_ident(stored->name);
        sql_append(same_key, " AND ", "t.%s = s.identity[%zu]::%s", name, field_index + 1, stored->type);
    }

    g_autoptr(GString) cases = g_string_new(NULL);
    columns_each (column, resolver->rows->columns) {
        const Column *stored = find_stored_column(resolver, column->field);
        if (!stored)
            continue;
        g_autofree char *literal = sql_quote_literal(column->field);
        g_autofree char *value = read_back_sql(resolver, column->field, stored);
        sql_append(cases, " ", "WHEN %s THEN %s", literal, value);
    }
    return sql_template(SQL_STORED_VALUE, "table", load->table, "cases", cases->str, "same_key", same_key->str,
                        "is_in_scope", resolver->is_in_scope);
}

/* Returns SQL for an array of the texts that the jsonb `record` has for the key's fields. */
static char *identity_sql(const TableLoad *load)
{
    g_autoptr(GString) texts = g_string_new(NULL);
    json_each (field, load_key(load)) {
        g_autofree char *literal = sql_quote_literal(json_string_value(field));
        sql_append(texts, ", ", "record ->> %s", literal);
    }
    return g_strdup_printf("ARRAY[%s]", texts->str);
}

static bool list_history(const Resolver *resolver, GError **error)
{
    const TableLoad *load = resolver->rows->load;
    MatchSql request = {.match = load->route->match, .setting = "into.match", .value_if_empty = true};
    g_autofree char *is_wanted = match_sql_condition(resolver->rows, &request, error);
    if (!is_wanted)
        return false;

    const char *history = resolver->history;
    g_autofree char *key = identity_sql(load);
    if (!table_exec(load, NULL, error, SQL_LIST_HISTORY, "history", history, "events", resolver->events, "key", key,
                    "is_wanted", is_wanted))
        return false;

    if (!table_exec(load, NULL, error, SQL_INDEX_HISTORY, "history", history))
        return false;
    return table_exec(load, NULL, error, "ANALYZE {{history}}", "history", history);
}

/* Makes the table `gaps`, which has the value of each unchanged field. */
static bool list_gaps(const Resolver *resolver, const char *gaps, GError **error)
{
    const TableLoad *load = resolver->rows->load;
    const char *history = resolver->history;
    if (!list_history(resolver, error))
        return false;

    json_auto_t *fields = json_array();
    columns_each (column, resolver->rows->columns)
        json_array_append_new(fields, json_string(column->field));
    g_autofree char *fields_json = json_format(fields);
    g_autofree char *fields_literal = sql_quote_literal(fields_json);

    g_autofree char *stored_value = stored_value_sql(resolver);
    g_autofree char *teller = sql_template(SQL_TELLER, "history", history);
    return table_exec(load, NULL, error, SQL_LIST_GAPS, "gaps", gaps, "events", resolver->events, "history", history,
                      "teller", teller, "fields", fields_literal, "stored_value", stored_value);
}

/* Fails if one of the `gaps` meets the SQL `condition`. `problem` says what is wrong with it, and what to do. */
static bool refuse_gaps(const TableLoad *load, const char *gaps, const char *condition, const char *problem,
                        GError **error)
{
    g_autofree char *sql = sql_template(SQL_FIND_GAP, "gaps", gaps, "condition", condition);
    json_auto_t *gap = db_get_json(load->db, sql, NULL, error);
    if (!gap)
        return false;
    if (json_is_null(gap))
        return true;

    return fail(error, ERROR_DATA, "the source gave no value for the field \"%s\" of the row with the key %s, %s",
                json_text(gap, "field"), json_text(gap, "key"), problem);
}

/* Whether the route may leave out one update of a row and take the next. A match on the key takes all or none. */
static bool may_skip_updates(const TableLoad *load)
{
    if (route_may_skip_rows(load->route))
        return true;

    /* list_history() has parsed the same match, so this cannot fail. */
    g_autoptr(GPtrArray) conditions = match_parse(load->route->match, PATH_BARE, "into.match", NULL);
    list_each (const Condition, condition, conditions)
        if (!json_has_text(load_key(load), condition->path->steps[0]))
            return true;
    return false;
}

/* Fails unless the value of every gap is known for sure. */
static bool check_gaps(const TableLoad *load, const char *gaps, GError **error)
{
    static const char NO_VALUE[] =
        "and neither an earlier event of the run nor the table has it. If the topic still has the row's earlier "
        "events, "
        "run with --full. Otherwise have the source send the row whole, as by a new snapshot";
    static const char OLD_VALUE[] =
        "and the table's may be out of date, since compaction may have removed an update that no run has read. Have "
        "the "
        "source send its rows whole, as by a new snapshot. To prevent this, give its table REPLICA IDENTITY FULL, or "
        "run more often than the topic's min.compaction.lag.ms";
    static const char SKIPPED_VALUE[] =
        "and the table's may be out of date, since a match or a condition may have left out an update. Give the "
        "source's table REPLICA IDENTITY FULL, and have it send the row again, as by a new snapshot";
    static const char HIDDEN_VALUE[] =
        "which had a large array or number. Debezium writes a null also if such a value has not changed. Give the "
        "source's table REPLICA IDENTITY FULL, and have it send the row again, as by a new snapshot";

    if (!refuse_gaps(load, gaps, SQL_GAP_HAS_NO_VALUE, NO_VALUE, error))
        return false;

    bool may_lack_events = load->session->outcome->merged->may_lack_events;
    if (may_lack_events && !refuse_gaps(load, gaps, SQL_GAP_IS_FILLED_FROM_TABLE, OLD_VALUE, error))
        return false;
    if (may_skip_updates(load) && !refuse_gaps(load, gaps, SQL_GAP_IS_FILLED_FROM_TABLE, SKIPPED_VALUE, error))
        return false;
    return refuse_gaps(load, gaps, SQL_GAP_MAY_HIDE_VALUE, HIDDEN_VALUE, error);
}

static bool resolve_unchanged_fields(const Resolver *resolver, GError **error)
{
    const TableLoad *load = resolver->rows->load;
    const char *gaps = scratch_table_name(load->session);
    if (!list_gaps(resolver, gaps, error))
        return false;
    if (!check_gaps(load, gaps, error))
        return false;
    if (!table_exec(load, NULL, error, SQL_FILL_GAPS, "events", resolver->events, "gaps", gaps))
        return false;
    if (!drop_records(resolver, SQL_DROP_OLDER_WITH_GAPS, error))
        return false;
    return table_exec(load, NULL, error, SQL_DROP_MARKS, "events", resolver->events);
}

bool change_events_resolve(Rows *rows, const Table *table, GError **error)
{
    bool has_truncates = take_mark(rows, ROW_TRUNCATE);
    bool has_unchanged_fields = take_mark(rows, ROW_UNCHANGED);
    if (!has_truncates && !has_unchanged_fields)
        return true;

    const TableLoad *load = rows->load;
    g_autofree char *is_in_scope = scope_sql(table);
    Resolver resolver = {
        .rows = rows,
        .table = table,
        .events = scratch_table_name(load->session),
        .history = scratch_table_name(load->session),
        .is_in_scope = is_in_scope,
    };

    g_autofree char *newest_first = rows_newest_first_sql(rows);
    if (!table_exec(load, NULL, error, SQL_COPY_EVENTS, "events", resolver.events, "rows", rows->relation,
                    "newest_first", newest_first))
        return false;
    if (!table_exec(load, NULL, error, "ANALYZE {{events}}", "events", resolver.events))
        return false;

    if (has_truncates && !resolve_truncates(&resolver, error))
        return false;
    if (has_unchanged_fields && !resolve_unchanged_fields(&resolver, error))
        return false;

    rows_rebase(rows, resolver.events);
    rows->origin = resolver.events;
    return true;
}
