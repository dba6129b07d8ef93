/* Errors as values.
 *
 * A function that can fail returns false or NULL, and sets the GError that it takes last. A caller that does not want
 * the error passes NULL, and every function here that takes a `GError **` accepts that.
 *
 * The error's code is its class, which alone decides what a run does next. Give an error its class where the failure
 * happens, add context on the way up with fail_while(), and log it once, at the top. Besides its class and its
 * message, an error may have:
 *
 *   a setting       the dotted path of the setting that is at fault, such as "into.2.key"
 *   a SQLSTATE      the code that PostgreSQL gave it
 *   an object name  the name in a statement that PostgreSQL's error points at
 *   a summary       a stand-in for a message that may quote rows' values
 *
 * An error that GLib itself has set has none of these, and no class. It leaves a process as ERROR_PERMANENT. */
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

/* Setting an error. `*error` must not be set yet. */

/* Sets an error of the given class, with a message that is formatted as by printf(). */
void error_set(GError **error, ErrorClass class, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Sets an ERROR_CONFIG about one setting. `setting` is a dotted path, which the command line turns into a line number.
 * The message is shown after the path, so it must read on from it: "is missing", "must be a number". */
void error_set_setting(GError **error, const char *setting, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Sets an ERROR_CONFIG about `setting`, for a failure that the setting's value has caused. The message is `complaint`,
 * a colon, and the message of `cause`, as in "cannot be read: permission denied". The SQLSTATE, the object name and
 * the summary of `cause` are kept. A retryable `cause` says nothing about the setting, so it is copied unchanged. */
void error_set_setting_from_cause(GError **error, const GError *cause, const char *setting, const char *complaint);

/* Adding to an error that is already set. */

/* Puts what was being done, and a colon, in front of the message. An error about a setting is left as it is, because
 * its message must read on from the setting's path. */
void error_add_context(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Records the error's SQLSTATE. */
void error_set_sqlstate(GError **error, const char *sqlstate);

/* Records the name in a statement that PostgreSQL's error points at, such as that of a missing column. */
void error_set_object_name(GError **error, const char *name);

/* Marks the error as one whose message may quote rows' values. `summary` says what went wrong without any, and is
 * what a webhook gets in place of the message. An error that GLib has set becomes an ERROR_PERMANENT. */
void error_set_summary(GError **error, const char *summary);

/* Changing the path of an error's setting, as the error passes up through the settings that enclose it. These three
 * functions do nothing to an error that has no setting. */

/* Puts `parent` in front of the path: with "window", the path "lookback" becomes "window.lookback". */
void error_nest_setting(GError **error, const char *parent);

/* Puts the number of a list's entry in front of the path. `index` counts from 0 and a path counts from 1, so with the
 * index 1, the path "key" becomes "2.key". */
void error_nest_entry(GError **error, size_t index);

/* Replaces `old_parent` at the start of the path. With "into" and "into.2", the path "into.key" becomes "into.2.key".
 * A path that already goes on with a number, such as "into.1.key", is left as it is. */
void error_move_setting(GError **error, const char *old_parent, const char *new_parent);

/* error_set(), error_set_setting() and error_add_context() as expressions that are false, for `return fail(...)`. */
#define fail(...) (error_set(__VA_ARGS__), false)
#define fail_setting(...) (error_set_setting(__VA_ARGS__), false)
#define fail_while(...) (error_add_context(__VA_ARGS__), false)

/* Examining an error. These functions accept NULL for the error, and any text that they return belongs to it. */

/* Whether the error has the given class. */
bool error_is(const GError *error, ErrorClass class);

/* Whether the error's class is ERROR_TRANSIENT or ERROR_BUSY, so that the same call may succeed later. */
bool error_is_retryable(const GError *error);

/* Returns the path of the setting that the error is about, or NULL. */
const char *error_setting(const GError *error);

/* Returns the five-character code that PostgreSQL gave the error, or NULL. Decide by this and never by the message,
 * which follows the server's language. common/db/sqlstate.h names the codes. */
const char *error_sqlstate(const GError *error);

/* Whether the error's SQLSTATE is `code`, or is in the class of two characters that `code` gives. */
bool error_has_sqlstate(const GError *error, const char *code);

/* Returns the name from error_set_object_name(), or NULL. db_describe() sets one, and so does a lease that a
 * continuous run has, with the name of its collection. */
const char *error_object_name(const GError *error);

/* Returns what to tell outsiders in place of a message that may quote rows' values, or NULL if the message is fit for
 * them. Every ERROR_DATA has a summary. */
const char *error_summary(const GError *error);

/* Passing an error on. The caller frees each result. */

/* Returns the error's setting and its message as one sentence for a person, with secrets redacted. */
char *error_describe(const GError *error);

/* Returns {class, message, setting, sqlstate, summary}, which is the form in which an error leaves a process. The last
 * three are left out if the error has none. Secrets are redacted, and a very long message is cut. */
json_t *error_to_json(const GError *error);

/* Makes an error from the result of error_to_json(). It never fails: an unknown class becomes ERROR_PERMANENT. */
GError *error_from_json(const json_t *json);
