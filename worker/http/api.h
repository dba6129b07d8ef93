/* One task's requests to a JSON API: each with its turn in the budget, the credentials of the moment, and a verdict. */
#pragma once

#include "common/config/rate_settings.h"
#include "worker/http/rules.h"
#include "worker/interface/rate_limit.h"

/* clang-format off */
#define API_SETTINGS(default_timeout) \
    {"url", SETTING_TEXT, .required = true, .help = "The base address. No request leaves its origin."}, \
    {"headers", SETTING_PAIRS, .help = "Headers for every request."}, \
    {"timeout", SETTING_DURATION, .default_value = (default_timeout), .min = 100, .max = DAY_MS, \
     .help = "The deadline of one request. Connecting has 10 s at most."}, \
    {"max_page_mb", SETTING_INTEGER, .default_value = "1024", .min = 1, .max = 1 << 20, \
     .help = "The most MiB in one response."}, \
    PACE_SETTINGS, RULES_SETTING
/* clang-format on */
extern const Setting AUTH_SETTINGS[];

/* As ConnectorSpec's. */
bool api_check_connection(const json_t *connection, json_t *secrets, GError **error);
bool api_needs_coordinator(const json_t *connection);

typedef struct Api Api;

/* Borrows `source`. With a `silence_s` of 0, the server may think for as long as `timeout`. */
Api *api_new(const ConnectorContext *source, int silence_s);
void api_free(Api *api);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Api, api_free)

/* The connection's `url`, in the origin that its token names, if it does. Newly allocated. */
char *api_base(Api *api, GError **error);

typedef struct {
    /* A new stream for the body of each try. NULL where the body is not wanted. */
    JsonStream *(*open)(void *context);
    void *context;
    bool is_patient; /* see budget_spend() */
} ApiReader;

/* Succeeds only for a whole 2xx response that no rule objects to. Credentials that are refused are renewed, once.
 * An error says what was asked and, unless a body could hold secrets, how the answer began. */
bool api_call(Api *api, const HttpCall *call, const ApiReader *reader, GError **error);

/* What the rules made of the last call. A caller that can skip or split looks here. */
Action api_action(const Api *api);
/* Whether any of its request left this machine, and whether a whole response came. */
bool api_was_sent(const Api *api);
bool api_was_answered(const Api *api);

const Http *api_http(const Api *api);

/* Keeps the bodies of 2xx responses out of errors. */
void api_hide_bodies(Api *api);
