#include "worker/load/alter/wider_type.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

enum { MAX_RUNGS = 4 };

/* In each ladder, a type holds all values of those before it. */
static const char *const LADDERS[][MAX_RUNGS] = {
    {"smallint", "integer", "bigint", "numeric"},
    {"character varying", "text"},
};

/* Whether `type` is `name`, with or without a modifier such as (10,2). An array of it is not. */
static bool is_named(const char *type, const char *name)
{
    if (!g_str_has_prefix(type, name))
        return false;

    const char *modifier = type + strlen(name);
    return *modifier == '\0' || (*modifier == '(' && g_str_has_suffix(modifier, ")"));
}

/* Returns the index of `type` in the ladder, or -1. */
static int find_rung(const char *const *ladder, const char *type)
{
    for (int rung = 0; rung < MAX_RUNGS && ladder[rung]; rung++)
        if (is_named(type, ladder[rung]))
            return rung;
    return -1;
}

const char *wider_type(const char *a, const char *b)
{
    for (size_t i = 0; i < G_N_ELEMENTS(LADDERS); i++) {
        int rung_of_a = find_rung(LADDERS[i], a);
        int rung_of_b = find_rung(LADDERS[i], b);
        if (rung_of_a >= 0 && rung_of_b >= 0)
            return LADDERS[i][MAX(rung_of_a, rung_of_b)];
    }
    return NULL;
}
