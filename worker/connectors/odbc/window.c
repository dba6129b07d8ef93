#include "worker/connectors/odbc/window.h"

#include "common/base/watermark.h"
#include "common/base/zone.h"
#include "common/db/sql.h"
#include "common/protocol/accumulator.h"
#include "worker/connectors/odbc/window.sql.h"

enum { EARLIEST_ZONE_H = -12, FIRST_FOUR_DIGIT_YEAR = 1000, DATE_LENGTH = sizeof "2000-01-01" - 1 };

/* One watermark's column. */
typedef struct {
    Dialect dialect;
    const json_t *column;
    const char *name; /* quoted */
} Watermark;

static bool has_offset(const char *time)
{
    return strlen(time) > DATE_LENGTH && strpbrk(time + DATE_LENGTH, "Zz+-");
}

static GTimeZone *find_zone(const json_t *window)
{
    return zone_find(json_text(window, "zone") ?: "UTC", "window.zone", NULL);
}

/* A time with no zone may be in any, so unless the settings say which, the earliest on Earth is the present. */
static char *find_present(const json_t *window, const char *highest)
{
    if (watermark_kind(highest) == WATERMARK_NUMBER) {
        int64_t scale = json_text_is(window, "format", "number") ? 0 : watermark_guess_epoch_scale(highest);
        return scale ? g_strdup_printf("%" G_GINT64_FORMAT, time(NULL) * scale) : g_strdup(highest);
    }

    g_autoptr(GTimeZone) zone = NULL;
    if (has_offset(highest))
        zone = g_time_zone_new_utc();
    else if (json_get(window, "zone"))
        zone = find_zone(window);
    else
        zone = g_time_zone_new_offset(EARLIEST_ZONE_H * 3600);
    g_autoptr(GDateTime) now = g_date_time_new_now(zone);
    return g_date_time_format(now, "%F %T");
}

/* Sets `*value` to the first cell of a statement's result, which may be NULL. */
static bool select_value(Odbc *odbc, const char *sql, char **value, GError **error)
{
    json_auto_t *rows = odbc_query(odbc, sql, NULL, error);
    *value = g_strdup(odbc_cell(json_array_get(rows, 0), 0));
    return rows != NULL;
}

/* A column of SQLite's may hold anything, and its times are text whose order is not that of the clock. */
static bool find_highest_in_sqlite(Odbc *odbc, const char *from, const char *name, char **highest, GError **error)
{
    g_autofree char *times = sql_template(SQL_SQLITE_LATEST_TIME, "it", name, "from", from);
    if (!select_value(odbc, times, highest, error))
        return false;
    g_autoptr(GDateTime) time = *highest ? watermark_parse_time(*highest) : NULL;
    if (time)
        return true;

    g_clear_pointer(highest, g_free);
    g_autofree char *numbers = sql_template(SQL_SQLITE_HIGHEST_NUMBER, "it", name, "from", from);
    return select_value(odbc, numbers, highest, error);
}

static bool find_highest(Odbc *odbc, const char *from, const json_t *column, char **highest, GError **error)
{
    g_autofree char *name = odbc_quote_name(odbc, json_text(column, "name"));
    bool may_be_time = json_flag(column, "is_time") || json_text_is(column, "type", "text");
    if (odbc_dialect(odbc) == DIALECT_SQLITE && may_be_time)
        return find_highest_in_sqlite(odbc, from, name, highest, error);

    g_autoptr(GString) sql = g_string_new(NULL);
    g_string_printf(sql, "SELECT MAX(%s) FROM %s", name, from);
    if (odbc_dialect(odbc) == DIALECT_SQLITE)
        g_string_append_printf(sql, " WHERE %s < ''", name);
    return select_value(odbc, sql->str, highest, error);
}

static bool fix_bound(const json_t *window, const json_t *column, const char *highest, Plan *plan, GError **error)
{
    const char *field = json_text(column, "name");
    WatermarkKind kind = watermark_kind(highest);
    if (kind == WATERMARK_TEXT || (kind == WATERMARK_NUMBER && json_text_is(column, "type", "text")))
        return fail_setting(error, "watermark",
                            "names \"%s\", whose value \"%.100s\" is no number or time. Cast it, in a query", field,
                            highest);

    g_autofree char *present = find_present(window, highest);
    accumulator_lower_bound(plan->accumulator, field, present);
    accumulator_lower_bound(plan->accumulator, field, highest);
    return true;
}

bool window_fix_bounds(const ConnectorContext *source, Odbc *odbc, const OdbcRelation *relation, Plan *plan,
                       GError **error)
{
    json_each (field, json_get(source->settings, "watermark")) {
        const json_t *column = catalog_find_column(relation->columns, json_string_value(field));
        g_autofree char *highest = NULL;
        if (!find_highest(odbc, relation->from, column, &highest, error))
            return false;
        if (highest && !fix_bound(json_get(source->settings, "window"), column, highest, plan, error))
            return false;
    }
    return true;
}

