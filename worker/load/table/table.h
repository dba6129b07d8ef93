/* The user's table, as one run finds it: whether it exists, who else writes it, and what the target remembers of it.
 *
 * A publish opens a Table for each route, passes it through all of its steps, and saves its record at the end. Tidemark
 * makes the table if it is missing, and never drops or renames it. worker/load/alter/ changes its columns and its key,
 * and worker/load/apply/ its rows.
 *
 * Unless its comment says more, a function here fails only if the database does. */
#pragma once

#include "worker/load/staging/rows.h"
#include "worker/load/table/table_record.h"

/* The column in which `missing: mark` notes when a row left the source. */
#define TABLE_DELETED_AT "_tidemark_deleted_at"

/* The columns in which `mode: history` notes when a version began and ended; see worker/load/apply/by_version.h. */
#define TABLE_VALID_FROM "_tidemark_valid_from"
#define TABLE_VALID_TO "_tidemark_valid_to"

typedef enum {
    DETOUR_NONE,
    DETOUR_ALTER, /* columns are added or renamed in a transaction of their own, and the publish begins again */
    DETOUR_READ,  /* the run is planned again, to look at the source more closely */
} DetourKind;

/* What must happen, outside the publishing transaction, before the publish can go on. */
typedef struct {
    DetourKind kind;

    /* For DETOUR_ALTER. */
    GPtrArray *columns; /* the run's columns */

    /* For DETOUR_READ. */
    ReadDepth depth;
    const char *notice; /* tells the user why. A constant, or NULL */
    bool is_damaged;    /* the record is to say that the table has lost rows */
} Detour;

typedef struct {
    const TableLoad *load;
    GPtrArray *columns; /* NULL if the table does not exist, or has not been opened */
    TableRecord record; /* changed here as the publish goes on, and stored by table_save() */

    /* The table as the run found it. */
    Names *lost_columns;    /* the columns that the last run loaded, and that have been dropped since */
    int64_t deleted_tuples; /* how many rows have been deleted from it, by PostgreSQL's statistics */
    bool existed;
    bool was_empty;        /* also true if it did not exist */
    bool is_table;         /* and not some other relation of that name, such as a view */
    bool is_ours;          /* this collection made it, or its Collection.backfill_partner did */
    bool has_comment;      /* its comment ends in the sentence from table_record_comment() */
    bool has_deleted_at;   /* it has the column TABLE_DELETED_AT */
    bool has_versions;     /* it has the columns TABLE_VALID_FROM and TABLE_VALID_TO */
    bool has_new_file;     /* it is stored in another file than after the last run */
    bool has_side_effects; /* a trigger, a rule or a foreign key may change more of it than a statement says */

    /* How it is watched; see damage.h. */
    bool is_unscanned;     /* this run has left the scan to a later one */
    bool notes_own_writes; /* so that no scan need follow this run's changes */

    /* How it is published. */
    bool may_alter_apart;     /* adding or renaming columns may take DETOUR_ALTER */
    struct JointWrite *joint; /* for a table that foreign keys link to others of its set; or NULL */
    Detour detour;            /* set by table_take_detour() */

    /* The other collections that have written it. */
    char *other_writer;      /* the name of one that has written within this route's scope, or NULL */
    json_t *others_columns;  /* an array of the columns that they have loaded, or NULL */
    Names *others_not_null;  /* the columns that they have made NOT NULL, or NULL */
    bool is_shared;          /* there is one, in any scope */
    bool has_writer_of_set;  /* one in this route's scope is a table of a table set */
    bool has_only_namesakes; /* each one in this route's scope is its namesake in another installation */

    /* What this publish has done to the table. */
    bool is_altered;         /* its rows have been written other than by applying the run's */
    bool is_locked;          /* table_lock_out_readers() has succeeded */
    bool is_rewritten;       /* a change of type has written all of its rows anew */
    bool has_new_masks;      /* remask_begin() has found values of other masks, so an equal etag proves nothing */
    bool wants_primary_key;  /* rekey_finish() is to add one */
    Names *added;            /* the run's columns that its earlier rows may have no value in */
    Names *pending_not_null; /* the columns that are to become NOT NULL after the commit, or NULL */
} Table;

/* Waits until no other publish is writing any of the run's tables, and keeps others out until the transaction ends. */
bool table_lock_all(const TargetSession *session, GError **error);

/* Returns a new Table for the load, without its columns. The table need not exist. If it has been truncated, replaced
 * or emptied since the last run, or has lost a column, the record has `lost_rows`. Fails with a config error if the
 * name belongs to something that is not a table. */
Table *table_describe(const TableLoad *load, GError **error);

/* As table_describe(), within a transaction. Also reads the columns, and keeps others from changing them. */
Table *table_open(const TableLoad *load, GError **error);

void table_free(Table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)

/* Replaces Table.columns with the columns that the table has now. */
bool table_read_columns(Table *table, GError **error);

/* Locks readers out until the transaction ends, without having them queue while it waits for the lock. Fails if the
 * table stays in use for half of the collection's timeout, or for ten minutes. */
bool table_lock_out_readers(Table *table, GError **error);

/* Sets Table.detour and `error`, and returns false, so that the publish is rolled back and then takes the detour. */
bool table_take_detour(Table *table, Detour detour, GError **error);

/* Sets `*can_rename` if a table that is renamed into place would be as good as one that is created there. It would not
 * if it missed the schema's default privileges, or if its rows bypassed logical replication. */
bool table_can_rename_from_staging(const Table *table, bool *can_rename, GError **error);

/* Makes the table, and its schema if need be, with the columns of `rows` and no key yet. It is empty unless `from_rows`
 * is set. Then the table that holds the rows loses its tags and is renamed, and Rows.relation no longer exists. */
bool table_create(Table *table, const Rows *rows, bool from_rows, GError **error);

/* Returns a new list of the rows' columns, in the order in which runs first brought them. If the rows have no columns,
 * it lists those of the last run. */
Names *table_list_loaded(const Table *table, const Rows *rows);

/* Returns a new {id: column}, with an id for each of the source's columns; see Stream.column_ids. It is empty for a
 * route whose transform makes other columns. */
json_t *table_list_column_ids(const TableLoad *load);

/* Returns a new {field: column} for those of a typed source's columns whose values reach one of the `incoming` columns
 * as they are, with no mask and no transform. */
json_t *table_map_unchanged_fields(const TableLoad *load, const GPtrArray *incoming);

/* Tells the user `notice`, unless an earlier run has. */
void table_notice_once(Table *table, const char *notice);

/* Stores the record, with what the run's rows say about the columns and the key. Call it after the rows are written. */
bool table_save(Table *table, const Rows *rows, GError **error);

/* Returns the column that is set in the rows which a table keeps though the source no longer has them, or NULL if it
 * keeps no such rows. */
const char *table_end_column(bool keeps_history, bool marks_rows);

/* Returns a condition for the rows of `t` that are within `scope`, which is {column: value} or NULL. It is false for
 * those that have a value in `end_column`, which is from table_end_column() or NULL. Newly allocated. */
char *table_own_rows_sql(const json_t *scope, const char *end_column);

/* Returns a condition for the rows of `t` that are within the route's scope, and are neither old versions nor marked as
 * deleted by the route. Newly allocated. */
char *table_live_rows_sql(const Table *table);
