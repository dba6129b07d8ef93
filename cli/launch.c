#include "cli/launch.h"

json_t *launch_run(Invocation *invocation, const char *collection, GError **error)
{
    const json_t *options = invocation->options;

    /* The request always has an id. If its answer is lost and the call is made again, the coordinator then gives the
     * same run, and starts no second one. */
    g_autofree char *random_id = g_uuid_string_random();
    const char *request_id = json_text(options, "id") ?: random_id;

    json_t *params = json_pack("{ss ss}", "collection", collection, "id", request_id);
    invocation_copy_option(invocation, "from", params);
    invocation_copy_option(invocation, "to", params);
    invocation_copy_option(invocation, "column", params);
    json_object_set_new(params, "full", json_boolean(json_flag(options, "full")));
    json_object_set_new(params, "allow_shrink", json_boolean(json_flag(options, "allow-shrink")));

    return invocation_call(invocation, "run.start", params, error);
}

json_t *launch_runs(Invocation *invocation, const json_t *collections)
{
    json_t *run_ids = json_array();
    json_each (name, collections) {
        g_autoptr(GError) problem = NULL;
        json_auto_t *started = launch_run(invocation, json_string_value(name), &problem);
        if (started) {
            json_array_append(run_ids, json_get(started, "run"));
            continue;
        }

        invocation_report(invocation, NULL, problem);

        /* The call has already waited in vain for a coordinator. Each further call would wait as long. */
        if (error_is(problem, ERROR_BUSY))
            break;
    }
    return run_ids;
}
