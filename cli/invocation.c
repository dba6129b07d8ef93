#include "cli/invocation.h"

#include "common/base/log.h"
#include "common/base/process.h"
#include "common/base/redact.h"
#include "common/config/config.h"
#include "common/config/description.h"
#include "worker/connectors/external/catalog.h"
#include "worker/connectors/registry.h"
#include "worker/host/allowed_paths.h"

enum { OUTAGE_PATIENCE_MS = 2 * 60 * 1000, OUTAGE_POLL_MS = 200 };

void invocation_report(Invocation *invocation, const char *subject, const GError *error)
{
    const char *setting = error_setting(error);
    int line = setting && invocation->document ? document_line(invocation->document, setting) : 0;
    g_autoptr(GString) text = g_string_new(NULL);
    if (subject)
        g_string_append_printf(text, "%s: ", subject);
    if (line)
        g_string_append_printf(text, "%s:%d: ", invocation->document->path, line);
    if (setting)
        g_string_append_printf(text, "%s ", setting);
    g_autofree char *redacted = redact(g_string_append(text, error->message)->str);
    fflush(stdout);
    if (log_is_json())
        log_error("%s", redacted);
    else
        fprintf(stderr, "tidemark: %s\n", g_strdelimit(redacted, "\r\n\033", ' '));

    /* Among several errors, a plain failure says the most, and a held lease the least. */
    int status = error_is(error, ERROR_CONFIG)       ? EXIT_USAGE
                 : error_is(error, ERROR_LEASE_HELD) ? EXIT_LEASE_HELD
                                                     : EXIT_FAILED;
    invocation->status = MIN(invocation->status ?: status, status);
}

bool fail_in_collection(GError **error, const char *collection)
{
    const char *setting = error_setting(*error) ?: "";
    if (!g_regex_match_simple("^(--|(shapes|collections|connections|params)\\.)", setting, 0, 0)) {
        error_nest_setting(error, collection);
        error_nest_setting(error, "collections");
    }
    return false;
}

bool invocation_may_go_on(const Invocation *invocation, GError **error)
{
    return !process_stop_signalled(invocation->stop_fd, 0) || fail(error, ERROR_TRANSIENT, "interrupted");
}

void invocation_print(const Invocation *invocation, const PrintColumn *columns, const json_t *rows)
{
    if (json_flag(invocation->options, "json"))
        print_json(rows);
    else
        print_table(columns, rows);
}

void invocation_enter_premises(const Invocation *invocation)
{
    g_setenv(PREMISES_BASE, home_base(invocation->home), true);
}

json_t *invocation_ask_for_connectors(const Invocation *invocation, GError **error)
{
    g_autoptr(Cluster) cluster = cluster_find(invocation->home, error);
    json_auto_t *params = json_object();
    return cluster ? client_call(cluster->client, "connector.list", params, error) : NULL;
}

/* From the folder beside the file, or else from the workers that are up. */
static bool find_connector(const Invocation *invocation, const char *type, json_t *descriptions, GError **error)
{
    const Connector *connector = catalog_has(type) ? catalog_find(type, error) : NULL;
    json_auto_t *catalog = connector || *error ? NULL : invocation_ask_for_connectors(invocation, error);
    json_array_append(descriptions, connector ? connector->spec.description : NULL);
    json_each (description, json_get(catalog, "descriptions"))
        if (json_text_is(description, "name", type))
            return json_array_append(descriptions, description) == 0;
    const char *fault = json_text(json_get(catalog, "faults"), type);
    return !*error && (!fault || fail(error, ERROR_CONFIG, "the workers cannot use the connector %s: %s", type, fault));
}

json_t *invocation_load_file(Invocation *invocation, const char *connection, GError **error)
{
    const Document *document = invocation->document =
        document_load(json_text(invocation->options, "file"), connection, error);
    if (!document)
        return NULL;
    invocation_enter_premises(invocation);
    json_each_member (name, given, json_get(document->root, "connections")) {
        const char *type = json_text(given, "type");
        if (type && !connector_find(type) && !find_connector(invocation, type, document->connectors, error))
            return NULL;
    }
    g_autoptr(GPtrArray) specs = description_gather(connector_specs(), document->connectors);
    return config_parse(document->root, &(ConfigContext){specs, document->secrets}, error);
}

bool invocation_open_cluster(Invocation *invocation, ClusterNeeds needs, GError **error)
{
    invocation->cluster = invocation->cluster ?: cluster_open(invocation->home, needs, error);
    return invocation->cluster && (!(needs.workers || needs.prefers_own) || invocation_may_go_on(invocation, error));
}

/* Every method that the commands call is safe to repeat. */
json_t *invocation_call(Invocation *invocation, const char *method, json_t *params, GError **error)
{
    json_auto_t *owned = params;
    if (!invocation_open_cluster(invocation, (ClusterNeeds){0}, error))
        return NULL;
    for (int64_t deadline_ms = clock_now_ms() + OUTAGE_PATIENCE_MS;;) {
        g_autoptr(GError) problem = NULL;
        json_t *result = client_call(invocation->cluster->client, method, owned, &problem);
        if (result)
            return result;
        if (!error_is(problem, ERROR_BUSY) || clock_now_ms() > deadline_ms || cluster_has_died(invocation->cluster) ||
            process_stop_signalled(invocation->stop_fd, OUTAGE_POLL_MS)) {
            g_propagate_error(error, g_steal_pointer(&problem));
            return NULL;
        }
    }
}

json_t *invocation_address(Invocation *invocation, const char *name, GError **error)
{
    bool has_file = g_file_test(json_text(invocation->options, "file"), G_FILE_TEST_EXISTS);
    json_auto_t *config = has_file ? invocation_load_file(invocation, NULL, error) : NULL;
    const Document *document = json_get(json_get(config, "collections"), name) ? invocation->document : NULL;
    if (*error || !invocation_open_cluster(
                      invocation, (ClusterNeeds){.may_create_database = document != NULL, .workers = 1}, error))
        return NULL;
    return document_attach(document, json_pack("{ss}", "collection", name));
}

static json_t *select_stored(Invocation *invocation, const json_t *patterns, bool to_run, GError **error)
{
    json_auto_t *listed = invocation_call(invocation, "collection.list", json_object(), error);
    json_auto_t *names = json_array();
    json_each (collection, json_get(listed, "collections"))
        if (!to_run || !json_get(collection, "backfill_of") ||
            json_has_text(patterns, json_text(collection, "collection")))
            json_array_append(names, json_get(collection, "collection"));
    return listed ? config_select(names, patterns, error) : NULL;
}

json_t *invocation_select(Invocation *invocation, const json_t *patterns, GError **error)
{
    return select_stored(invocation, patterns, false, error);
}

json_t *invocation_select_to_run(Invocation *invocation, const json_t *patterns, GError **error)
{
    return select_stored(invocation, patterns, true, error);
}
