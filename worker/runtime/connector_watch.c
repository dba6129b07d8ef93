#include "worker/runtime/connector_watch.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "worker/connectors/external/catalog.h"
#include "worker/connectors/registry.h"

enum {
    /* How often to look whether the connector folder has changed. */
    LOOK_INTERVAL_MS = 1000,
    /* How soon to try again after a connector has failed to describe itself. */
    RETRY_INTERVAL_MS = 60 * 1000,
};

struct ConnectorWatch {
    json_t *heartbeat;
    json_t *stamps; /* from catalog_list_stamps(): the state of the folder when describing last began */
    bool is_describing;
    int64_t next_look_ms;
    int64_t retry_ms; /* when to describe again even if the folder has not changed; INT64_MAX for never */
};

/* Returns a new array of the names of the built-in connectors, and then of those that `catalog` describes. */
static json_t *list_connector_names(const json_t *catalog)
{
    json_t *names = json_array();

    const GPtrArray *built_in = connector_specs();
    for (unsigned i = 0; i < built_in->len; i++) {
        const ConnectorSpec *spec = built_in->pdata[i];
        json_array_append_new(names, json_string(spec->name));
    }

    json_each (description, json_get(catalog, "descriptions"))
        json_array_append(names, json_get(description, "name"));
    return names;
}

/* Returns a new array of the names of the files that the connector folder had when describing last began. */
static json_t *list_program_names(const ConnectorWatch *watch)
{
    json_t *names = json_array();
    json_each_member (file, stamp, watch->stamps)
        json_array_append_new(names, json_string(file));
    return names;
}

/* Puts `catalog`, which is {descriptions, faults}, into the heartbeat. Logs its faults, and plans a retry for them. */
static void take_catalog(ConnectorWatch *watch, const json_t *catalog)
{
    json_object_set_new(watch->heartbeat, "connectors", list_connector_names(catalog));
    json_object_set_new(watch->heartbeat, "programs", list_program_names(watch));
    json_object_update(watch->heartbeat, (json_t *)catalog);

    const json_t *faults = json_get(catalog, "faults");
    json_each_member (name, reason, faults)
        log_warn("the connector %s cannot be used: %s", name, json_string_value(reason));

    watch->retry_ms = INT64_MAX;
    if (json_object_size(faults) > 0)
        watch->retry_ms = clock_now_ms() + RETRY_INTERVAL_MS;
}

ConnectorWatch *connector_watch_new(json_t *heartbeat)
{
    /* The folder is stamped first, so that a file which changes while it is being described is described again. */
    ConnectorWatch *watch = g_new(ConnectorWatch, 1);
    *watch = (ConnectorWatch){.heartbeat = heartbeat, .stamps = catalog_list_stamps()};

    json_auto_t *catalog = catalog_describe_all();
    take_catalog(watch, catalog);
    return watch;
}

void connector_watch_free(ConnectorWatch *watch)
{
    json_decref(watch->stamps);
    g_free(watch);
}

bool connector_watch_begin_describing(ConnectorWatch *watch)
{
    if (watch->is_describing || clock_now_ms() < watch->next_look_ms)
        return false;
    watch->next_look_ms = clock_now_ms() + LOOK_INTERVAL_MS;

    json_auto_t *stamps = catalog_list_stamps();
    bool has_folder_changed = !json_equal(stamps, watch->stamps);
    bool is_retry_due = clock_now_ms() >= watch->retry_ms;
    if (!has_folder_changed && !is_retry_due)
        return false;

    json_replace(&watch->stamps, g_steal_pointer(&stamps));
    watch->is_describing = true;
    return true;
}

void connector_watch_end_describing(ConnectorWatch *watch, const json_t *catalog)
{
    watch->is_describing = false;
    if (catalog)
        take_catalog(watch, catalog);
    else
        watch->retry_ms = 0;
}
