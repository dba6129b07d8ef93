#include "worker/connectors/postgres/log/open_writers.h"

#include "common/base/clock.h"
#include "worker/connectors/postgres/log/open_writers.sql.h"

enum { POLL_MS = 10 };

static bool blame_first(const json_t *writers, GError **error)
{
    const char *name = json_text(json_array_get(writers, 0), "name") ?: "a session";
    return fail(error, ERROR_TRANSIENT,
                "%s has a transaction open, and the log cannot be followed from the middle of one. Wait for it, or "
                "end it",
                name);
}

bool open_writers_await(Db *db, int64_t timeout_ms, GError **error)
{
    int64_t deadline_ms = clock_now_ms() + timeout_ms;
    json_auto_t *writers = NULL;
    for (;;) {
        json_replace(&writers, db_get_json(db, SQL_LIST_WRITERS, DB_ARGS(true, writers), error));
        if (!writers)
            return false;
        if (json_array_size(writers) == 0)
            return true;

        if (clock_now_ms() > deadline_ms)
            return blame_first(writers, error);
        g_usleep(POLL_MS * G_TIME_SPAN_MILLISECOND);
    }
}

bool open_writers_blame_oldest(Db *db, GError **error)
{
    const json_t *no_earlier_list = NULL;
    json_auto_t *writers = db_get_json(db, SQL_LIST_WRITERS, DB_ARGS(false, no_earlier_list), error);
    if (!writers)
        return false;
    return blame_first(writers, error);
}
