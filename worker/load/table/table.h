/* The user's table, as one run finds it: whether it exists, who else writes it, and what the target remembers of it.
 *
 * Tidemark makes the table if it is missing, and never drops or renames it. alter.h changes its columns, and rekey.h
 * its key. */
#pragma once

#include "worker/load/staging/rows.h"
#include "worker/load/table/table_record.h"

/* The column in which `missing: mark` notes when a row left the source. */
#define TABLE_DELETED_AT "_tidemark_deleted_at"

/* What must happen, outside the publishing transaction, before the publish can go on. */
typedef struct {
    enum {
        DETOUR_NONE,
        DETOUR_ALTER, /* columns are added or renamed, and the publish begins again */
        DETOUR_READ,  /* the run is planned again */
    } kind;

    GPtrArray *columns; /* for DETOUR_ALTER, the run's columns */

    /* For DETOUR_READ. */
    ReadDepth depth;
    const char *notice; /* a constant; may be NULL */
    bool is_damaged;
} Detour;

typedef struct {
    const TableLoad *load;
    GPtrArray *columns; /* NULL if the table does not exist, or has not been opened */
    TableRecord record; /* changed here as the publish goes on, and stored by table_save() */

    /* As the run found the table. */
    bool existed, was_empty;
    bool is_ours;     /* this collection or its partner made it */
    bool has_comment; /* the one from table_record_comment() */
    bool has_mark;
    bool is_shared;          /* another collection has written it, in any scope */
    char *other_writer;      /* the name of another collection that has written within this one's scope, or NULL */
    bool has_only_namesakes; /* every such writer is a collection of this name, in another installation */
    json_t *others_columns;  /* the columns that other collections load */
    int64_t deleted_tuples;  /* by PostgreSQL's statistics */

    /* What this publish has done to it. */
    json_t *added;     /* the run's columns that its earlier rows may have no value in */
    bool is_altered;   /* its rows have been written other than by applying the run's */
    bool is_locked;    /* against readers */
    bool is_rewritten; /* by a change of type */
    bool wants_primary_key;

    bool may_alter_apart; /* new columns may take DETOUR_ALTER */
    Detour detour;
} Table;

/* Waits for any other publish to the run's tables, and in one order, so that no two can deadlock. */
bool tables_lock(const TargetSession *session, GError **error);

/* Finds out about the table of the load's present route, without its columns. If the table has been truncated,
 * replaced or emptied since the last run, or has lost a column, the record has `lost_rows`. */
Table *table_describe(const TableLoad *load, GError **error);
/* As table_describe(), within a transaction. Also reads the columns, and keeps others from changing them. */
Table *table_open(const TableLoad *load, GError **error);
void table_free(Table *target);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)

bool table_read_columns(Table *target, GError **error);

/* Locks readers out until the transaction ends, without having them queue while it waits for the lock. */
bool table_lock_out_readers(Table *target, GError **error);

/* Sets the detour and `error`, and returns false, so that the publish is rolled back. */
bool table_take_detour(Table *target, Detour detour, GError **error);

/* Whether a table that is renamed into place would be as good as one created there. It would miss
 * the schema's default privileges, and its rows would bypass logical replication. */
bool table_can_rename_from_staging(const Table *target, bool *can, GError **error);

/* Makes the table, with the columns of `rows` and no key yet: empty, or if it `adopts` them, out of their own. */
bool table_create(Table *target, const Rows *rows, bool adopts, GError **error);

/* The names of the rows' columns, in the order in which runs first brought them. Newly made. */
json_t *table_list_loaded(const Table *target, const Rows *rows);

/* Returns {id: column} for the columns that are the source's own. It is empty for a route whose transform makes them.
 */
json_t *table_list_column_ids(const TableLoad *load);

/* Stores the record, with what the run's rows say about the columns and the key. */
bool table_save(Table *target, const Rows *rows, GError **error);

/* SQL that is true for the rows of `t` that are within `scope`, which may be NULL, and with `marks` not marked. */
char *table_own_rows(const json_t *scope, bool marks);
/* That condition for the load's present route, where rows are marked if the route says so. Newly allocated. */
char *table_live_rows(const Table *target);
