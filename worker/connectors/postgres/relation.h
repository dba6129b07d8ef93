/* The table, view or query that a collection reads, as the planner finds it: its columns, its key and its storage.
 *
 * Opening a relation is the first step of planning. It begins a transaction and locks the relation against TRUNCATE and
 * ALTER, either of which would give the other readers of a snapshot no rows and no error. */
#pragma once

#include "worker/connectors/postgres/set_session.h"
#include "worker/connectors/postgres/settings.h"
#include "worker/interface/connector.h"

typedef struct {
    const ConnectorContext *source;
    PostgresSettings settings;
    Session *db; /* in a read-only transaction that has the relation locked */
    Server *server;
    SetSession *set; /* for a table in a run of its table set, the owner of `db` and `server`; else NULL */

    char *table;      /* the quoted name, with its schema; NULL for a query */
    char *from;       /* SQL for the table or the query, to put after FROM */
    char *definition; /* a text that differs when it is another relation, or has other columns */

    /* The columns that are read, which are all but the excluded ones. */
    json_t *column_names;
    json_t *column_numbers; /* each one's attnum in the table or view that it comes from */
    json_t *base_types;     /* {name: the name of its type or, for a domain, of the type under that} */
    json_t *text_columns;   /* [{name, type: oid, modifier}] if rows travel as text; NULL if they travel in binary */
    char *shape;            /* from relation_hash_shape() */
    json_t *nullable_key;   /* the key's names, if only a look at the rows has shown that it holds no NULL; or NULL */

    /* How it is stored. */
    bool is_table;          /* a table of any kind or a materialized view, and not a view or a query */
    int64_t id;             /* its oid */
    bool may_have_children; /* it is of a kind that can have partitions or inheritance children */
    json_t *partitions;     /* the oids of those that it has, at any depth; an empty array if it has none */
    int64_t pages;          /* of it and its partitions together */

    /* What the role may see of it. */
    bool may_read_whole;   /* the role has SELECT on the whole table, and not merely on some columns */
    bool has_tuple_ids;    /* all its rows are stored on this server, and the role may read their ctid and xmin */
    bool has_row_security; /* policies may hide rows from the role, and the collection accepts that */
} Relation;

/* Opens a session at the source, tagged as one that reads for the collection. The caller releases it. */
Session *relation_connect(const ConnectorContext *source, GError **error);

/* Connects, ends the sessions of the collection's older tasks, and locks and describes what the settings name. Sets in
 * `plan` its columns, format, key and origin, and what it says of a table. The caller frees the result, which ends the
 * transaction. Fails with a config error if the relation is missing or unreadable, or the settings do not fit it. */
Relation *relation_open(const ConnectorContext *source, Plan *plan, GError **error);
void relation_free(Relation *relation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Relation, relation_free)

/* Fills in `snapshot`, as snapshot_take() does. A table in a run of its set gets the set's. */
bool relation_take_snapshot(const Relation *relation, SourceSnapshot *snapshot, GError **error);

/* Returns the name of a column's base type, or NULL if no such column is read, as for the watermark "xmin". */
const char *relation_base_type(const Relation *relation, const char *column);

/* The functions below also serve a batch, which has no Relation, and repeats some of the planner's steps to compare. */

/* Returns SQL to put after FROM, newly allocated: `quoted_table` or, if that is NULL, the user's `query`. */
char *relation_from_sql(const char *quoted_table, const char *query);

/* Locks the relation `from` until the transaction ends. Returns a result that has the named `columns` and no rows. */
PGresult *relation_lock(Db *db, const char *from, const json_t *columns, GError **error);

/* Returns a newly allocated hash of the names and types of the columns that were given to relation_lock(). */
char *relation_hash_shape(const PGresult *locked, const json_t *columns);

/* Returns a new array of the attnum of each column in a result of relation_lock(). */
json_t *relation_number_columns(const PGresult *locked);

/* Sets `*has_null` to whether a row of `from` that meets the SQL condition `where` has a NULL in one of `columns`. */
bool relation_find_null(Db *db, const char *from, const json_t *columns, const char *where, bool *has_null,
                        GError **error);
