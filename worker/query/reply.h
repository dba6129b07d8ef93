/* The lines of a live query's answer, on their way to the coordinator that has its client.
 *
 * Adding one waits while the client is behind. If the client leaves, the slot is killed. */
#pragma once

#include "worker/interface/connector.h"

typedef enum {
    REPLY_ROWS,
    REPLY_SILENT,  /* only the last row is kept, for a result that is one value */
    REPLY_NOTHING, /* the query is only explained, so nothing is to be read */
} ReplyMode;

/* Borrows its arguments. */
Reply *reply_new(const ConnectorContext *source, const TaskRequest *request, ReplyMode mode);
void reply_free(Reply *reply);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Reply, reply_free)

bool reply_is_wanted(const Reply *reply);

/* [{name, type}], before any row. */
bool reply_add_columns(Reply *reply, const json_t *columns, GError **error);
bool reply_add_row(Reply *reply, const char *text, size_t size, GError **error);
bool reply_flush(Reply *reply, GError **error);

int64_t reply_count(const Reply *reply);

/* Of a silent one; empty if there was none. */
const char *reply_last_row(const Reply *reply);
