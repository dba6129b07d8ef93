#include "common/base/zone.h"

/* Whether `text` has the shape of a name in the time zone database, such as "UTC" or "Etc/GMT+2". */
static bool has_shape_of_zone_name(const char *text)
{
    return g_regex_match_simple("^[A-Za-z_]+(/[A-Za-z0-9_+-]+)*\\z", text, 0, 0);
}

GTimeZone *zone_new(const char *name, const char *setting, GError **error)
{
    /* GLib would also take the path of a file, or "UTC+2", which POSIX reads as two hours behind UTC. */
    GTimeZone *zone = NULL;
    if (has_shape_of_zone_name(name))
        zone = g_time_zone_new_identifier(name);

    if (!zone)
        error_set_setting(error, setting, "is not in the time zone database. Write it as Europe/Berlin, or UTC");
    return zone;
}

int zone_offset_s(GTimeZone *zone, int64_t time_s)
{
    /* An interval is a stretch of time in which the zone's offset stays the same, such as one summer. */
    int interval = g_time_zone_find_interval(zone, G_TIME_TYPE_UNIVERSAL, time_s);
    return g_time_zone_get_offset(zone, interval);
}
