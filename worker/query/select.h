/* Runs a live query as one SELECT, and sends its result to a Reply.
 *
 * One builder serves a PostgreSQL source, and the temporary tables that hold the rows of any other source. That is why
 * the two give the same answer. PostgreSQL itself spells each row as JSON, and it comes back by COPY. */
#pragma once

#include "common/db/db.h"
#include "worker/query/query_fields.h"
#include "worker/query/reply.h"

/* A query, and the rows that it is applied to. Everything is borrowed. */
typedef struct {
    const Query *query;
    const GPtrArray *fields; /* of QueryField */
    const char *from;        /* SQL for the rows */
    bool is_filtered;        /* they all meet the query's conditions already */

    /* SQL for a row's own JSON text, which is given as it is if all fields are wanted; or NULL. */
    const char *whole_record;
} Selection;

/* Fails if the query names a field that the rows lack, or if a declared type does not exist. */
bool select_check(Db *db, const Selection *selection, GError **error);

/* Returns SQL that is true for the rows that meet the query's conditions. Newly allocated. */
char *select_filter(const Selection *selection);

/* Adds the names and the types of the result's columns to the reply. Reads no rows. */
bool select_send_columns(Db *db, const Selection *selection, Reply *reply, GError **error);

/* Adds the result's rows to the reply. The rows that the reply has had already count toward the query's limit. */
bool select_send_rows(Db *db, const Selection *selection, Reply *reply, GError **error);
