#include "common/base/clock.h"

enum { FIRST_BACKOFF_MS = 500, MAX_BACKOFF_MS = 60 * 1000 };

static const int64_t MAX_DURATION_MS = DAY_MS * 365 * 1000;

/* Largest first, and "m" is tried only where "ms" does not follow. */
static const struct {
    const char *suffix;
    int64_t ms;
} UNITS[] = {{"d", DAY_MS}, {"h", HOUR_MS}, {"m", MINUTE_MS}, {"s", SECOND_MS}, {"ms", 1}};

int64_t clock_now_ms(void)
{
    return g_get_monotonic_time() / 1000;
}

int clock_backoff_ms(int64_t failures)
{
    int ceiling = MIN(FIRST_BACKOFF_MS << CLAMP(failures - 1, 0, 10), MAX_BACKOFF_MS);
    return g_random_int_range(ceiling / 2, ceiling + 1);
}

static int64_t unit_ms(const char *text, size_t length)
{
    for (size_t i = 0; i < G_N_ELEMENTS(UNITS); i++)
        if (strlen(UNITS[i].suffix) == length && strncmp(text, UNITS[i].suffix, length) == 0)
            return UNITS[i].ms;
    return 0;
}

bool duration_parse(const char *text, int64_t *duration_ms)
{
    *duration_ms = 0;
    if (strcmp(text, "0") == 0)
        return true;
    do {
        if (!g_ascii_isdigit(*text))
            return false;
        char *suffix;
        int64_t count = g_ascii_strtoll(text, &suffix, 10);
        suffix += strspn(suffix, " ");
        size_t length = strcspn(suffix, "0123456789 ");
        int64_t unit = unit_ms(suffix, length);
        if (!unit || count > (MAX_DURATION_MS - *duration_ms) / unit)
            return false;
        *duration_ms += count * unit;
        text = suffix + length + strspn(suffix + length, " ");
    } while (*text);
    return true;
}

char *duration_format(int64_t duration_ms)
{
    size_t i = 0;
    while (duration_ms % UNITS[i].ms != 0)
        i++;
    return g_strdup_printf("%" G_GINT64_FORMAT "%s", duration_ms / UNITS[i].ms, UNITS[i].suffix);
}
