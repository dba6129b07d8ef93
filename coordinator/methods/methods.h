/* The RPC methods: everything that the CLI, or anyone else with the token, can ask of a coordinator. */
#pragma once

#include "coordinator/dispatch/one_off.h"
#include "coordinator/dispatch/streams.h"
#include "coordinator/http/rpc.h"
#include "coordinator/run/active_runs.h"

/* What each method is called with. */
struct Services {
    Store *store;
    Fleet *fleet;
    ActiveRuns *roster;
    OneOffTasks *errands;
    Streams *streams;
    const GPtrArray *connector_specs;
    int64_t next_look_ms, next_subscription_ms; /* see arrivals.h and subscriptions.h */
};

/* One table from each file of this folder, and then NULL. */
extern const RpcMethod *const METHODS[];
extern const RpcMethod CONFIG_METHODS[], RUN_METHODS[], DETAIL_METHODS[], SCHEDULE_METHODS[], CHECKPOINT_METHODS[],
    LIVE_METHODS[];

/* clang-format off */
#define PARAMS(...) ((const Setting[]){__VA_ARGS__ __VA_OPT__(,) {}})
#define PARAM_COLLECTION {"collection", SETTING_TEXT, .required = true, .help = "The collection's name."}
#define PARAM_LIMIT {"limit", SETTING_INTEGER, .default_value = "20", .min = 1, .max = 10000, \
                     .help = "How many, newest first."}
#define PARAM_SECRETS {"secrets", SETTING_NAMES, \
                       .help = "Further values in `config` to keep out of logs and errors."}, \
                      {"connectors", SETTING_ANY, .help = "Descriptions of connectors that no worker has yet told of."}
#define PARAM_CONFIG {"config", SETTING_OBJECT, \
                      .help = "A whole `tidemark.yaml`, to use in place of what is stored."}, \
                     PARAM_SECRETS
/* clang-format on */

/* Runs a query for the thing that the parameter `kind` names, and fails if there is no such thing. */
json_t *method_get_one(Services *services, const char *sql, const DbArg *args, const json_t *params, const char *kind,
                       GError **error);

/* {key: value}. Takes over `value`, and passes on a NULL. */
json_t *method_wrap(const char *key, json_t *value);

/* As config_parse(), for the parameters' `config`. */
json_t *method_parse_config(const Services *services, const json_t *params, const json_t *first_names, GError **error);

/* An order of that kind about the collection that the parameters name: in their `config`, or else as it is stored. */
json_t *method_order_for(Services *services, const json_t *params, const char *kind, GError **error);
/* Has a worker carry out `order`, with the parameters' `limit`, and answers the call with its result. Takes it over,
 * and does nothing for NULL. Always returns NULL. */
json_t *method_run_errand(Services *services, json_t *order, const json_t *params, RpcCall *call);
