#include "common/log.h"

#include <stdio.h>
#include <unistd.h>

#include "common/redact.h"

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

void log_write(LogLevel level, const char *format, ...)
{
    if (level < lowest_level)
        return;
    va_list args;
    va_start(args, format);
    g_autofree char *raw = g_strdup_vprintf(format, args);
    va_end(args);

    g_autofree char *message = g_strdelimit(redact(raw), "\r\n\033", ' ');
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *stamp = g_date_time_format(now, "%FT%T.%fZ");
    fprintf(stderr, "%s %-5s %s[%d] %s\n", stamp, LEVEL_NAMES[level], process_role, getpid(), message);
}
