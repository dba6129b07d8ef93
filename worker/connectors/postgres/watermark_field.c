#include "worker/connectors/postgres/watermark_field.h"

#include "common/db/sql.h"
#include "common/protocol/accumulator.h"
#include "worker/connectors/postgres/watermark_field.sql.h"

/* A type of time, with SQL for the present by the source's clock. A time with no zone may be in any, so for such a type
 * the present is anywhere between the earliest and the latest zone on Earth. */
typedef struct {
    const char *name;
    const char *earliest_now;
    const char *latest_now;
} TimeType;

static const TimeType TIME_TYPES[] = {
    {
        .name = "timestamp with time zone",
        .earliest_now = "clock_timestamp()",
        .latest_now = "clock_timestamp()",
    },
    {
        .name = "timestamp without time zone",
        .earliest_now = "clock_timestamp() - interval '12h'",
        .latest_now = "clock_timestamp() + interval '14h'",
    },
    {
        .name = "date",
        .earliest_now = "clock_timestamp() - interval '12h'",
        .latest_now = "clock_timestamp() + interval '14h'",
    },
};

static const char *const NUMBER_TYPES[] = {"smallint", "integer", "bigint", "numeric", NULL};

/* Returns the entry of TIME_TYPES for the name of a type, or NULL if that is NULL or no time. */
static const TimeType *find_time_type(const char *type)
{
    for (size_t i = 0; i < G_N_ELEMENTS(TIME_TYPES); i++) {
        if (g_strcmp0(TIME_TYPES[i].name, type) == 0)
            return &TIME_TYPES[i];
    }
    return NULL;
}

/* If `value` is to be taken for a Unix time, returns its units in a second. Returns 0 for a counter, or for NULL. */
static int64_t guess_units_per_second(const Relation *relation, const char *value)
{
    if (!value || relation->settings.watermark_is_counter)
        return 0;
    return watermark_guess_epoch_scale(value);
}

/* Returns the first value of `field` in the `direction` "ASC" or "DESC", among the rows that meet `filter`. The result
 * is a new JSON string, or JSON null if they have no value. */
static json_t *find_extreme(const Relation *relation, const char *field, const char *filter, const char *direction,
                            GError **error)
{
    g_autofree char *column = sql_quote_ident(field);
    g_autofree char *sql = sql_template(SQL_FIND_EXTREME, "column", column, "from", relation->from, "filter", filter,
                                        "direction", direction);
    return db_get_json(relation->db, sql, NULL, error);
}

json_t *watermark_field_find_lowest(const Relation *relation, const char *field, const char *filter, GError **error)
{
    return find_extreme(relation, field, filter, "ASC", error);
}

/* Returns the bound of a field that is a time, as a new JSON string: the present, by the source's clock. */
static json_t *find_time_bound(const Relation *relation, const TimeType *type, bool by_xmin, GError **error)
{
    /* A watermark scan would miss rows if its checkpoint passed the present in their zone, so it takes the earliest.
     * Under an xmin scan no row depends on the bound, which only keeps the checkpoint sane. */
    const char *now = by_xmin ? type->latest_now : type->earliest_now;

    g_autofree char *sql = g_strdup_printf("SELECT to_json((%s)::%s::text)", now, type->name);
    return db_get_json(relation->db, sql, NULL, error);
}

/* Returns the bound of a field that is a number, as a new JSON string, or JSON null if no row has a value for it.
 *
 * The bound is the highest value, unless that looks like a Unix time in the future. Then it is the present, so that one
 * such stamp does not hide all that follow. If the field is a counter after all, rows are merely read again. */
