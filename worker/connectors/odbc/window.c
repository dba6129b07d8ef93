#include "worker/connectors/odbc/window.h"

#include "common/db/sql.h"
#include "common/protocol/accumulator.h"
#include "worker/connectors/odbc/window.sql.h"

enum {
    EARLIEST_ZONE_OFFSET_S = -12 * 60 * 60,
    FIRST_FOUR_DIGIT_YEAR = 1000,
    DATE_LENGTH = sizeof "2000-01-01" - 1,
};

/* For g_date_time_format(). */
static const char DATE_FORMAT[] = "%F";
static const char SECONDS_FORMAT[] = "%F %T";
static const char MICROSECONDS_FORMAT[] = "%F %T.%f";

/* The column of one watermark field. */
typedef struct {
    Dialect dialect;
    const OdbcColumn *column;
    char *quoted_name;
} WatermarkColumn;

/* Returns the column of the watermark `field`, which the planner has checked to be there. The caller clears it. */
static WatermarkColumn find_watermark_column(const OdbcPlanner *planner, const char *field)
{
    return (WatermarkColumn){
        .dialect = odbc_dialect(planner->odbc),
        .column = odbc_column_find(planner->columns, field),
        .quoted_name = odbc_quote_name(planner->odbc, field),
    };
}

static void watermark_column_clear(WatermarkColumn *watermark)
{
    g_free(watermark->quoted_name);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WatermarkColumn, watermark_column_clear)

/* Whether an ISO 8601 time says how far it is from UTC. */
static bool has_offset(const char *time)
{
    return strlen(time) > DATE_LENGTH && strpbrk(time + DATE_LENGTH, "Zz+-");
}

/* Sets `*highest` to the latest time in a column of SQLite's or, if it has no time, to its highest number. Such a
 * column may hold anything, and its times are texts whose order is not that of the clock. */
static bool find_highest_in_sqlite(Odbc *odbc, const char *from, const char *quoted_name, char **highest,
                                   GError **error)
{
    g_autofree char *time_sql = sql_template(SQL_SQLITE_LATEST_TIME, "column", quoted_name, "from", from);
    g_autofree char *latest = NULL;
    if (!odbc_query_value(odbc, time_sql, NULL, &latest, error))
        return false;

    if (latest) {
        g_autoptr(GDateTime) valid_time = watermark_parse_time(latest);
        if (valid_time) {
            *highest = g_steal_pointer(&latest);
            return true;
        }
    }

    g_autofree char *number_sql = sql_template(SQL_SQLITE_HIGHEST_NUMBER, "column", quoted_name, "from", from);
    return odbc_query_value(odbc, number_sql, NULL, highest, error);
}

/* Sets `*highest` to a watermark's highest value in the source, newly allocated, or to NULL if no row has one. */
static bool find_highest(const OdbcPlanner *planner, const WatermarkColumn *watermark, char **highest, GError **error)
{
    const char *from = planner->relation->from;
    bool is_sqlite = watermark->dialect == DIALECT_SQLITE;
    bool may_hold_times = watermark->column->is_time || watermark->column->type == ODBC_TYPE_TEXT;
    if (is_sqlite && may_hold_times)
        return find_highest_in_sqlite(planner->odbc, from, watermark->quoted_name, highest, error);

    g_autoptr(GString) sql = g_string_new(NULL);
    g_string_printf(sql, "SELECT MAX(%s) FROM %s", watermark->quoted_name, from);

    /* A column of SQLite's numbers may hold texts too, which sort after all numbers. */
    if (is_sqlite)
        g_string_append_printf(sql, " WHERE %s < ''", watermark->quoted_name);

    return odbc_query_value(planner->odbc, sql->str, NULL, highest, error);
}

/* Returns the zone in which to tell the present, for a watermark whose values look like `example`. */
static GTimeZone *choose_zone_of_present(const OdbcSettings *settings, const char *example)
{
    /* A bound that has no offset is compared as UTC with values that have one. */
    if (has_offset(example))
        return g_time_zone_new_utc();
    if (settings->zone)
        return odbc_settings_zone(settings, NULL);

    /* A time with no zone may be in any, so the checkpoint must not pass the earliest on Earth. */
    return g_time_zone_new_offset(EARLIEST_ZONE_OFFSET_S);
}

/* Returns the present, newly allocated, for a watermark whose values look like `example`: as a time, or as a Unix time
 * in the same units. Returns NULL for a counter, which has no present. */
