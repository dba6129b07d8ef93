#include "common/base/log.h"

#include <stdio.h>
#include <unistd.h>

#include "common/base/json.h"
#include "common/base/redact.h"

static const char *const LEVEL_NAMES[] = {
    [LOG_DEBUG] = "debug",
    [LOG_INFO] = "info",
    [LOG_WARN] = "warn",
    [LOG_ERROR] = "error",
};

static const char *process_role = "tidemark";
static LogLevel lowest_level = LOG_INFO;

/* What one line says, before it is given a format. */
typedef struct {
    const char *time;
    LogLevel level;
    json_t *subject; /* any of the members collection, run, batch and attempt */
    const char *message;
} LogEntry;

void log_init(const char *role)
{
    process_role = role;

    const char *wanted = g_getenv("TIDEMARK_LOG");
    for (LogLevel level = LOG_DEBUG; level <= LOG_ERROR; level++) {
        if (g_strcmp0(wanted, LEVEL_NAMES[level]) == 0)
            lowest_level = level;
    }
}

bool log_is_json(void)
{
    return g_strcmp0(g_getenv("TIDEMARK_LOG_FORMAT"), "json") == 0;
}

/* Returns a new object with only those members of `subject` that a line shows. The rest may hold credentials. */
static json_t *pick_shown_members(const json_t *subject)
{
    json_t *collection = json_get(json_get(subject, "collection"), "name");
    json_t *run = json_get(subject, "run");
    json_t *batch = json_get(subject, "batch");
    json_t *attempt = json_get(subject, "attempt");

    /* "O*" leaves out a member whose value is NULL. */
    return json_pack("{sO* sO* sO* sO*}", "collection", collection, "run", run, "batch", batch, "attempt", attempt);
}

static char *format_as_json(const LogEntry *entry)
{
    json_auto_t *line = json_pack("{ss ss ss si ss}", "time", entry->time, "level", LEVEL_NAMES[entry->level], "role",
                                  process_role, "pid", getpid(), "message", entry->message);
    json_object_update(line, entry->subject);
    return json_format(line);
}

static char *format_as_text(const LogEntry *entry)
{
    /* The prefix reads "orders, run 12, batch 3: ", or is empty if the line has no subject. */
    g_autoptr(GString) prefix = g_string_new(json_text(entry->subject, "collection"));
    json_each_member (name, value, entry->subject) {
        if (json_is_integer(value))
            g_string_append_printf(prefix, ", %s %lld", name, json_integer_value(value));
    }
    if (prefix->len > 0)
        g_string_append(prefix, ": ");

    char *line = g_strdup_printf("%s %-5s %s[%d] %s%s", entry->time, LEVEL_NAMES[entry->level], process_role, getpid(),
                                 prefix->str, entry->message);

    /* A message may quote outside text, which must not be able to forge a line or send escape codes to a terminal. */
    return g_strdelimit(line, "\r\n\033", ' ');
}

void log_about(const json_t *subject, LogLevel level, const char *format, ...)
{
    if (level < lowest_level)
        return;

    va_list args;
    va_start(args, format);
    g_autofree char *unredacted = g_strdup_vprintf(format, args);
    va_end(args);

    g_autofree char *message = redact_to_utf8(unredacted);
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *time = g_date_time_format(now, "%FT%T.%fZ");
    json_auto_t *shown = pick_shown_members(subject);
    LogEntry entry = {.time = time, .level = level, .subject = shown, .message = message};

    g_autofree char *line = NULL;
    if (log_is_json())
        line = format_as_json(&entry);
    else
        line = format_as_text(&entry);

    fprintf(stderr, "%s\n", line);
}
