/* The RPC methods: everything that the command line, or anyone else with the token, can ask of a coordinator.
 *
 * Each file of this folder ends with a table of its methods. A row gives the method's parameters as settings, so rpc.c
 * has checked them and filled in their defaults before the method's function sees them. docs/rpc.md is made from the
 * same rows.
 *
 * Most functions return their result at once. One that needs a worker queues a task and returns NULL with no error, and
 * its call is answered when the task ends. */
#pragma once

#include "coordinator/background/services.h"
#include "coordinator/http/rpc.h"

/* All the tables below, and then NULL. */
extern const RpcMethod *const METHODS[];

extern const RpcMethod CONFIG_METHODS[];
extern const RpcMethod RUN_METHODS[];
extern const RpcMethod DETAIL_METHODS[];
extern const RpcMethod SCHEDULE_METHODS[];
extern const RpcMethod CHECKPOINT_METHODS[];
extern const RpcMethod REPLICATION_SLOT_METHODS[];
extern const RpcMethod LIVE_METHODS[];

/* PARAMS() makes a method's table of parameters. The other macros are rows that several methods have. */
/* clang-format off */
#define PARAMS(...) ((const Setting[]){__VA_ARGS__ __VA_OPT__(,) {}})
#define PARAM_COLLECTION {"collection", SETTING_TEXT, .required = true, .help = "The collection's name."}
#define PARAM_RUN {"run", SETTING_INTEGER, .required = true, .help = "The run's id."}
#define PARAM_LIMIT {"limit", SETTING_INTEGER, .default_value = "20", .min = 1, .max = 10000, \
                     .help = "How many, newest first."}
#define PARAM_SECRETS {"secrets", SETTING_NAMES, \
                       .help = "Further values in `config` to keep out of logs and errors."}, \
                      {"connectors", SETTING_ANY, .help = "Descriptions of connectors that no worker has yet told of."}
#define PARAM_CONFIG {"config", SETTING_OBJECT, \
                      .help = "A whole `tidemark.yaml`, to use in place of what is stored."}, \
                     PARAM_SECRETS
/* clang-format on */

/* Runs a query for one thing, and returns its new JSON value. If the value is NULL or there is no row, fails with
 * ERROR_CONFIG, as in `there is no collection "orders"`. `noun` says what the thing is, and is also the name of the
 * parameter that identifies it. */
json_t *method_get_one(Services *services, const char *sql, const DbArg *args, const json_t *params, const char *noun,
                       GError **error);

/* Returns the stored collection that the parameter `collection` names, unsealed. The caller frees it. */
Collection *method_open_collection(Services *services, const json_t *params, GError **error);

/* Returns the result {key: value}, and takes over `value`. Returns NULL if `value` is NULL, so that a method may pass
 * it the outcome of a call that has set the error. */
json_t *method_wrap(const char *key, json_t *value);

/* Checks the parameter `config` with config_parse(), and returns what that does. `first_names` is as ConfigContext has
 * it, and may be NULL. */
json_t *method_parse_config(const Services *services, const json_t *params, const json_t *first_names, GError **error);

/* Returns a new request for a task outside any run, with only its kind and its context set.
 *
 * If there is a parameter `config`, the context is of the `collection` or the `connection` that the parameters name in
 * that. Otherwise it is of the stored `collection`. */
TaskRequest *method_make_request(Services *services, const json_t *params, TaskKind kind, GError **error);

/* Removes the installation from a request's context. The worker then does not take the task for part of a run, and the
 * task sees none of the collection's stored positions. */
void method_isolate_from_runs(TaskRequest *request);

/* Queues a task, takes over `request`, and answers `call` with the task's outcome. The method must then return NULL. */
void method_answer_by_task(Services *services, TaskRequest *request, RpcCall *call);