static char *spell_present(const OdbcSettings *settings, const char *example)
{
    if (watermark_kind(example) == WATERMARK_NUMBER) {
        int64_t units_per_second = watermark_guess_epoch_scale(example);
        if (units_per_second == 0 || settings->watermark_is_counter)
            return NULL;
        return g_strdup_printf("%" G_GINT64_FORMAT, time(NULL) * units_per_second);
    }

    g_autoptr(GTimeZone) zone = choose_zone_of_present(settings, example);
    g_autoptr(GDateTime) now = g_date_time_new_now(zone);
    return g_date_time_format(now, SECONDS_FORMAT);
}

/* Puts the bound of the watermark `field` into the plan's accumulator, unless no row has a value for it. */
static bool fix_bound(const OdbcPlanner *planner, const char *field, GError **error)
{
    g_auto(WatermarkColumn) watermark = find_watermark_column(planner, field);
    g_autofree char *highest = NULL;
    if (!find_highest(planner, &watermark, &highest, error))
        return false;
    if (!highest)
        return true;

    /* The database would sort numbers in a column of text by their characters, with 10 before 9. */
    WatermarkKind kind = watermark_kind(highest);
    bool is_number_in_text = kind == WATERMARK_NUMBER && watermark.column->type == ODBC_TYPE_TEXT;
    if (kind == WATERMARK_TEXT || is_number_in_text)
        return fail_setting(error, "watermark",
                            "names \"%s\", whose value \"%.100s\" is no number or time. Cast it, in a query", field,
                            highest);

    /* The accumulator keeps the lower of the two. */
    Plan *plan = planner->plan;
    g_autofree char *present = spell_present(&planner->settings, highest);
    if (present)
        accumulator_lower_bound(plan->accumulator, field, present);
    accumulator_lower_bound(plan->accumulator, field, highest);
    return true;
}

json_t *odbc_window_fix_bounds(const OdbcPlanner *planner, GError **error)
{
    json_each (field, planner->settings.watermarks) {
        if (!fix_bound(planner, json_string_value(field), error))
            return NULL;
    }

    const Plan *plan = planner->plan;
    const json_t *bounds = plan->accumulator->bounds;
    if (!bounds)
        return json_object();
    return json_deep_copy(bounds);
}

/* Appends to `filter` a comparison of the watermark with `value`, by a SQL operator such as ">=". */
static void add_comparison(Clause *filter, const WatermarkColumn *watermark, const char *comparison, const char *value)
{
    /* SQLite's times are texts, and only julianday() compares them by the moments that they stand for. */
    if (watermark->dialect == DIALECT_SQLITE && watermark_kind(value) == WATERMARK_TIME) {
        clause_add_sql(filter, "julianday(%s) %s julianday(", watermark->quoted_name, comparison);
        clause_add_value(filter, watermark->dialect, watermark->column, value);
        clause_add_sql(filter, ")");
        return;
    }

    clause_add_sql(filter, "%s %s ", watermark->quoted_name, comparison);
    clause_add_value(filter, watermark->dialect, watermark->column, value);
}

/* Appends to `filter` a condition for the rows of SQLite's whose time is at or after `start`. It has three parts:
 *
 *   at >= date(START, '-1 day')                         lets an index be used, and is a day early, for any offset
 *   AND coalesce(julianday(at) >= julianday(START), 1)  is the exact test, which a text that is no time passes
 *   OR at < ''                                          takes in numbers, which sort before all texts */
static void add_sqlite_times_from(Clause *filter, const WatermarkColumn *watermark, GDateTime *start)
{
    g_autoptr(GDateTime) utc_start = g_date_time_to_utc(start);
    g_autofree char *start_text = g_date_time_format(utc_start, SECONDS_FORMAT);

    clause_add_sql(filter, "%s >= coalesce(date('%s', '-1 day'), '')", watermark->quoted_name, start_text);

    clause_add_sql(filter, " AND coalesce(");
    add_comparison(filter, watermark, ">=", start_text);
    clause_add_sql(filter, ", 1)");

    clause_add_sql(filter, " OR %s < ''", watermark->quoted_name);
}

/* Returns the time `position` less the lookback, which the caller frees. Returns NULL if `position` is no valid time,
 * such as 0000-00-00, or if the result would not be written with a year of four digits. */
static GDateTime *subtract_lookback(const char *position, Lookback lookback)
{
    g_autoptr(GDateTime) time = watermark_parse_time(position);
    if (!time)
        return NULL;

    g_autoptr(GDateTime) start = g_date_time_add(time, -lookback.duration_ms * G_TIME_SPAN_MILLISECOND);
    if (!start || g_date_time_get_year(start) < FIRST_FOUR_DIGIT_YEAR)
        return NULL;
    return g_steal_pointer(&start);
}

