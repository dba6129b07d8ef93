/* Writes log lines to standard error, with secrets redacted.
 *
 * The variable TIDEMARK_LOG sets the lowest level that is shown: debug, info (the default), warn or error. With
 * TIDEMARK_LOG_FORMAT=json each line is an object. Otherwise a line looks like this:
 *
 *     2024-05-01T08:00:00.000000Z info  worker[4711] orders, run 12, batch 3: the message */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

typedef enum { LOG_DEBUG, LOG_INFO, LOG_WARN, LOG_ERROR } LogLevel;

/* Reads TIDEMARK_LOG, and names the process in each line from now on. `role` must last as long as the process. */
void log_init(const char *role);

/* Whether lines are written as JSON. */
bool log_is_json(void);

/* Writes one line, if `level` is high enough. `subject` says what the line is about, and may be NULL. The line carries
 * whichever of collection.name, run, batch and attempt `subject` has, as a task's request does. */
void log_about(const json_t *subject, LogLevel level, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Each of these writes a line that is about no particular run. */
#define log_debug(...) log_about(NULL, LOG_DEBUG, __VA_ARGS__)
#define log_info(...) log_about(NULL, LOG_INFO, __VA_ARGS__)
#define log_warn(...) log_about(NULL, LOG_WARN, __VA_ARGS__)
#define log_error(...) log_about(NULL, LOG_ERROR, __VA_ARGS__)
