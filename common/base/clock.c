#include "common/base/clock.h"

enum {
    FIRST_BACKOFF_MS = 500,
    MAX_BACKOFF_MS = 60 * 1000,
    MAX_DOUBLINGS = 10, /* enough to pass MAX_BACKOFF_MS, and too few to overflow */
};

static const int64_t MAX_DURATION_MS = DAY_MS * 365 * 1000;

typedef struct {
    const char *suffix;
    int64_t ms;
} Unit;

/* The largest unit comes first, because duration_format() takes the first that fits. */
static const Unit UNITS[] = {
    {.suffix = "d", .ms = DAY_MS},    {.suffix = "h", .ms = HOUR_MS}, {.suffix = "m", .ms = MINUTE_MS},
    {.suffix = "s", .ms = SECOND_MS}, {.suffix = "ms", .ms = 1},
};

int64_t clock_now_ms(void)
{
    return g_get_monotonic_time() / G_TIME_SPAN_MILLISECOND;
}

int clock_backoff_ms(int64_t failures)
{
    int64_t doublings = CLAMP(failures - 1, 0, MAX_DOUBLINGS);
    int longest_ms = MIN(FIRST_BACKOFF_MS << doublings, MAX_BACKOFF_MS);
    return g_random_int_range(longest_ms / 2, longest_ms + 1);
}

/* Returns the unit whose suffix is exactly the first `length` bytes of `text`, or NULL. */
static const Unit *find_unit(const char *text, size_t length)
{
    for (size_t i = 0; i < G_N_ELEMENTS(UNITS); i++) {
        const Unit *unit = &UNITS[i];
        if (strlen(unit->suffix) == length && strncmp(text, unit->suffix, length) == 0)
            return unit;
    }
    return NULL;
}

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " ");
}

/* Reads one count and its unit, such as "30m", from the start of `text`, and adds it to `*total_ms`. Returns the text
 * that follows, or NULL if the term is malformed or would take the total past MAX_DURATION_MS. */
static const char *add_term(const char *text, int64_t *total_ms)
{
    if (!g_ascii_isdigit(*text))
        return NULL;

    char *after_count;
    int64_t count = g_ascii_strtoll(text, &after_count, 10);

    const char *suffix = skip_spaces(after_count);
    size_t suffix_length = strcspn(suffix, "0123456789 ");
    const Unit *unit = find_unit(suffix, suffix_length);
    if (!unit)
        return NULL;

    /* The limit is divided, because multiplying the count could overflow. */
    if (count > (MAX_DURATION_MS - *total_ms) / unit->ms)
        return NULL;

    *total_ms += count * unit->ms;
    return skip_spaces(suffix + suffix_length);
}

bool duration_parse(const char *text, int64_t *duration_ms)
{
    *duration_ms = 0;
    if (strcmp(text, "0") == 0)
        return true;

    const char *rest = text;
    do {
        rest = add_term(rest, duration_ms);
        if (!rest)
            return false;
    } while (*rest);
    return true;
}

char *duration_format(int64_t duration_ms)
{
    /* The search ends at the last unit at the latest, which divides every duration. */
    const Unit *unit = UNITS;
    while (duration_ms % unit->ms != 0)
        unit++;

    return g_strdup_printf("%" G_GINT64_FORMAT "%s", duration_ms / unit->ms, unit->suffix);
}
