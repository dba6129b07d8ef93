/* A live query as SQL. One builder serves a PostgreSQL source and the local table of any other, so the two agree. */
#pragma once

#include "common/db/db.h"
#include "worker/query/reply.h"

typedef struct {
    const json_t *query;
    const json_t *columns; /* {field: {sql, type}}. One with no type is jsonb, and each value is judged as what it is */
    const char *from;
    bool filters;      /* the rows of `from` have not been through `where` */
    const char *whole; /* SQL for a row's own text, to give where all its fields are wanted; or NULL */
} Selection;

/* SQL for `text` as `type`, which fails where that would round or cut it. Newly allocated. */
char *select_cast(const char *text, const char *type);

/* Those columns, from a plan's. A type that only the source knows is text. */
json_t *select_describe_typed(const json_t *query, const json_t *planned);

/* Fails for a field that is not among them, or a declared type that is none. */
bool select_check(Db *db, const Selection *selection, GError **error);

/* SQL that is true for the rows that are wanted. Newly allocated. */
char *select_filter(const Selection *selection);

bool select_send_columns(Db *db, const Selection *selection, Reply *reply, GError **error);

/* Within the limit, less the rows that the reply has had. */
bool select_send_rows(Db *db, const Selection *selection, Reply *reply, GError **error);
