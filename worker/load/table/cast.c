#include "worker/load/table/cast.h"

#include "common/config/setting.h"
#include "common/db/sql.h"
#include "worker/interface/json_kind.h"
#include "worker/load/staging/fields.h"

static bool is_one_of(const Column *column, const char *const *types)
{
    return g_strv_contains(types, column->base_type);
}

static bool is_integer(const Column *column)
{
    return is_one_of(column, SETTING_CHOICES("smallint", "integer", "bigint"));
}

static bool takes_any_json(const Column *from, const Column *to)
{
    bool is_cell = from->kinds & KIND_SPELLED && !(from->kinds & KIND_NESTED); /* whose text is then the JSON */
    return from->is_json && !(is_cell && (from->is_declared || !to->is_ours)) &&
           is_one_of(to, SETTING_CHOICES("json", "jsonb"));
}

char *cast_expression(const Column *from, const Column *to)
{
    if (from->value && strcmp(from->type, to->type) == 0)
        return g_strdup(from->value);
    if (takes_any_json(from, to))
        return g_strdup_printf("nullif(%s, 'null')::%s", from->json, to->type);
    /* '12.0' is no integer, but 12.0 is. */
    bool by_numeric = is_integer(to) && (!is_integer(from) || from->is_declared);
    return g_strdup_printf("%s%s::%s", from->text, by_numeric ? "::numeric" : "", to->type);
}

#define FINER_THAN(digits) "{{text}} ~ '\\.\\d{" #digits "}\\d*[1-9]'"
#define NUMBER_LOSES "{{cast}}::text::numeric <> {{text}}::numeric"
#define MODIFIER_LOSES "{{cast}}::text <> {{text}}::{{to_base}}::text"

/* A condition that is true where {{cast}} no longer means what {{text}} did. */
static const char *loss_condition(const Column *from, const Column *to)
{
    /* The column is to become a string once its obstacle is gone, and must then have the source's own spelling. */
    if (to->obstacle && from->is_string && !from->is_inferred)
        return "{{cast}}::text <> {{text}}";
    if (is_integer(to) || is_one_of(to, SETTING_CHOICES("numeric", "real", "double precision")))
        return from->is_string || from->is_inferred ? NUMBER_LOSES " OR {{text}} ~ '^\\s*[-+]?0\\d'" : NUMBER_LOSES;
    if (is_one_of(to, SETTING_CHOICES("date", "timestamp without time zone", "timestamp with time zone")))
        return "{{cast}}::timestamptz <> {{text}}::timestamptz OR {{text}} ~* "
               "'^\\s*(\\d\\d?[-/.]\\d|now|to|yesterday|epoch)' OR " FINER_THAN(6);
    if (is_one_of(to, SETTING_CHOICES("time without time zone", "time with time zone")))
        return "{{cast}}::timetz <> {{text}}::timetz OR {{text}} ~ '\\d{4}-\\d\\d-' OR " FINER_THAN(6);
    if (is_one_of(to, SETTING_CHOICES("interval")))
        return MODIFIER_LOSES " OR " FINER_THAN(6);
    if (is_one_of(to, SETTING_CHOICES("money")))
        return FINER_THAN(2);
    if (is_one_of(to, SETTING_CHOICES("bpchar")))
        return "{{cast}}::text <> rtrim({{text}})";
    if (to->is_string)
        return "{{cast}}::text <> {{text}}";
    /* Text has many spellings for one value, so there it is only the type's modifier that can lose. */
    if (from->is_string || from->is_json || from->is_declared)
        return MODIFIER_LOSES;
    return "{{cast}}::text::{{from}}::text <> {{text}}";
}

static bool is_always_exact(const Column *from, const Column *to)
{
    if (strcmp(to->type, "text") == 0 || takes_any_json(from, to))
        return true;
    if (from->is_inferred)
        return !from->kinds || strcmp(field_type_join(from->type, to->type, from->kinds & KIND_SPELLED), to->type) == 0;
    return from->value && strcmp(from->type, to->type) == 0;
}

char *cast_checked(const Column *from, const Column *to)
{
    g_autofree char *cast = cast_expression(from, to);
    if (is_always_exact(from, to))
        return g_steal_pointer(&cast);
    g_autofree char *lost = sql_template(loss_condition(from, to), "text", from->text, "cast", cast, "from", from->type,
                                         "to_base", to->base_type);
    g_autofree char *opening = g_strdup_printf("column \"%s\" is %s, which cannot hold \"", to->name, to->type);
    g_autofree char *literal = sql_quote_literal(opening);
    return g_strdup_printf(
        "CASE WHEN %s THEN tidemark_load.refuse(%s || left(%s, 1000) || '\" exactly')::%s ELSE %s END", lost, literal,
        from->text, to->type, cast);
}