static void add_comparison(Clause *filter, const Watermark *watermark, const char *operator, const char * value)
{
    if (watermark->dialect == DIALECT_SQLITE && watermark_kind(value) == WATERMARK_TIME) {
        clause_add_sql(filter, "julianday(%s) %s julianday(", watermark->name, operator);
        clause_add_value(filter, watermark->dialect, watermark->column, value);
        clause_add_sql(filter, ")");
        return;
    }
    clause_add_sql(filter, "%s %s ", watermark->name, operator);
    clause_add_value(filter, watermark->dialect, watermark->column, value);
}

/* The comparison of the texts is generous by a day, for any offset. It is there so that an index can be used. */
static void add_sqlite_times_from(Clause *filter, const Watermark *watermark, GDateTime *start)
{
    g_autoptr(GDateTime) utc = g_date_time_to_utc(start);
    g_autofree char *text = g_date_time_format(utc, "%F %T");
    clause_add_sql(filter, "%s >= coalesce(date('%s', '-1 day'), '') AND coalesce(", watermark->name, text);
    add_comparison(filter, watermark, ">=", text);
    clause_add_sql(filter, ", 1) OR %s < ''", watermark->name);
}

/* Returns false, having added nothing, for a position that is neither a number nor a time, such as 0000-00-00. */
static bool add_rows_from(Clause *filter, const Watermark *watermark, const char *position, Lookback lookback)
{
    if (watermark_kind(position) == WATERMARK_NUMBER) {
        add_comparison(filter, watermark, ">=", position);
        clause_add_sql(filter, " - %" G_GINT64_FORMAT, lookback_count(lookback, watermark_guess_epoch_scale(position)));
        return true;
    }

    g_autoptr(GDateTime) time = watermark_parse_time(position);
    g_autoptr(GDateTime) start = time ? g_date_time_add(time, -lookback.duration_ms * G_TIME_SPAN_MILLISECOND) : NULL;
    if (!start || g_date_time_get_year(start) < FIRST_FOUR_DIGIT_YEAR)
        return false;

    bool is_date = strlen(position) == DATE_LENGTH || json_text_is(watermark->column, "type", "date");
    g_autofree char *text = g_date_time_format(start, is_date ? "%F" : "%F %T");
    if (watermark->dialect == DIALECT_SQLITE) {
        g_autoptr(GDateTime) midnight = is_date ? watermark_parse_time(text) : NULL;
        add_sqlite_times_from(filter, watermark, midnight ?: start);
    } else {
        add_comparison(filter, watermark, ">=", text);
    }
    return true;
}

/* A typed parameter has no offset, so a time that has one is moved to the watermark's zone. */
static char *spell_range_end(const ConnectorContext *source, const Watermark *watermark, const char *end)
{
    bool is_typed = watermark->dialect != DIALECT_SQLITE && json_flag(watermark->column, "is_time");
    g_autoptr(GDateTime) time = is_typed && has_offset(end) ? watermark_parse_time(end) : NULL;
    if (!time)
        return g_strdup(end);

    g_autoptr(GTimeZone) zone = find_zone(json_get(source->settings, "window"));
    g_autoptr(GDateTime) local = g_date_time_to_timezone(time, zone);
    return g_date_time_format(local, "%F %T.%f");
}

static void add_range_end(Clause *filter, const ConnectorContext *source, const Watermark *watermark, const char *end,
                          const char *operator)
{
    if (!json_get(source->range, end))
        return;
    g_autofree char *value = spell_range_end(source, watermark, json_text(source->range, end));
    clause_add_sql(filter, " AND ");
    add_comparison(filter, watermark, operator, value);
}

Clause *window_build_filter(const ConnectorContext *source, const Odbc *odbc, const OdbcRelation *relation,
                            const json_t *positions)
{
    Lookback lookback;
    lookback_parse(json_text(json_get(source->settings, "window"), "lookback"), &lookback, NULL);
    bool has_range = json_get(source->range, "from") || json_get(source->range, "to");

    g_autoptr(Clause) filter = clause_new("%s", "");
    json_each (item, json_get(source->settings, "watermark")) {
        const char *field = json_string_value(item);
        g_autofree char *name = odbc_quote_name(odbc, field);
        Watermark watermark = {
            .dialect = odbc_dialect(odbc), .column = catalog_find_column(relation->columns, field), .name = name};
        clause_add_sql(filter, "%s", item_index ? " OR " : "");

        if (has_range) {
            clause_add_sql(filter, "1 = 1");
            add_range_end(filter, source, &watermark, "from", ">=");
            add_range_end(filter, source, &watermark, "to", "<");
            continue;
        }
        g_autofree char *position = json_scalar_text(json_get(positions, field));
        if (!position || !add_rows_from(filter, &watermark, position, lookback))
            return NULL;
        clause_add_sql(filter, " OR %s IS NULL", name);
    }
    return filter->sql->len ? g_steal_pointer(&filter) : NULL;
}
