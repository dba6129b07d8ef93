/* `responses`: what a response means, by the first rule that it matches. The collection's rules come first, then the
 * connection's, then those that hold for any API. */
#pragma once

#include "common/config/path.h"
#include "worker/format/json/json_stream.h"
#include "worker/http/http.h"

/* clang-format off */
#define RULES_SETTING {"responses", SETTING_LIST, .members = RULE_SETTINGS, \
                       .help = "Rules that are tried in order on every response, also a 200."}
/* clang-format on */
extern const Setting RULE_SETTINGS[];

typedef enum { DO_ACCEPT, DO_FAIL, DO_RETRY, DO_THROTTLE, DO_REAUTH, DO_SKIP, DO_SPLIT, DO_RESET } Action;

typedef struct {
    Action action;
    bool is_users;   /* the rule is from the settings */
    int64_t wait_ms; /* for a throttle; -1 if nothing says */
} Verdict;

typedef struct Rules Rules;

/* Either may be NULL. An error is about a setting. */
Rules *rules_new(const json_t *collection, const json_t *connection, GError **error);
void rules_free(Rules *rules);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rules, rules_free)

/* Has `stream` pick out what the rules look at, in place of what the last one did. */
void rules_watch(Rules *rules, JsonStream *stream);

/* For the last response, once its body has been through such a stream. */
Verdict rules_judge(Rules *rules, const Http *http);

/* Fills in `found` for a path to a header or a link. */
void rules_pick_from_headers(const Http *http, const Path *path, JsonValue *found);
