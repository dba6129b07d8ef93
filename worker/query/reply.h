/* The answer to a live query, on its way from a worker to the coordinator that has the client.
 *
 * The answer is lines of JSON: perhaps one {"columns": ...}, and then a {"row": ...} for each row. They are gathered,
 * and sent in pieces. Adding a row waits while the client is behind, so a slow client slows the read down and fills no
 * memory. If the client leaves, the process that runs the query is killed. */
#pragma once

#include "worker/interface/connector.h"

typedef enum {
    REPLY_ROWS,
    REPLY_SILENT,  /* nothing is sent, and only the last row is kept, for a result that is one value */
    REPLY_NOTHING, /* the query is only explained, so nothing is to be read */
} ReplyMode;

/* Borrows its arguments. */
Reply *reply_new(const ConnectorContext *source, const TaskRequest *request, ReplyMode mode);
void reply_free(Reply *reply);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Reply, reply_free)

/* Whether rows are to be read at all. */
bool reply_is_wanted(const Reply *reply);

/* Adds the line that describes the result, for `columns` as [{name, type}]. It must come before any row. */
void reply_add_columns(Reply *reply, const json_t *columns);

/* Adds a row, which is a JSON object on one line, and sends what has been gathered if that is due. Fails if the row is
 * over 4 MiB, or as reply_flush() does. */
bool reply_add_row(Reply *reply, const char *text, size_t size, GError **error);

/* Sends what has been gathered, and waits until the client can take more. Fails if the coordinator does not answer. */
bool reply_flush(Reply *reply, GError **error);

/* The number of rows that have been added. */
int64_t reply_count(const Reply *reply);

/* The last row that was added to a REPLY_SILENT, or an empty string if there was none. */
const char *reply_last_row(const Reply *reply);
