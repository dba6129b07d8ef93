/* Log lines, on standard error, with secrets redacted. TIDEMARK_LOG sets the lowest level shown, and
 * TIDEMARK_LOG_FORMAT=json makes each line an object. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

typedef enum { LOG_DEBUG, LOG_INFO, LOG_WARN, LOG_ERROR } LogLevel;

/* Names the process in each line. `role` must outlive it. */
void log_init(const char *role);
bool log_is_json(void);

/* The line carries whichever of collection, run, batch and attempt `subject` has, as an order does. It may be NULL. */
void log_about(const json_t *subject, LogLevel level, const char *format, ...) G_GNUC_PRINTF(3, 4);

#define log_debug(...) log_about(NULL, LOG_DEBUG, __VA_ARGS__)
#define log_info(...) log_about(NULL, LOG_INFO, __VA_ARGS__)
#define log_warn(...) log_about(NULL, LOG_WARN, __VA_ARGS__)
#define log_error(...) log_about(NULL, LOG_ERROR, __VA_ARGS__)
