#include "worker/odbc/plan.h"

#include "common/accumulator.h"
#include "common/clock.h"
#include "common/into.h"
#include "common/sql.h"
#include "common/watermark.h"
#include "common/zone.h"
#include "worker/odbc/session.h"

enum { EARLIEST_ZONE_H = -12 };

/* Where a driver would spell a float with too few digits to give it back, or end a text at a NUL. */
static const struct {
    const char *product, *types, *pattern;
} EXACT_VALUES[] = {
    {"SQLite", "^(?!bytea)",
     "CASE WHEN typeof({{it}}) = 'text' AND instr(CAST({{it}} AS BLOB), x'00') THEN '" ODBC_NUL_MARK "' "
     "WHEN typeof({{it}}) <> 'real' THEN {{it}} WHEN {{it}} = CAST(printf('%!.15g', {{it}}) AS REAL) THEN "
     "printf('%!.15g', {{it}}) "
     "WHEN {{it}} = CAST(printf('%!.16g', {{it}}) AS REAL) THEN printf('%!.16g', {{it}}) ELSE printf('%!.17g', {{it}}) "
     "END"},
    {"MariaDB", "^real", "{{it}} + 0e0"},
    {"MySQL", "^real", "{{it}} + 0e0"},
};

typedef struct {
    const Source *source;
    Odbc *odbc;
    Plan *plan;
    char *from;
    json_t *types;   /* {name: type} of the columns that are read */
    json_t *strings; /* those that are surely compared as text */
    GString *filter;
    json_t *texts; /* of its question marks */
} Planner;

static bool find_table(Planner *planner, GError **error)
{
    const json_t *settings = planner->source->settings;
    if (json_get(settings, "query")) {
        g_autofree char *query = g_strchomp(g_strdup(json_text(settings, "query")));
        planner->from = g_strdup_printf("(%.*s\n) q", (int)(strlen(query) - g_str_has_suffix(query, ";")), query);
        return true;
    }
    json_auto_t *key = json_array();
    if (!(planner->from = odbc_find_table(planner->odbc, json_text(settings, "table"), key, error)))
        return false;
    json_each (column, key)
        if (json_has_text(json_get(settings, "exclude"), json_string_value(column)))
            return true; /* a key of which a part is excluded is no key */
    json_array_extend(planner->plan->key, key);
    return true;
}

static char *select_exactly(const Planner *planner, const char *name, const char *type)
{
    g_autofree char *quoted = odbc_quote_name(planner->odbc, name);
    for (size_t i = 0; i < G_N_ELEMENTS(EXACT_VALUES); i++)
        if (g_str_has_prefix(odbc_product(planner->odbc), EXACT_VALUES[i].product) &&
            g_regex_match_simple(EXACT_VALUES[i].types, type, 0, 0))
            return sql_fill(EXACT_VALUES[i].pattern, "it", quoted);
    return g_steal_pointer(&quoted);
}

static bool is_wanted(const Planner *planner, const char *name)
{
    const json_t *query = planner->source->query;
    return !json_flag(query, "pushdown") || !json_get(query, "fields") ||
           json_has_text(json_get(query, "fields"), name);
}

static bool list_columns(const Planner *planner, GError **error)
{
    const json_t *settings = planner->source->settings;
    g_autofree char *sql = g_strdup_printf("SELECT * FROM %s WHERE 1 = 0", planner->from);
    g_autoptr(GError) problem = NULL;
    json_auto_t *columns = odbc_run(planner->odbc, sql, NULL, &problem) ? odbc_describe(planner->odbc, &problem) : NULL;
    if (!columns) {
        error_blame_setting(error, problem, json_get(settings, "query") ? "query" : "table", "cannot be read");
        return false;
    }
    json_auto_t *all = json_array();
    json_auto_t *names = json_array();
    json_auto_t *kinds = json_array();
    g_autoptr(GString) list = g_string_new(NULL);
    json_each (column, columns) {
        const char *name = json_text(column, "name"), *type = json_text(column, "type");
        if (json_has_text(all, name) ||
            (!sql_is_column_name(name) && !json_has_text(json_get(settings, "exclude"), name)))
            return fail_setting(error, json_get(settings, "query") ? "query" : "table",
                                "has a column \"%s\" whose name is taken or too long. Rename it in a query", name);
        json_array_append_new(all, json_string(name));
        if (json_has_text(json_get(settings, "exclude"), name))
            continue;
        if (json_flag(column, "is_varchar") && strcmp(odbc_product(planner->odbc), "SQLite") != 0)
            json_array_append_new(planner->strings, json_string(name));
        g_autofree char *value = is_wanted(planner, name) ? select_exactly(planner, name, type) : g_strdup("NULL");
        sql_append(list, ", ", "%s", value);
        json_array_append_new(planner->plan->columns, json_pack("{ss s[s]}", "name", name, "types", type));
        json_array_append_new(names, json_string(name));
        json_array_append_new(kinds, json_string(type));
        json_object_set_new(planner->types, name, json_string(type));
    }
    json_object_update_new(planner->plan->context,
                           json_pack("{so sO sO}", "select",
                                     json_sprintf("SELECT %s FROM %s", list->str, planner->from), "names", names,
                                     "kinds", kinds));
    return source_check_columns(planner->source, all, names, NULL, error);
}

