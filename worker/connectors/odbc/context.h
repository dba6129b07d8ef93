/* What the planner tells the batches of an ODBC read.
 *
 * A batch runs in another process, and often on another machine, so this travels as JSON and is stored with the run.
 * Beside it, each batch has a spec, which is a condition in the form of clause_to_json(). Every row of the relation
 * meets the condition of exactly one batch. */
#pragma once

#include "worker/connectors/odbc/digest.h"
#include "worker/connectors/odbc/paging.h"
#include "worker/connectors/odbc/row_reader.h"

/* It owns its members. */
typedef struct {
    /* The quoted name. NULL for a query, which may hold a secret, and which batches therefore take from the settings */
    char *table;
    GPtrArray *columns; /* of SelectedColumn: what each row is made of */
    json_t *key;        /* the names of the columns of the source's own key; empty if it has none */
    json_t *watermarks; /* for each watermark field, its name, or null if it must not move; empty if there are none */
    Clause *filter;     /* the condition of the rows that are read; NULL if that is all of them */
    Paging *paging;     /* NULL only in the plan of an older version of Tidemark */
    bool is_snapshot;   /* there is one batch, which is read in one transaction */
    bool is_split;      /* each batch is small enough for one statement */
    DigestPlan *digest; /* NULL if the run takes no digest */
} OdbcContext;

/* Returns a context whose arrays are empty and whose other members are NULL or false. The caller clears it. */
OdbcContext odbc_context_new(void);
void odbc_context_clear(OdbcContext *context);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(OdbcContext, odbc_context_clear)

/* Returns a new object. `context` must have its `paging`. */
json_t *odbc_context_to_json(const OdbcContext *context);

/* Returns a context that the caller clears, and that must not outlast `json`. */
OdbcContext odbc_context_from_json(const json_t *json);
