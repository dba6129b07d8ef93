/* What is known of a table, a view or a query in an ODBC database. catalog.h finds it out. */
#pragma once

#include "worker/connectors/odbc/column.h"
#include "worker/connectors/odbc/session.h"

typedef struct {
    char *schema; /* as the settings give it; NULL if they give none, and for a query */
    char *table;  /* as the settings give it; NULL for a query */
    char *from;   /* SQL for the relation, to put after FROM */

    GPtrArray *columns;  /* of OdbcColumn, with MySQL's invisible ones too */
    json_t *primary_key; /* the names of its columns; empty if there is none */
    json_t *unique_key;  /* the primary key, or else a unique index whose columns are all NOT NULL; or empty */
    bool key_is_exact;   /* `unique_key` is never NULL, and its values stay apart when they are spelled as text */
    bool is_table;       /* and not a view or a query */
    bool has_snapshots;  /* it is to be read in a snapshot, in which it does not change; see snapshot.h */
    char *identity;      /* a text that changes when it is replaced or redefined; NULL if the database gives none */

    /* These are found for MySQL alone, and serve paging. */
    char *key_index;         /* the name of the index of `unique_key`, if that keeps the rows in order; or NULL */
    json_t *indexed_columns; /* the names of the columns that an index begins with */
    json_t *sorted_by_code; /* the names of the columns that are sorted by a number and not by their text, as ENUM is */
} OdbcRelation;

/* Returns a relation of which nothing is known yet but `from`, which is copied. The caller frees it. */
OdbcRelation *odbc_relation_new(const char *from);
void odbc_relation_free(OdbcRelation *relation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OdbcRelation, odbc_relation_free)

/* Returns newly allocated SQL that stands for a user's query after FROM. */
char *odbc_relation_wrap_query(const char *query);

/* Sets the relation's `columns` to those of `select_list`, such as "*", by running a statement that gives no rows. */
bool odbc_relation_describe_columns(OdbcRelation *relation, Odbc *odbc, const char *select_list, GError **error);
