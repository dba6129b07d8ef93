#include "common/base/log.h"

#include <stdio.h>
#include <unistd.h>

#include "common/base/json.h"
#include "common/base/redact.h"

static const char *const LEVEL_NAMES[] = {"debug", "info", "warn", "error"};

static const char *process_role = "tidemark";
static LogLevel lowest_level = LOG_INFO;

void log_init(const char *role)
{
    process_role = role;
    for (LogLevel level = LOG_DEBUG; level <= LOG_ERROR; level++)
        if (g_strcmp0(g_getenv("TIDEMARK_LOG"), LEVEL_NAMES[level]) == 0)
            lowest_level = level;
}

bool log_is_json(void)
{
    return g_strcmp0(g_getenv("TIDEMARK_LOG_FORMAT"), "json") == 0;
}

static json_t *describe(const json_t *subject)
{
    return json_pack("{sO* sO* sO* sO*}", "collection", json_get(json_get(subject, "collection"), "name"), "run",
                     json_get(subject, "run"), "batch", json_get(subject, "batch"), "attempt",
                     json_get(subject, "attempt"));
}

static char *format_json(const char *stamp, LogLevel level, json_t *fields, const char *message)
{
    json_auto_t *line = json_pack("{ss ss ss si ss}", "time", stamp, "level", LEVEL_NAMES[level], "role", process_role,
                                  "pid", getpid(), "message", message);
    json_object_update(line, fields);
    return json_format(line);
}

static char *format_text(const char *stamp, LogLevel level, const json_t *fields, const char *message)
{
    g_autoptr(GString) about = g_string_new(json_text(fields, "collection"));
    json_each_member (name, value, fields)
        if (json_is_integer(value))
            g_string_append_printf(about, ", %s %lld", name, json_integer_value(value));
    return g_strdelimit(g_strdup_printf("%s %-5s %s[%d] %s%s%s", stamp, LEVEL_NAMES[level], process_role, getpid(),
                                        about->str, about->len ? ": " : "", message),
                        "\r\n\033", ' ');
}

void log_about(const json_t *subject, LogLevel level, const char *format, ...)
{
    if (level < lowest_level)
        return;
    va_list args;
    va_start(args, format);
    g_autofree char *raw = g_strdup_vprintf(format, args);
    va_end(args);

    g_autofree char *message = redact_to_utf8(raw);
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *stamp = g_date_time_format(now, "%FT%T.%fZ");
    json_auto_t *fields = describe(subject);
    g_autofree char *line =
        log_is_json() ? format_json(stamp, level, fields, message) : format_text(stamp, level, fields, message);
    fprintf(stderr, "%s\n", line);
}
