#include "worker/load/table/cast.h"

#include "common/db/sql.h"
#include "worker/format/inferred_type.h"
#include "worker/load/table/cast.sql.h"

static const char *const INTEGER_TYPES[] = {"smallint", "integer", "bigint", NULL};
static const char *const FRACTIONAL_TYPES[] = {"numeric", "real", "double precision", NULL};
static const char *const DATE_TYPES[] = {"date", "timestamp without time zone", "timestamp with time zone", NULL};
static const char *const TIME_TYPES[] = {"time without time zone", "time with time zone", NULL};
static const char *const JSON_TYPES[] = {"json", "jsonb", NULL};

static bool has_base_type(const Column *column, const char *type)
{
    return strcmp(column->base_type, type) == 0;
}

static bool has_base_type_among(const Column *column, const char *const *types)
{
    return g_strv_contains(types, column->base_type);
}

/* Whether the values of `from` are at hand in the very type of `to`. */
static bool needs_no_cast(const Column *from, const Column *to)
{
    return from->value && strcmp(from->type, to->type) == 0;
}

bool cast_passes_as_json(const Column *from, const Column *to)
{
    if (!from->is_json || !has_base_type_among(to, JSON_TYPES))
        return false;
    if ((from->kinds & ~KIND_SPELLED) == KIND_DOCUMENT)
        return false;

    /* A user who sends the cells of a CSV file to a JSON column means that the text of each cell is JSON. */
    bool is_plain_cell = (from->kinds & KIND_SPELLED) && !(from->kinds & KIND_NESTED);
    bool is_users_choice = from->is_declared || !to->is_ours;
    return !(is_plain_cell && is_users_choice);
}

char *cast_expression(const Column *from, const Column *to)
{
    if (needs_no_cast(from, to))
        return g_strdup(from->value);
    if (cast_passes_as_json(from, to))
        return g_strdup_printf("nullif(%s, 'null')::%s", from->json, to->type);

    /* PostgreSQL does not take the text '12.0' for an integer, but it does take the number 12.0. A declared type says
     * nothing about how the values are spelled. */
    bool is_spelled_as_integer = has_base_type_among(from, INTEGER_TYPES) && !from->is_declared;
    if (has_base_type_among(to, INTEGER_TYPES) && !is_spelled_as_integer)
        return g_strdup_printf("%s::numeric::%s", from->text, to->type);
    return g_strdup_printf("%s::%s", from->text, to->type);
}

/* Returns the condition from cast.sql that is true where a cast from `from` to `to` has changed a value's meaning. */
static const char *choose_change_test(const Column *from, const Column *to)
{
    /* The column is to become a string once its obstacle is gone, and must then have the source's own spelling. */
    if (to->obstacle && from->is_string && !from->is_inferred)
        return SQL_TEXT_CHANGES;

    if (has_base_type_among(to, INTEGER_TYPES) || has_base_type_among(to, FRACTIONAL_TYPES)) {
        if (from->is_string || from->is_inferred)
            return SQL_SPELLED_NUMBER_CHANGES;
        return SQL_NUMBER_CHANGES;
    }
    if (has_base_type_among(to, DATE_TYPES))
        return SQL_DATE_OR_TIMESTAMP_CHANGES;
    if (has_base_type_among(to, TIME_TYPES))
        return SQL_TIME_CHANGES;
    if (has_base_type(to, "interval"))
        return SQL_INTERVAL_CHANGES;
    if (has_base_type(to, "money"))
        return SQL_MONEY_CHANGES;
    if (has_base_type(to, "bpchar"))
        return SQL_PADDED_TEXT_CHANGES;
    if (to->is_string)
        return SQL_TEXT_CHANGES;

    /* Text has many spellings for one value, as a uuid in capitals is. A round trip would refuse all but one of them,
     * so for values that come as text, only the loss to the type's modifier is checked. */
    if (from->is_string || from->is_json || from->is_declared)
        return SQL_MODIFIER_CHANGES;
    return SQL_ROUND_TRIP_CHANGES;
}

/* Whether the cast can change no value of `from`, and so needs no check. */
static bool is_always_exact(const Column *from, const Column *to)
{
    if (strcmp(to->type, "text") == 0 || cast_passes_as_json(from, to))
        return true;
    if (from->holds_all_values && strcmp(from->type, to->type) == 0)
        return true;
    if (!from->is_inferred)
        return needs_no_cast(from, to);

    /* An inferred type holds every value of its field, and so does any type that it would widen to. */
    if (from->kinds == KIND_NULL)
        return true;
    const char *widened = field_type_join(from->type, to->type, from->kinds & KIND_SPELLED);
    return strcmp(widened, to->type) == 0;
}

char *cast_checked(const Column *from, const Column *to)
{
    g_autofree char *cast = cast_expression(from, to);
    if (is_always_exact(from, to))
        return g_steal_pointer(&cast);

    g_autofree char *is_changed = sql_template(choose_change_test(from, to), "text", from->text, "cast", cast,
                                               "from_type", from->type, "to_base_type", to->base_type);
    g_autofree char *message_start = g_strdup_printf("column \"%s\" is %s, which cannot hold \"", to->name, to->type);
    g_autofree char *message_literal = sql_quote_literal(message_start);
    return sql_template(SQL_CHECKED_CAST, "is_changed", is_changed, "message_start", message_literal, "text",
                        from->text, "type", to->type, "cast", cast);
}

bool cast_may_merge_values(const Column *from, const Column *to)
{
    if (to->has_loose_collation)
        return true;
    if (strcmp(from->base_type, to->base_type) == 0)
        return false;
    if (has_base_type(to, "citext"))
        return true;

    /* A string keeps its spelling only as a string, or as an enum's label. Other values keep their meaning. */
    return from->is_string && !to->is_string && !to->is_enum;
}

bool cast_widens_real(const char *from, const char *to)
{
    if (strcmp(from, "real[]") == 0)
        return strcmp(to, "double precision[]") == 0;
    return strcmp(from, "real") == 0 && strcmp(to, "double precision") == 0;
}
