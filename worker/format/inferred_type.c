#include "worker/format/inferred_type.h"

#include <glib.h>
#include <string.h>

/* The pairs of inferred types of which one holds every value of the other. */
static const struct {
    const char *narrow;
    const char *wide;
} WIDENINGS[] = {
    {.narrow = "bigint", .wide = "numeric"},           {.narrow = "date", .wide = "timestamp without time zone"},
    {.narrow = "real", .wide = "double precision"},    {.narrow = "real", .wide = "numeric"},
    {.narrow = "double precision", .wide = "numeric"}, {.narrow = "time without time zone", .wide = "interval"},
};

static const char *const NUMBER_TYPES[] = {"bigint", "numeric", "real", "double precision", NULL};
enum { NUMBER_KINDS = KIND_INTEGER | KIND_DECIMAL | KIND_REAL | KIND_DOUBLE };

const char *field_type_of(int kinds)
{
    switch (kinds & ~KIND_SPELLED) {
    case KIND_DATE:
        return "date";
    case KIND_TIME:
    case KIND_TIME | KIND_DATE:
        return "timestamp without time zone";
    case KIND_INSTANT:
        return "timestamp with time zone";
    case KIND_BOOLEAN:
        return "boolean";
    case KIND_INTEGER:
        return "bigint";
    case KIND_REAL:
        return "real";
    case KIND_DOUBLE:
    case KIND_DOUBLE | KIND_REAL:
        return "double precision";
    case KIND_BYTES:
        return "bytea";
    case KIND_UUID:
        return "uuid";
    case KIND_CLOCK:
        return "time without time zone";
    case KIND_ZONED_CLOCK:
        return "time with time zone";
    case KIND_INTERVAL:
    case KIND_INTERVAL | KIND_CLOCK:
        return "interval";
    case KIND_DOCUMENT:
        return "jsonb";
    case KIND_NULL:
    case KIND_STRING:
        return "text";
    default:
        break;
    }

    if (!(kinds & ~(NUMBER_KINDS | KIND_SPELLED)))
        return "numeric";

    /* The values are nested, or of mixed kinds. Text loses nothing of plain values that came as text. */
    if ((kinds & KIND_SPELLED) && !(kinds & KIND_NESTED))
        return "text";
    return "jsonb";
}

const char *field_type_join(const char *a, const char *b, bool is_spelled)
{
    if (strcmp(a, b) == 0)
        return a;

    for (size_t i = 0; i < G_N_ELEMENTS(WIDENINGS); i++) {
        const char *const pair[] = {WIDENINGS[i].narrow, WIDENINGS[i].wide, NULL};
        if (g_strv_contains(pair, a) && g_strv_contains(pair, b))
            return WIDENINGS[i].wide;
    }

    if (g_strv_contains(NUMBER_TYPES, a) && g_strv_contains(NUMBER_TYPES, b))
        return "numeric";

    /* Neither type holds the other's values. A column that is jsonb already stays so. */
    if (is_spelled && strcmp(a, "jsonb") != 0)
        return "text";
    return "jsonb";
}
