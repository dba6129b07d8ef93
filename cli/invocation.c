#include "cli/invocation.h"

#include "common/base/log.h"
#include "common/base/process.h"
#include "common/base/redact.h"
#include "common/config/config.h"
#include "common/config/description.h"
#include "worker/connectors/external/catalog.h"
#include "worker/connectors/registry.h"
#include "worker/host/allowed_paths.h"

enum {
    OUTAGE_PATIENCE_MS = 2 * 60 * 1000, /* how long a call is repeated while no coordinator can serve it */
    OUTAGE_POLL_MS = 200,
};

const char *invocation_arg(const Invocation *invocation, size_t index)
{
    return json_string_value(json_array_get(invocation->args, index));
}

void invocation_copy_option(const Invocation *invocation, const char *name, json_t *params)
{
    json_t *value = json_get(invocation->options, name);
    if (value)
        json_object_set(params, name, value);
}

bool invocation_wants_json(const Invocation *invocation)
{
    return json_flag(invocation->options, "json");
}

void invocation_print(const Invocation *invocation, const PrintColumn *columns, const json_t *rows)
{
    if (invocation_wants_json(invocation))
        print_json(rows);
    else
        print_table(columns, rows);
}

/* Returns "SUBJECT: FILE:LINE: SETTING MESSAGE", without the parts that do not apply, and with secrets redacted.
 * `document` and `subject` may be NULL. */
static char *describe_error(const Document *document, const char *subject, const GError *error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    if (subject)
        g_string_append_printf(text, "%s: ", subject);

    const char *setting = error_setting(error);
    if (setting && document) {
        int line = document_line(document, setting);
        if (line)
            g_string_append_printf(text, "%s:%d: ", document->path, line);
    }
    if (setting)
        g_string_append_printf(text, "%s ", setting);

    g_string_append(text, error->message);
    return redact(text->str);
}

static int exit_status_for(const GError *error)
{
    if (error_is(error, ERROR_CONFIG))
        return EXIT_USAGE;
    if (error_is(error, ERROR_LEASE_HELD))
        return EXIT_LEASE_HELD;
    return EXIT_FAILED;
}

void invocation_report(Invocation *invocation, const char *subject, const GError *error)
{
    g_autofree char *text = describe_error(invocation->document, subject, error);

    /* Where both streams go to one place, the error must come after the output that was printed before it. */
    fflush(stdout);
    if (log_is_json()) {
        log_error("%s", text);
    } else {
        /* A message may quote a source. That text must not break the line or send commands to the terminal. */
        g_strdelimit(text, "\r\n\033", ' ');
        fprintf(stderr, "tidemark: %s\n", text);
    }

    /* Among several errors the lowest status wins: a plain failure says the most, and a held lease the least. */
    int status = exit_status_for(error);
    if (invocation->status == EXIT_SUCCESS || status < invocation->status)
        invocation->status = status;
}

/* Whether the path of a setting begins inside a collection. One that does not is an option, an RPC parameter, or a path
 * from the top of the file. */
static bool is_relative_to_collection(const char *setting)
{
    static const char *const OTHER_PREFIXES[] = {"--", "params.", "shapes.", "collections.", "connections."};

    for (size_t i = 0; i < G_N_ELEMENTS(OTHER_PREFIXES); i++)
        if (g_str_has_prefix(setting, OTHER_PREFIXES[i]))
            return false;
    return true;
}

bool fail_in_collection(GError **error, const char *collection)
{
    const char *setting = error_setting(*error);
    if (setting && is_relative_to_collection(setting)) {
        error_nest_setting(error, collection);
        error_nest_setting(error, "collections");
    }
    return false;
}

bool invocation_check_not_interrupted(const Invocation *invocation, GError **error)
{
    if (process_stop_signalled(invocation->stop_fd, 0))
        return fail(error, ERROR_TRANSIENT, "interrupted");
    return true;
}

void invocation_allow_local_paths(const Invocation *invocation)
{
    g_setenv(ALLOWED_BASE_VARIABLE, home_base(invocation->home), true);
}

json_t *invocation_ask_for_connectors(const Invocation *invocation, GError **error)
{
    g_autoptr(Cluster) cluster = cluster_find(invocation->home, error);
    if (!cluster)
        return NULL;

    json_auto_t *params = json_object();
    return client_call(cluster->client, "connector.list", params, error);
}

/* Adds the description of the connector `type`, as the workers that are up give it, to the array `descriptions`. If no
 * worker knows the connector, it adds nothing and succeeds, and config_parse() later reports the line that names it. */
