/* What the catalog says about following a table in the log: whether that is safe, and how its rows are told apart.
 *
 * Publishing a table is not harmless. Once a table with no replica identity is in a publication, PostgreSQL refuses the
 * application's own updates and deletes of it. So a table is published only if it has no obstacle. */
#pragma once

#include "common/base/codec.h"
#include "common/db/db.h"

typedef enum {
    OBSTACLE_NONE,
    OBSTACLE_NOT_A_TABLE,
    OBSTACLE_UNREADABLE, /* the role may not read all of it, and the log would show it what SELECT does not */
    OBSTACLE_UNLOGGED,   /* or one of its partitions is */
    OBSTACLE_INHERITED,  /* it has children by plain inheritance, which the log does not count as its rows */
    OBSTACLE_NO_IDENTITY,
    OBSTACLE_PARTITION_IDENTITY, /* it is partitioned, and it or a partition does not send its primary key */
    OBSTACLE_PARTITION_KEY, /* it is partitioned and has no primary key, so a new partition would have no identity */
    OBSTACLE_GENERATED,     /* its identity takes in a generated column that the server does not log */
    OBSTACLE_FILTERED,      /* the publication has a row filter or a column list for it */
    OBSTACLE_NOT_VIA_ROOT,  /* the publication sends its partitions' changes under their own names */
} LogObstacle;

typedef struct {
    int64_t id;
    char *name; /* quoted, with its schema */
    LogObstacle obstacle;
    Names *culprits; /* the quoted names of the table or its partitions, as far as they are unlogged or lack the key */
    bool is_owned;   /* the role may add it to a publication */
    bool is_partitioned;

    /* How rows are told apart. */
    Names *key;             /* the columns of its replica identity or, if that is FULL, of its primary key; or NULL */
    Names *key_types;       /* of those columns */
    Names *key_operators;   /* by which their index finds equal values, as SQL that needs no search_path */
    bool has_alterable_key; /* one of them uses an enum or a composite type */
    bool sends_whole_row;   /* it is not partitioned, and its replica identity is FULL */

    Names *columns; /* all of them, in their order */
    Names *generated_columns;

    /* Differs if the table may have been out of the publication for a time. NULL if it is not in it now. */
    char *membership;

    /* These show the changes that send nothing. */
    char *columns_hash;     /* of its columns' entries in the catalog */
    char *types_hash;       /* likewise of the enums and the composite types that they use; NULL if there is none */
    json_t *files;          /* {oid: a text that names its file and its tie to its parent}, for it and its partitions */
    Names *used_partitions; /* the oids of the partitions that did not begin empty, or have been rewritten since */
} LogTable;

/* Returns a new list of LogTable for those of `tables` that exist, which are values of the setting `table`. Fails
 * with ERROR_STALE_PLAN if the publication has been dropped since the session's snapshot was taken. */
GPtrArray *log_tables_describe(Db *db, const Names *tables, const char *publication, GError **error);

static inline bool log_table_is_followed(const LogTable *table)
{
    return table->obstacle == OBSTACLE_NONE && table->membership;
}

/* Return a newly allocated hash of the followed tables: of their memberships alone, or of all that is known of them. */
char *log_tables_hash_members(const GPtrArray *tables);
char *log_tables_hash_all(const GPtrArray *tables);

/* Returns a newly allocated sentence that says why a table that is not followed is polled, and how to change that. */
char *log_table_explain_polling(const LogTable *table, const char *publication);

/* Returns a new list of the columns by which the log tells the table's rows apart, if only `columns` are read. It is
 * empty if equal rows must be counted. Returns NULL if the log cannot be followed without some other column. */
Names *log_table_choose_key(const LogTable *table, const Names *columns);

/* Returns a new sentence for a table that is polled because log_table_choose_key() has found no key. */
json_t *log_table_explain_excluded_key(const LogTable *table);
