/* Errors as values.
 *
 * A function that can fail returns false or NULL and sets the GError that it takes last. The error's
 * code is its class, which alone decides what the runner does next. Classify where the failure
 * happens, add context on the way up with fail_while(), and log once, at the top. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

typedef enum {
    ERROR_TRANSIENT,    /* may pass: try again, a bounded number of times */
    ERROR_BUSY,         /* a server has no room for us just now: wait, and spend no retry */
    ERROR_RATE_LIMITED, /* the connection has been paused: wait, and spend no retry */
    ERROR_AUTH,         /* the credentials were refused: stop the schedule until they change */
    ERROR_CONFIG,       /* a setting or an argument is wrong */
    ERROR_DATA,         /* a row cannot be stored as it is */
    ERROR_PERMANENT,    /* anything else that would only fail again */
    ERROR_STALE_PLAN,   /* what the plan rests on is gone, such as its snapshot: plan again */
    ERROR_EXPIRED,      /* the source no longer knows the checkpoint's position: read everything */
    ERROR_LEASE_HELD,   /* the collection is running elsewhere */
    ERROR_LEASE_LOST,   /* the caller has been fenced off */
    ERROR_STOPPED,      /* the consumer of a read has all the rows that it wants, so the read is to end early */
} ErrorClass;

void error_set(GError **error, ErrorClass class, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* A config error about one setting, given as a dotted path, which the CLI turns into a line number.
 * The message is shown after the path, and reads on from it: "is missing", "must be ...". */
void error_set_setting(GError **error, const char *setting, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Records the SQLSTATE of an error that is already set. */
void error_set_sqlstate(GError **error, const char *sqlstate);

/* Records the name in a statement that PostgreSQL's error points at, such as that of a missing column. */
void error_set_object_name(GError **error, const char *name);

/* Marks an error that is already set as one whose message may quote rows' values. `summary` says what went wrong
 * without any, and is what a webhook gets in place of the message. */
void error_set_summary(GError **error, const char *summary);

/* Makes `cause` a config error about `setting`, after `verdict`, unless it may pass. */
void error_blame_setting(GError **error, const GError *cause, const char *setting, const char *verdict);
/* Puts what was being done in front of an error that is already set, unless that is about a setting. */
void error_add_context(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Puts `parent` in front of the path of the error's setting, if it has one. */
void error_nest_setting(GError **error, const char *parent);

/* Puts `new` in place of `old`, where the path of the error's setting is that or goes on from it with a name. */
void error_move_setting(GError **error, const char *old, const char *new);
/* Nests it in an entry of a list, which a path counts from 1. */
void error_nest_entry(GError **error, size_t index);

/* The same three as expressions that are false, for `return fail(...)`. */
#define fail(...) (error_set(__VA_ARGS__), false)
#define fail_setting(...) (error_set_setting(__VA_ARGS__), false)
#define fail_while(...) (error_add_context(__VA_ARGS__), false)

bool error_is(const GError *error, ErrorClass class);
/* Transient or busy. */
bool error_is_retryable(const GError *error);
const char *error_setting(const GError *error);
/* The five-character code that PostgreSQL gave the error, or NULL. Decide by this and never by the message, which
 * follows the server's language. common/db/sqlstate.h names the codes. */
const char *error_sqlstate(const GError *error);
/* Whether the error's SQLSTATE is `code`, or is in the class of two characters that `code` gives. */
bool error_has_sqlstate(const GError *error, const char *code);
/* The name from error_set_object_name(), or NULL. Only db_describe() sets one. */
const char *error_object_name(const GError *error);
/* What to tell outsiders in place of a message that may quote rows' values, or NULL if the message is fit for them.
 * Every ERROR_DATA has a summary. */
const char *error_summary(const GError *error);

/* Its setting and its message as one sentence, with secrets redacted. Newly allocated. */
char *error_describe(const GError *error);

/* {class, message, setting, sqlstate, summary}, with secrets redacted: the form in which an error leaves a process. */
json_t *error_to_json(const GError *error);
GError *error_from_json(const json_t *json);