/* A number goes in as it is, since a database may compare a text with one as floats, or never find them equal. */
static void add_comparison(GString *sql, json_t *texts, const char *column, const char *operator, const char * value,
                           const char *type)
{
    bool is_number = watermark_kind(value) == WATERMARK_NUMBER && strcmp(type, "text") != 0;
    g_string_append_printf(sql, "%s %s %s", column, operator, is_number ? value : "?");
    if (!is_number)
        json_array_append_new(texts, json_string(value));
}

/* A time with no zone may be in any, so unless the settings say which, the earliest on Earth is the present. */
static char *find_present(const json_t *window, const char *highest)
{
    int64_t scale = json_text_is(window, "format", "number") ? 0 : watermark_guess_epoch_scale(highest);
    if (watermark_kind(highest) == WATERMARK_NUMBER)
        return scale ? g_strdup_printf("%" G_GINT64_FORMAT, time(NULL) * scale) : g_strdup(highest);
    g_autoptr(GTimeZone) zone = json_get(window, "zone") ? zone_find(json_text(window, "zone"), "", NULL)
                                                         : g_time_zone_new_offset(EARLIEST_ZONE_H * 3600);
    g_autoptr(GDateTime) now = g_date_time_new_now(zone);
    return g_date_time_format(now, "%F %T");
}

static bool fix_bound(const Planner *planner, const char *field, const char *column, GError **error)
{
    g_autofree char *sql = g_strdup_printf("SELECT MAX(%s) FROM %s", column, planner->from);
    json_auto_t *found = odbc_run(planner->odbc, sql, NULL, error) ? odbc_collect(planner->odbc, 0, error) : NULL;
    const char *highest = json_string_value(json_array_get(found, 0));
    if (highest && (watermark_kind(highest) == WATERMARK_TEXT ||
                    (watermark_kind(highest) == WATERMARK_NUMBER && json_text_is(planner->types, field, "text"))))
        return fail_setting(error, "watermark",
                            "names \"%s\", whose value \"%.100s\" is no number or time. Cast it, in a query", field,
                            highest);
    g_autofree char *present = highest ? find_present(json_get(planner->source->settings, "window"), highest) : NULL;
    accumulator_lower_bound(planner->plan->accumulator, field, present);
    accumulator_lower_bound(planner->plan->accumulator, field, highest);
    json_each (name, json_get(planner->plan->context, "names"))
        if (strcmp(json_string_value(name), field) == 0) /* one with no bound must not move */
            json_array_append_new(json_get(planner->plan->context, "watermarks"),
                                  json_integer(highest ? (json_int_t)name_index : -1));
    return found != NULL;
}

static void add_rows_from(const Planner *planner, const char *column, const char *type, const char *position,
                          Lookback lookback)
{
    g_autoptr(GDateTime) time = watermark_parse_time(position);
    if (time) {
        g_autoptr(GDateTime) earlier = g_date_time_add(time, -lookback.duration_ms * G_TIME_SPAN_MILLISECOND);
        g_autofree char *start =
            g_date_time_format(earlier ?: time, strlen(position) == strlen("2000-01-01") ? "%F" : "%F %T");
        add_comparison(planner->filter, planner->texts, column, ">=", start, type);
    } else {
        add_comparison(planner->filter, planner->texts, column, ">=", position, type);
        g_string_append_printf(planner->filter, " - %" G_GINT64_FORMAT,
                               lookback_count(lookback, watermark_guess_epoch_scale(position)));
    }
    g_string_append_printf(planner->filter, " OR %s IS NULL", column);
}

static bool choose_filter(const Planner *planner, GError **error)
{
    const Source *source = planner->source;
    g_autofree char *definition = json_format(planner->types);
    const json_t *positions =
        json_get(source->settings, "watermark") &&
                source_restart_if_changed(source, planner->plan, definition,
                                          "The source's columns have changed, so all rows were read.")
            ? NULL
            : json_get(source->checkpoint, "watermark");
    Lookback lookback;
    lookback_parse(json_text(json_get(source->settings, "window"), "lookback"), &lookback, NULL);
    json_object_set_new(planner->plan->context, "watermarks", json_array());
    json_each (item, json_get(source->settings, "watermark")) {
        const char *field = json_string_value(item), *type = json_text(planner->types, field);
        g_autofree char *column = odbc_quote_name(planner->odbc, field);
        g_autofree char *position = json_scalar_text(json_get(positions, field));
        if (!fix_bound(planner, field, column, error))
            return false;
        g_string_append(planner->filter, item_index ? " OR " : "");
        if (position)
            add_rows_from(planner, column, type, position, lookback);
        else
            g_string_append(planner->filter, "1 = 1");
        for (const char *const *end = SETTING_CHOICES("from", "to"); *end; end++)
            if (json_get(source->range, *end))
                add_comparison(g_string_append(planner->filter, " AND "), planner->texts, column,
                               **end == 'f' ? ">=" : "<", json_text(source->range, *end), type);
    }
    g_string_append(planner->filter, planner->filter->len ? "" : "1 = 1");
    return true;
}

