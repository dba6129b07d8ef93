/* The setting `responses`: rules that say what an API's response means.
 *
 * APIs do not agree on this. One reports its rate limit as a 403, and another reports an error inside a 200. So each
 * response is tried against a list of rules, and the first that matches decides. The collection's rules come first,
 * then the connection's, and then built-in rules that hold for any API. If none matches, a 2xx response is accepted and
 * any other fails.
 *
 * A rule may look into the body, which is streamed and never held whole. So for each response, call rules_watch()
 * before its body is parsed, and rules_judge() afterwards. */
#pragma once

#include "common/config/path.h"
#include "worker/format/json/json_stream.h"
#include "worker/http/http.h"

/* The members of one rule. */
extern const Setting RULE_SETTINGS[];

/* The row for `responses` in the settings of a connection or a collection. */
/* clang-format off */
#define RULES_SETTING {"responses", SETTING_LIST, .members = RULE_SETTINGS, \
                       .help = "Rules that are tried in order on every response, also a 200."}
/* clang-format on */

/* What to do about a response: the values of a rule's `do`. */
typedef enum {
    DO_ACCEPT,   /* use it. No rule can say so: this is for a 2xx response that matches none */
    DO_FAIL,     /* fail, with no retry */
    DO_RETRY,    /* fail, and let the runner try again */
    DO_THROTTLE, /* pause the connection across the cluster, and go on afterwards */
    DO_REAUTH,   /* the credentials were refused: renew the token if there is one */
    DO_SKIP,     /* leave this part of the source out */
    DO_SPLIT,    /* the request asked for too much: ask for less at a time */
    DO_RESET,    /* the API has forgotten the checkpoint's position: read everything */
} Action;

typedef struct {
    Action action;
    bool is_from_settings; /* a rule of the user's has matched, and not a built-in one */
    int64_t wait_ms;       /* for DO_THROTTLE, how long to pause; -1 if neither the response nor the rule says */
} Verdict;

typedef struct Rules Rules;

/* Builds the rules from the parsed settings of a collection and a connection, either of which may be NULL. Fails with a
 * config error about the rule that is wrong, such as responses.2.status. */
Rules *rules_new(const json_t *collection, const json_t *connection, GError **error);
void rules_free(Rules *rules);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rules, rules_free)

/* Forgets the values that were picked out of the last response, and has `stream` pick out those of the next body that
 * the rules look at. `rules` must outlive the stream's parsing. */
void rules_watch(Rules *rules, JsonStream *stream);

/* Judges the last response of `http`. Its body must have been through a stream that was given to rules_watch(). */
Verdict rules_judge(Rules *rules, const Http *http);

/* If `path` leads to a header or a link, replaces `found` with what the last response of `http` has there. Does nothing
 * for any other path, or for NULL. */
void rules_pick_from_headers(const Http *http, const Path *path, JsonValue *found);
