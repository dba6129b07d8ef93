/* What a database says of a table, a view or a query: its columns, its keys, and what kind of thing it is. */
#pragma once

#include "worker/connectors/odbc/session.h"

typedef struct {
    char *from;          /* SQL for it, after FROM */
    json_t *columns;     /* as from odbc_describe(), with the invisible ones too */
    json_t *primary_key; /* column names; empty if there is none */
    json_t *unique_key;  /* the primary key, or else a unique index whose columns are all NOT NULL */
    bool key_is_exact;   /* it is never NULL, and its values stay apart when they are spelled as text */
    bool is_table;       /* and not a view or a query */
    bool has_snapshots;  /* odbc_begin_snapshot() holds it still */
    char *identity;      /* changes when it is replaced or redefined, as far as the database shows that */

    /* In MySQL alone. */
    char *key_index;      /* the name of the index of `unique_key`, if that keeps the rows in order; else NULL */
    json_t *indexed;      /* the columns that an index begins with */
    json_t *sort_by_code; /* the columns that are sorted by a number that is not their text, as an ENUM is */
} OdbcRelation;

/* SQL that stands for a user's query after FROM. Newly allocated. */
char *catalog_query_as_relation(const char *query);

/* `given` is `name` or `schema.name`. */
OdbcRelation *catalog_describe_table(Odbc *odbc, const char *given, GError **error);
OdbcRelation *catalog_describe_query(Odbc *odbc, const char *query, GError **error);
void odbc_relation_free(OdbcRelation *relation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OdbcRelation, odbc_relation_free)

/* Only `from`, `columns` and `primary_key`, which is all that a write needs. */
OdbcRelation *catalog_describe_target(Odbc *odbc, const char *given, GError **error);

/* One of `columns`, or NULL. */
const json_t *catalog_find_column(const json_t *columns, const char *name);