static json_t *find_number_bound(const Relation *relation, const char *field, Plan *plan, GError **error)
{
    json_auto_t *highest = find_extreme(relation, field, "true", "DESC", error);
    if (!highest)
        return NULL;

    int64_t units_per_second = guess_units_per_second(relation, json_string_value(highest));
    if (units_per_second == 0)
        return g_steal_pointer(&highest);

    json_auto_t *now = db_get_json(relation->db, SQL_UNIX_TIME_NOW, DB_ARGS(units_per_second), error);
    if (!now)
        return NULL;
    if (watermark_compare(json_string_value(highest), json_string_value(now)) <= 0)
        return g_steal_pointer(&highest);

    json_t *notice = json_sprintf("The highest %s looks like a Unix time in the future, so the checkpoint was kept at "
                                  "the present. If it is a counter, set window.format: number.",
                                  field);
    json_array_append_new(plan->notices, notice);
    return g_steal_pointer(&now);
}

/* Returns the bound of one watermark field, as a new JSON string, or JSON null if it has none. */
static json_t *find_bound(const Relation *relation, const char *field, bool by_xmin, Plan *plan, GError **error)
{
    const char *type = relation_base_type(relation, field);
    const TimeType *time_type = find_time_type(type);
    if (time_type)
        return find_time_bound(relation, time_type, by_xmin, error);

    /* An xmin scan does not rely on the watermark, which may therefore be of any type, or be xmin itself. */
    if (by_xmin)
        return json_null();

    if (!type) {
        error_set_setting(error, "watermark", "is xmin, which needs a table that this role may read whole");
        return NULL;
    }
    if (!g_strv_contains(NUMBER_TYPES, type)) {
        error_set_setting(error, "watermark", "names \"%s\", which is %s. Cast it to a time or a number, in a query",
                          field, type);
        return NULL;
    }
    return find_number_bound(relation, field, plan, error);
}

json_t *watermark_field_fix_bounds(const Relation *relation, bool by_xmin, Plan *plan, GError **error)
{
    json_auto_t *expressions = json_array();
    json_each (name, relation->settings.watermarks) {
        const char *field = json_string_value(name);
        json_auto_t *bound = find_bound(relation, field, by_xmin, plan, error);
        if (!bound)
            return NULL;

        bool has_bound = json_is_string(bound);
        if (has_bound)
            accumulator_lower_bound(plan->accumulator, field, json_string_value(bound));

        /* An xmin scan keeps the highest value of every column. A watermark scan may not move a checkpoint that it has
         * no bound for, as when the source was empty. */
        bool is_column = relation_base_type(relation, field) != NULL;
        bool may_move = by_xmin ? is_column : has_bound;

        g_autofree char *column = sql_quote_ident(field);
        if (may_move)
            json_array_append_new(expressions, json_sprintf("%s::text", column));
        else
            json_array_append_new(expressions, json_string("NULL::text"));
    }
    return g_steal_pointer(&expressions);
}

/* Returns newly allocated SQL for `position`, a value of the type named `type`, less the lookback. */
static char *subtract_lookback(const Relation *relation, const char *position, const char *type, Lookback lookback)
{
    g_autofree char *literal = sql_quote_literal(position);
    if (find_time_type(type))
        return g_strdup_printf("(%s::%s - interval '%" G_GINT64_FORMAT " ms')::%s", literal, type, lookback.duration_ms,
                               type);

    /* With nothing to subtract, the type need not be a number, as under an xmin scan. */
    int64_t count = lookback_count(lookback, guess_units_per_second(relation, position));
    if (count == 0)
        return g_steal_pointer(&literal);

    return g_strdup_printf("%s::%s - %" G_GINT64_FORMAT "::bigint", literal, type, count);
}

char *watermark_field_build_filter(const Relation *relation, const json_t *positions, Lookback lookback)
{
    g_autoptr(GString) filter = g_string_new(NULL);
    json_each (name, relation->settings.watermarks) {
        const char *field = json_string_value(name);
        const char *type = relation_base_type(relation, field);
        g_autofree char *position = json_scalar_text(json_get(positions, field));
        if (!position || !type)
            return g_strdup("true");

        g_autofree char *column = sql_quote_ident(field);
        g_autofree char *start = subtract_lookback(relation, position, type, lookback);
        sql_append(filter, " OR ", "%s >= %s OR %s IS NULL", column, start, column);
    }
    return g_strdup(filter->str);
}
