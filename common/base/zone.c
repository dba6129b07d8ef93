#include "common/base/zone.h"

GTimeZone *zone_find(const char *name, const char *setting, GError **error)
{
    /* GLib would also take a path, or "UTC+2", which POSIX reads as two hours behind. */
    bool is_name = g_regex_match_simple("^[A-Za-z_]+(/[A-Za-z0-9_+-]+)*\\z", name, 0, 0);
    GTimeZone *zone = is_name ? g_time_zone_new_identifier(name) : NULL;
    if (!zone)
        error_set_setting(error, setting, "is not in the time zone database. Write it as Europe/Berlin, or UTC");
    return zone;
}

int zone_offset_s(GTimeZone *zone, int64_t time_s)
{
    return g_time_zone_get_offset(zone, g_time_zone_find_interval(zone, G_TIME_TYPE_UNIVERSAL, time_s));
}
