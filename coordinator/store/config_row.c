#include "coordinator/store/config_row.h"

#include "common/config/schedule.h"
#include "common/db/sql.h"

json_t *entry_for_connection(const Store *store, const char *name, const json_t *entry)
{
    const json_t *settings = json_get(entry, "settings");
    g_autofree char *label = g_strdup_printf("connection \"%s\"", name);
    json_t *row = store_seal(store, label, entry);
    json_object_update_new(row, json_pack("{ss sO sO}", "name", name, "type", json_get(settings, "type"), "concurrency",
                                          json_get(settings, "concurrency")));
    return row;
}

static void add_schedule(json_t *row, const json_t *settings, const char *name)
{
    json_t *schedule = json_get(settings, name);
    int64_t tick_s;
    if (json_get(schedule, "cron") && schedule_next(schedule, time(NULL), &tick_s, NULL)) {
        json_object_set(json_get(row, "schedules"), name, schedule);
        json_object_set_new(json_get(row, "first_ticks"), name, json_integer(tick_s));
    }
}

json_t *entry_for_collection(const Store *store, const char *name, const json_t *entry)
{
    const json_t *settings = json_get(entry, "settings");
    bool is_family = json_get(settings, "tables") != NULL;
    g_autofree char *label = g_strdup_printf("collection \"%s\"", json_text(entry, "first_name"));
    json_t *row = store_seal(store, label, entry);
    json_object_update_new(row, json_pack("{ss sO sO sb sb sO* s[] s{} s{}}", "name", name, "first_name",
                                          json_get(entry, "first_name"), "identity", json_get(entry, "identity"),
                                          "has_webhook", json_get(settings, "webhook") != NULL, "is_family", is_family,
                                          "followers", is_family ? NULL : json_get(settings, "then"), "target_tables",
                                          "schedules", "first_ticks"));
    json_each (route, is_family ? NULL : json_get(settings, "into"))
        json_array_append_new(json_get(row, "target_tables"),
                              json_sprintf("%s.%s", json_text(route, "schema"), json_text(route, "table")));
    for (const char *const *copied =
             SETTING_CHOICES("source", "target", "sink", "priority", "keep_runs", "renamed_from", "backfill_of");
         *copied; copied++)
        json_object_set(row, *copied, json_get(settings, *copied));
    json_object_set_new(row, "subscribes", json_boolean(json_get(settings, "arrival_url")));
    if (json_get(settings, "stale_after"))
        json_object_set_new(row, "stale_after",
                            json_sprintf("%" G_GINT64_FORMAT " ms", json_int(settings, "stale_after")));
    add_schedule(row, settings, "schedule");
    add_schedule(row, settings, "full_schedule");
    return row;
}

/* FAMILY.TABLE, or where that could be no collection's name, what it can keep of that and a hash. */
static char *name_member(const char *family, const char *table)
{
    g_autofree char *whole = g_strconcat(family, ".", table, NULL);
    g_autoptr(GRegex) unfit = g_regex_new("[^\\w .-]", 0, 0, NULL);
    g_autofree char *name = g_regex_replace_literal(unfit, whole, -1, 0, "_", 0, NULL);
    if (strcmp(name, whole) == 0 && strlen(name) <= SQL_MAX_NAME_BYTES)
        return g_steal_pointer(&name);
    return sql_name_with_hash(name, whole);
}

json_t *entry_for_member(const Store *store, const json_t *brief, const json_t *member)
{
    const json_t *family = json_get(brief, "collection");
    json_t *settings = json_deep_copy(json_get(family, "settings"));
    for (const char *const *own = SETTING_CHOICES("tables", "schedule", "full_schedule", "renamed_from", "arrival_url");
         *own; own++)
        json_object_del(settings, *own);
    json_object_update(settings, json_get(member, "settings"));
    json_object_set(json_get(json_get(settings, "live"), "outlet"), "table", json_get(settings, "table"));
    json_object_set(json_array_get(json_get(settings, "into"), 0), "table", json_get(member, "name"));

    g_autofree char *name = name_member(json_text(family, "name"), json_text(member, "name"));
    g_autofree char *first_name = name_member(json_text(family, "first_name"), json_text(member, "name"));
    json_auto_t *entry =
        json_pack("{so sO so ss sO}", "settings", settings, "secrets", json_get(brief, "secrets"), "identity",
                  json_sprintf("%s %s", json_text(brief, "identity"), json_text(settings, "table")), "first_name",
                  first_name, "state_key", json_get(family, "state_key"));
    return entry_for_collection(store, name, entry);
}