static bool describe_from_workers(const Invocation *invocation, const char *type, json_t *descriptions, GError **error)
{
    g_autoptr(GError) problem = NULL;
    json_auto_t *listed = invocation_ask_for_connectors(invocation, &problem);
    if (problem) {
        g_propagate_error(error, g_steal_pointer(&problem));
        return false;
    }
    if (!listed)
        return true;

    json_each (description, json_get(listed, "descriptions")) {
        if (json_text_is(description, "name", type)) {
            json_array_append(descriptions, description);
            return true;
        }
    }

    const char *reason = json_text(json_get(listed, "faults"), type);
    if (reason)
        return fail(error, ERROR_CONFIG, "the workers cannot use the connector %s: %s", type, reason);
    return true;
}

/* Adds the description of a connector that is not built in to the array `descriptions`. The connector folder beside the
 * file is tried first, and then the workers. */
static bool describe_installed_connector(const Invocation *invocation, const char *type, json_t *descriptions,
                                         GError **error)
{
    if (!catalog_has(type))
        return describe_from_workers(invocation, type, descriptions, error);

    const Connector *connector = catalog_find(type, error);
    if (!connector)
        return false;

    json_array_append(descriptions, connector->spec.description);
    return true;
}

json_t *invocation_load_file(Invocation *invocation, const char *connection, GError **error)
{
    Document *document = document_load(json_text(invocation->options, "file"), connection, error);
    if (!document)
        return NULL;
    invocation->document = document;

    /* The settings of an installed connector can be checked only after the connector has described them. */
    invocation_allow_local_paths(invocation);
    json_each_member (name, settings, json_get(document->root, "connections")) {
        const char *type = json_text(settings, "type");
        if (!type || connector_find(type))
            continue;
        if (!describe_installed_connector(invocation, type, document->connectors, error))
            return NULL;
    }

    g_autoptr(GPtrArray) specs = description_gather(connector_specs(), document->connectors);
    ConfigContext context = {.specs = specs, .secrets = document->secrets};
    return config_parse(document->root, &context, error);
}

bool invocation_open_cluster(Invocation *invocation, ClusterNeeds needs, GError **error)
{
    if (!invocation->cluster) {
        invocation->cluster = cluster_open(invocation->home, needs, error);
        if (!invocation->cluster)
            return false;
    }

    /* A plain call leaves a Ctrl-C unread. A command that waits for runs must see it, in order to cancel them. */
    bool is_for_work = needs.workers > 0 || needs.prefers_own;
    if (is_for_work)
        return invocation_check_not_interrupted(invocation, error);
    return true;
}

/* Decides whether a call that failed with `problem` is to be made again, and pauses first if it is. */
static bool wait_to_call_again(const Invocation *invocation, const GError *problem, int64_t deadline_ms)
{
    if (!error_is(problem, ERROR_BUSY))
        return false;
    if (clock_now_ms() > deadline_ms)
        return false;

    /* Nobody restarts a coordinator that this command started. */
    if (cluster_has_died(invocation->cluster))
        return false;

    bool is_interrupted = process_stop_signalled(invocation->stop_fd, OUTAGE_POLL_MS);
    return !is_interrupted;
}

json_t *invocation_call(Invocation *invocation, const char *method, json_t *params, GError **error)
{
    json_auto_t *owned_params = params;
    if (!invocation_open_cluster(invocation, (ClusterNeeds){.workers = 0}, error))
        return NULL;

    int64_t deadline_ms = clock_now_ms() + OUTAGE_PATIENCE_MS;
    while (true) {
        g_autoptr(GError) problem = NULL;
        json_t *result = client_call(invocation->cluster->client, method, owned_params, &problem);
        if (result)
            return result;

        if (!wait_to_call_again(invocation, problem, deadline_ms)) {
            g_propagate_error(error, g_steal_pointer(&problem));
            return NULL;
        }
    }
}

json_t *invocation_open_collection(Invocation *invocation, const char *name, GError **error)
{
    bool is_in_file = false;
    if (g_file_test(json_text(invocation->options, "file"), G_FILE_TEST_EXISTS)) {
        json_auto_t *config = invocation_load_file(invocation, NULL, error);
        if (!config)
            return NULL;
        is_in_file = json_get(json_get(config, "collections"), name) != NULL;
    }

    /* A new database would hold no stored collection, so only a collection of the file is worth creating one for. */
    ClusterNeeds needs = {.may_create_database = is_in_file, .workers = 1};
    if (!invocation_open_cluster(invocation, needs, error))
        return NULL;

    json_t *params = json_pack("{ss}", "collection", name);
    if (is_in_file)
        document_attach(invocation->document, params);
    return params;
}
