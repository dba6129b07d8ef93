#include "cli/output/humanize.h"

#include <string.h>

#include "common/base/clock.h"

enum {
    DIGITS_IN_GROUP = 3,
    TENTH_OF_SECOND_MS = 100,
};

char *humanize_count(int64_t count)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%" G_GINT64_FORMAT, count);

    /* The commas go in from the right, so that none moves the places of those still to come. */
    for (gssize place = (gssize)text->len - DIGITS_IN_GROUP; place > 0; place -= DIGITS_IN_GROUP)
        g_string_insert_c(text, place, ',');
    return g_string_free(text, false);
}

char *humanize_elapsed(int64_t elapsed_ms)
{
    int minutes = (int)(elapsed_ms / MINUTE_MS);
    int seconds = (int)(elapsed_ms % MINUTE_MS / SECOND_MS);
    if (minutes > 0)
        return g_strdup_printf("%d min %02d s", minutes, seconds);

    int tenths = (int)(elapsed_ms % SECOND_MS / TENTH_OF_SECOND_MS);
    return g_strdup_printf("%d.%d s", seconds, tenths);
}

char *humanize_utc_time(const char *iso_time)
{
    int length = (int)strlen("YYYY-MM-DDThh:mm:ss");
    return g_strdup_printf("%.*sZ", length, iso_time);
}

char *humanize_count_of(int64_t count, const char *noun)
{
    g_autofree char *number = humanize_count(count);
    return g_strdup_printf("%s %s%s", number, noun, count == 1 ? "" : "s");
}

char *humanize_bytes(int64_t bytes)
{
    static const char *const UNITS[] = {"kB", "MB", "GB", "TB"};
    const int64_t step = 1024;
    if (bytes < step)
        return humanize_count_of(bytes, "byte");

    size_t unit = 0;
    double size = (double)bytes / (double)step;
    for (; size >= (double)step && unit + 1 < G_N_ELEMENTS(UNITS); unit++)
        size /= (double)step;
    return g_strdup_printf("%.1f %s", size, UNITS[unit]);
}