/* Only what every database judges alike, or for text more generously than we do afterwards. */
static bool push_query(const Planner *planner)
{
    const json_t *query = json_flag(planner->source->query, "pushdown") ? planner->source->query : NULL;
    g_string_append_c(g_string_prepend_c(planner->filter, '('), ')');
    if (json_get(query, "fields"))
        json_array_append_new(planner->plan->pushed, json_string("select"));
    json_each (condition, json_get(query, "where")) {
        const char *field = json_text(condition, "field"), *value = json_text(condition, "value") ?: "",
                   *type = json_text(planner->types, field);
        bool is_integer =
            g_strcmp0(type, "bigint") == 0 && g_ascii_string_to_signed(value, 10, INT64_MIN, INT64_MAX, NULL, NULL);
        if (json_get(json_get(query, "types"), field) ||
            !(is_integer ||
              (json_has_text(planner->strings, field) && json_text_is(condition, "op", "=") && g_str_is_ascii(value))))
            continue;
        g_autofree char *column = odbc_quote_name(planner->odbc, field);
        add_comparison(g_string_append(planner->filter, " AND "), planner->texts, column,
                       json_text_is(condition, "op", "!=") ? "<>" : json_text(condition, "op"), value, type);
        json_array_append(planner->plan->pushed, json_get(condition, "phrase"));
    }
    return true;
}

static void add_range(const Planner *planner, const char *column, const char *type, const char *from, const char *to)
{
    g_autoptr(GString) where = g_string_new(NULL);
    json_t *texts = json_copy(planner->texts);
    g_string_printf(where, "(%s)", planner->filter->str);
    if (from)
        add_comparison(g_string_append(where, " AND "), texts, column, ">=", from, type);
    if (to)
        add_comparison(g_string_append(where, " AND "), texts, column, "<", to, type);
    if (column && !from && !to)
        g_string_append_printf(where, " AND %s IS NULL", column);
    json_array_append_new(planner->plan->batches, json_pack("{ss so}", "where", where->str, "texts", texts));
}

/* The ranges are half-open and the outer two unbounded, so each row is in one, wherever the boundaries fall. */
static bool split(const Planner *planner, GError **error)
{
    const json_t *settings = planner->source->settings;
    const char *field = json_string_value(json_array_get(into_source_key(settings) ?: planner->plan->key, 0)
                                              ?: json_array_get(json_get(settings, "watermark"), 0));
    const char *type = field ? json_text(planner->types, field) : NULL;
    bool splits = type && strcmp(type, "bytea") != 0;
    g_autofree char *column = splits ? odbc_quote_name(planner->odbc, field) : NULL;
    /* An ENUM is sorted by its place, and compared as text. */
    bool may_be_enum = splits && g_regex_match_simple("^(MariaDB|MySQL)", odbc_product(planner->odbc), 0, 0) &&
                       strcmp(type, "text") == 0 && !json_has_text(planner->strings, field);
    g_autofree char *order = may_be_enum ? g_strdup_printf("CONCAT(%s, '')", column) : g_strdup(column);
    g_autofree char *sql =
        !splits
            ? NULL
            : g_strdup_printf(
                  "SELECT tidemark_key FROM (SELECT %s AS tidemark_key, "
                  "ROW_NUMBER() OVER (ORDER BY %s) AS tidemark_place FROM %s WHERE (%s) AND %s IS NOT NULL) numbered "
                  "WHERE tidemark_place > 1 AND (tidemark_place - 1) %% %" G_GINT64_FORMAT
                  " = 0 ORDER BY tidemark_place",
                  column, order, planner->from, planner->filter->str, column, json_int(settings, "batch_rows"));
    json_auto_t *boundaries = !splits ? json_array()
                              : odbc_run(planner->odbc, sql, planner->texts, error)
                                  ? odbc_collect(planner->odbc, 0, error)
                                  : NULL;
    const char *from = NULL;
    json_each (boundary, boundaries) {
        if (g_strcmp0(json_string_value(boundary), from) != 0)
            add_range(planner, column, type, from, json_string_value(boundary));
        from = json_string_value(boundary);
    }
    if (from)
        add_range(planner, column, type, from, NULL);
    add_range(planner, from ? column : NULL, type, NULL, NULL);
    return boundaries != NULL;
}

bool odbc_plan(Source *source, Plan *plan, GError **error)
{
    g_autoptr(Odbc) odbc = odbc_open(json_text(source->connection, "url"), error);
    json_auto_t *types = json_object();
    json_auto_t *texts = json_array();
    g_autoptr(GString) filter = g_string_new(NULL);
    json_auto_t *strings = json_array();
    Planner planner = {source, odbc, plan, NULL, types, strings, filter, texts};
    plan->format = ROWS_COPY_TEXT;
    bool is_planned = odbc && find_table(&planner, error) && list_columns(&planner, error) &&
                      choose_filter(&planner, error) && push_query(&planner) && split(&planner, error);
    g_free(planner.from);
    return is_planned || fail_while(error, "reading from %s", source->name);
}
