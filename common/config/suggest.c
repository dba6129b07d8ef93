#include "common/config/suggest.h"

#include "common/base/json.h"

enum {
    /* An unknown name may come from anyone and have any length, so only its start is compared. */
    MAX_COMPARED_BYTES = 100,
    MAX_LISTED_NAMES = 30,
    /* A name this few edits away is suggested, however short the unknown one is. */
    ALWAYS_NEAR_EDITS = 2,
};

/* The fewest bytes that must be inserted, deleted or replaced to turn `a` into `b`, whatever their case: the
 * Levenshtein distance.
 *
 * Think of a table whose cell (i, j) is the distance between the first i bytes of `a` and the first j bytes of `b`.
 * Each cell follows from its neighbours above, to the left, and diagonally between the two. For "ky" and "key":
 *
 *          ""  k   e   y
 *      ""  0   1   2   3
 *      k   1   0   1   2
 *      y   2   1   1   1     The last cell is the answer: insert one "e".
 *
 * Only one row is kept, and is overwritten from left to right. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t b_length = strlen(b);
    g_autofree size_t *row = g_new(size_t, b_length + 1);
    for (size_t j = 0; j <= b_length; j++)
        row[j] = j;

    for (size_t i = 1; a[i - 1]; i++) {
        size_t diagonal = row[0];
        row[0] = i;

        for (size_t j = 1; j <= b_length; j++) {
            size_t above = row[j];
            size_t by_deleting = above + 1;
            size_t by_inserting = row[j - 1] + 1;
            size_t by_replacing = diagonal;
            if (g_ascii_tolower(a[i - 1]) != g_ascii_tolower(b[j - 1]))
                by_replacing++;

            row[j] = MIN(by_replacing, MIN(by_deleting, by_inserting));
            diagonal = above;
        }
    }
    return row[b_length];
}

/* The text in the array `known` that is nearest to `unknown`, and the first among equals; or NULL if none is near
 * enough to be what was meant. Borrowed from `known`. */
static const char *find_nearest(const char *unknown, const json_t *known)
{
    if (!*unknown)
        return NULL;

    g_autofree char *typed = g_strndup(unknown, MAX_COMPARED_BYTES);
    size_t max_distance = MAX(strlen(typed) / 2, ALWAYS_NEAR_EDITS);

    const char *nearest = NULL;
    size_t nearest_distance = SIZE_MAX;
    json_each (item, known) {
        const char *candidate = json_string_value(item);
        size_t distance = edit_distance(typed, candidate);
        if (distance <= max_distance && distance < nearest_distance) {
            nearest = candidate;
            nearest_distance = distance;
        }
    }
    return nearest;
}

/* "Known here: a, b, c" for the array of texts `known`, newly allocated. */
static char *list_known(const json_t *known)
{
    json_auto_t *listed = json_array();
    json_each (name, known)
        if (name_index < MAX_LISTED_NAMES)
            json_array_append(listed, name);

    g_autofree char *list = json_join(listed, ", ");
    if (!*list)
        return g_strdup("Known here: none");
    if (json_array_size(known) > MAX_LISTED_NAMES)
        return g_strdup_printf("Known here: %s, …", list);
    return g_strdup_printf("Known here: %s", list);
}

char *suggest_known_name(const char *unknown, const json_t *known)
{
    const char *nearest = find_nearest(unknown, known);
    if (nearest)
        return g_strdup_printf("Did you mean \"%s\"?", nearest);
    return list_known(known);
}
