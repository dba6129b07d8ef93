#include "coordinator/store/config_row.h"

#include "common/config/schedule.h"
#include "common/config/set_overrides.h"

/* The settings of a collection that its row has in the clear, under their own names. */
static const char *const CLEAR_SETTINGS[] = {
    "source", "target", "sink", "priority", "keep_runs", "renamed_from", "backfill_of",
};

/* Gives `to` the member `key` of `from`, if there is one. */
static void copy_member(json_t *to, const json_t *from, const char *key)
{
    json_t *value = json_get(from, key);
    if (value)
        json_object_set(to, key, value);
}

json_t *config_row_for_connection(const Store *store, const char *name, const json_t *entry)
{
    g_autofree char *label = g_strdup_printf("connection \"%s\"", name);
    json_t *row = store_seal(store, label, entry);

    const json_t *settings = json_get(entry, "settings");
    json_object_set_new(row, "name", json_string(name));
    copy_member(row, settings, "type");
    copy_member(row, settings, "concurrency");
    return row;
}

/* Adds the schedule in the setting `name` to the row, with the time of its first tick, unless it has no `cron`. */
static void add_schedule(json_t *row, const json_t *settings, const char *name)
{
    json_t *schedule = json_get(settings, name);
    if (!json_get(schedule, "cron"))
        return;

    int64_t tick_s;
    if (!schedule_next(schedule, time(NULL), &tick_s, NULL))
        return;
    json_object_set(json_get(row, "schedules"), name, schedule);
    json_object_set_new(json_get(row, "first_ticks"), name, json_integer(tick_s));
}

/* Adds to the row when the collection is to run, and when it counts as stale. */
static void add_timing(json_t *row, const json_t *settings)
{
    json_object_set_new(row, "schedules", json_object());
    json_object_set_new(row, "first_ticks", json_object());
    add_schedule(row, settings, "schedule");
    add_schedule(row, settings, "full_schedule");

    if (json_get(settings, "stale_after")) {
        int64_t stale_after_ms = json_int(settings, "stale_after");
        json_object_set_new(row, "stale_after", json_sprintf("%" G_GINT64_FORMAT " ms", stale_after_ms));
    }
}

/* Adds to the row which tables the collection loads, and which collections run before and after it. */
static void add_tables_and_followers(json_t *row, const json_t *settings)
{
    bool is_table_set = json_get(settings, "tables") != NULL;
    json_t *tables = json_array();
    json_object_set_new(row, "is_family", json_boolean(is_table_set));
    json_object_set_new(row, "target_tables", tables);
    if (json_get(settings, "then"))
        json_object_set(row, "followers", json_get(settings, "then"));
    if (json_get(settings, "wait_for"))
        json_object_set(row, "awaited", json_get(settings, "wait_for"));

    /* Which tables a set loads is known only from the collections for them. */
    if (is_table_set)
        return;

    json_each (route, json_get(settings, "into")) {
        json_array_append_new(tables, json_sprintf("%s.%s", json_text(route, "schema"), json_text(route, "table")));
        json_each (child, json_get(route, "children"))
            json_array_append_new(tables, json_sprintf("%s.%s", json_text(child, "schema"), json_text(child, "table")));
    }
}

/* Adds to the row who is told of the collection's runs. The addresses themselves are secrets, and stay sealed. */
static void add_webhooks(const Store *store, json_t *row, const json_t *settings)
{
    const json_t *webhook = json_get(settings, "webhook");
    json_object_set_new(row, "has_webhook", json_boolean(webhook != NULL));
    if (webhook) {
        g_autofree char *id = store_digest(store, webhook);
        json_object_set_new(row, "webhook_id", json_string(id));
    }

    const json_t *on_success = json_get(settings, "on_success");
    if (on_success)
        json_object_set_new(row, "announces",
                            json_string(json_flag(on_success, "only_if_changed") ? "changes" : "all"));
}

json_t *config_row_for_collection(const Store *store, const char *name, const json_t *entry)
{
    /* The label has the first name, so that the entry still opens after the collection has been renamed. */
    g_autofree char *label = g_strdup_printf("collection \"%s\"", json_text(entry, "first_name"));
    json_t *row = store_seal(store, label, entry);
    json_object_set_new(row, "name", json_string(name));
    copy_member(row, entry, "first_name");
    copy_member(row, entry, "identity");
    copy_member(row, entry, "column_identity");

    const json_t *settings = json_get(entry, "settings");
    for (size_t i = 0; i < G_N_ELEMENTS(CLEAR_SETTINGS); i++)
        copy_member(row, settings, CLEAR_SETTINGS[i]);
    json_object_set_new(row, "subscribes", json_boolean(json_get(settings, "arrival_url") != NULL));
    if (set_overrides_may_follow_log(settings))
        copy_member(row, settings, "log_alert_bytes");

    add_tables_and_followers(row, settings);
    add_webhooks(store, row, settings);
    add_timing(row, settings);
    return row;
}

json_t *config_row_for_set_table(const Store *store, const RunContext *run, const SetTable *table)
{
    json_auto_t *entry = set_table_derive_collection(run->collection, table);
    g_autofree char *name = g_strdup(json_text(entry, "name"));
    g_autofree char *identity = set_table_identity(run->collection->settings, run->identity, table);
    json_object_del(entry, "name");
    json_object_set(entry, "secrets", run->secrets);
    json_object_set_new(entry, "identity", json_string(identity));

    json_t *row = config_row_for_collection(store, name, entry);
    json_object_set_new(row, "definition", set_table_to_json(table));
    return row;
}