/* Appends to `filter` a condition for the rows whose watermark is at or after `position` less the lookback. Returns
 * false, having added nothing, if no such start can be worked out. */
static bool add_rows_from(Clause *filter, const WatermarkColumn *watermark, const char *position, Lookback lookback)
{
    /* The database does the subtraction, so that a decimal loses no digit. */
    if (watermark_kind(position) == WATERMARK_NUMBER) {
        int64_t count = lookback_count(lookback, watermark_guess_epoch_scale(position));
        add_comparison(filter, watermark, ">=", position);
        clause_add_sql(filter, " - %" G_GINT64_FORMAT, count);
        return true;
    }

    g_autoptr(GDateTime) start = subtract_lookback(position, lookback);
    if (!start)
        return false;

    /* A watermark of dates is read from the beginning of the day in which the lookback ends. */
    bool is_date = strlen(position) == DATE_LENGTH || watermark->column->type == ODBC_TYPE_DATE;
    const char *format = is_date ? DATE_FORMAT : SECONDS_FORMAT;
    g_autofree char *start_text = g_date_time_format(start, format);

    if (watermark->dialect != DIALECT_SQLITE) {
        add_comparison(filter, watermark, ">=", start_text);
    } else if (is_date) {
        g_autoptr(GDateTime) midnight = watermark_parse_time(start_text);
        add_sqlite_times_from(filter, watermark, midnight);
    } else {
        add_sqlite_times_from(filter, watermark, start);
    }
    return true;
}

/* Returns `end`, the value of --from or --to, as it is to be compared with the watermark. It is newly allocated.
 *
 * A column of times is compared with a typed parameter, which has no offset. So a time that has one is moved into the
 * watermark's zone. */
static char *spell_range_end(const OdbcSettings *settings, const WatermarkColumn *watermark, const char *end)
{
    bool is_typed_parameter = watermark->dialect != DIALECT_SQLITE && watermark->column->is_time;
    if (!is_typed_parameter || !has_offset(end))
        return g_strdup(end);

    g_autoptr(GDateTime) time = watermark_parse_time(end);
    if (!time)
        return g_strdup(end);

    g_autoptr(GTimeZone) zone = odbc_settings_zone(settings, NULL);
    g_autoptr(GDateTime) local_time = g_date_time_to_timezone(time, zone);
    return g_date_time_format(local_time, MICROSECONDS_FORMAT);
}

/* Appends to `filter` a condition for the rows whose watermark is from `from` up to but not including `to`. Either end
 * may be NULL. */
static void add_rows_in_range(Clause *filter, const OdbcSettings *settings, const WatermarkColumn *watermark,
                              const char *from, const char *to)
{
    clause_add_sql(filter, "1 = 1");
    if (from) {
        g_autofree char *value = spell_range_end(settings, watermark, from);
        clause_add_sql(filter, " AND ");
        add_comparison(filter, watermark, ">=", value);
    }
    if (to) {
        g_autofree char *value = spell_range_end(settings, watermark, to);
        clause_add_sql(filter, " AND ");
        add_comparison(filter, watermark, "<", value);
    }
}

Clause *odbc_window_build_filter(const OdbcPlanner *planner, const json_t *positions)
{
    const OdbcSettings *settings = &planner->settings;
    if (json_array_size(settings->watermarks) == 0)
        return NULL;

    const ConnectorContext *source = planner->source;
    const char *range_from = source->range ? source->range->from : NULL;
    const char *range_to = source->range ? source->range->to : NULL;
    Lookback lookback = odbc_settings_lookback(settings);

    /* A row is read if any of its watermarks says so. A stored digest has a hash of this SQL, so a change to its form
     * costs each mirror one listing of its keys. */
    g_autoptr(Clause) filter = clause_new_empty();
    json_each (name, settings->watermarks) {
        const char *field = json_string_value(name);
        g_auto(WatermarkColumn) watermark = find_watermark_column(planner, field);
        if (name_index > 0)
            clause_add_sql(filter, " OR ");

        if (range_from || range_to) {
            add_rows_in_range(filter, settings, &watermark, range_from, range_to);
            continue;
        }

        /* If one watermark has no start, any row may be new. */
        g_autofree char *position = json_scalar_text(json_get(positions, field));
        if (!position)
            return NULL;
        if (!add_rows_from(filter, &watermark, position, lookback))
            return NULL;
        clause_add_sql(filter, " OR %s IS NULL", watermark.quoted_name);
    }
    return g_steal_pointer(&filter);
}
