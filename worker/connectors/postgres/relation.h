/* What a collection reads, as the planner finds it: its columns, its key, and how it is stored.
 *
 * Opening a relation begins a transaction and locks it against TRUNCATE and ALTER, either of which
 * would give a snapshot's other readers no rows and no error. */
#pragma once

#include "worker/connectors/postgres/server.h"
#include "worker/interface/connector.h"

typedef struct {
    const ConnectorContext *source;
    Session *db;
    Server *server;
    char *from;             /* for a FROM clause */
    json_t *columns;        /* {name: base type} of those that are read */
    json_t *column_types;   /* [{type: oid}] of the same, if they travel as text; else NULL */
    json_t *column_numbers; /* of the same, in the table or view that each comes from */
    json_t *partitions;     /* the ids of its partitions and children; an empty array if it has none */
    char *definition;       /* differs when it is another relation, or of another shape */
    int64_t pages;          /* of it and its partitions */
    bool has_tuple_ids;     /* it is stored, and we may read ctid and xmin */
    bool has_row_security;  /* policies may hide rows from us, and the collection accepts that */
} Relation;

Session *relation_connect(const ConnectorContext *source, GError **error);

/* Sets the plan's columns, format, key and origin, and what it says of a table. Sets in its context
 *
 *   table                the quoted name; absent for a query
 *   columns, shape       the names of the columns to read, and a hash of their types
 *   binary               whether COPY's binary format is used
 *   storage              of a table: its id, partitions and column numbers, which a batch must find unchanged
 *   may_gain_partitions  a batch cannot leave out partitions that are attached later, so it must look for them
 *   row_security         whether policies are to apply
 *   nullable_key         the key, where nothing but a look at the rows says that it holds no NULL */
Relation *relation_open(const ConnectorContext *source, Plan *plan, GError **error);
void relation_free(Relation *relation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Relation, relation_free)

/* The FROM item for such a context. Newly allocated. */
char *relation_from(const ConnectorContext *source, const json_t *context);

/* Locks the relation until the transaction ends, and returns a result that has its `columns` and no rows. */
PGresult *relation_lock(Db *db, const char *from, const json_t *columns, GError **error);
/* For such a result: a newly allocated hash of the columns' names and types, and an array of their numbers. */
char *relation_hash_shape(const PGresult *locked, const json_t *columns);
json_t *relation_number_columns(const PGresult *locked);

/* Finds out whether a row that meets `where` has a NULL in one of `columns`. */
bool relation_find_null(Db *db, const char *from, const json_t *columns, const char *where, bool *has_null,
                        GError **error);

/* Makes the run a complete read. If it was not one already, gives the user `notice`, which may be NULL. */
void relation_restart(const Relation *relation, Plan *plan, const char *notice);

/* The fields that identify a row in the target. Empty if there are none. */
const json_t *relation_key(const Relation *relation, const Plan *plan);
