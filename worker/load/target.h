/* The user's table, within a publishing transaction: making it, and fitting it to a run's columns.
 *
 * It is never dropped or renamed, and no column is removed. A column's type changes only if Tidemark
 * chose it, and only to one that holds every value that is there. */
#pragma once

#include "worker/load/rows.h"

/* The column in which `missing: mark` notes when a row left the source. */
#define TARGET_MARK "_tidemark_deleted_at"

typedef struct {
    const Load *load;
    GPtrArray *columns; /* NULL while the table does not exist */
    bool created;       /* by this collection, or its partner */
    bool has_mark, is_shared;
    char *other_writer; /* the name of another collection that has written within this one's scope, or NULL */
    json_t *fields;     /* as Rows.fields */
    json_t *loaded;     /* the columns that its last run brought; NULL before its first */
    json_t *made;       /* {name: type} of the columns made or widened just now */
    json_t *added;      /* the names of the run's columns that its earlier rows may have no value in */
} Target;

/* Waits for any other publish to the run's tables, and in one order, so that no two can deadlock. */
bool targets_lock(Load *load, GError **error);

/* The table of the route in hand. */
Target *target_open(const Load *load, GError **error);
void target_free(Target *target);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Target, target_free)

/* Whether a table that is renamed into place would be as good as one created there. It would miss
 * the schema's default privileges, and its rows would bypass logical replication. */
bool target_can_adopt(const Target *target, bool *can, GError **error);

/* Makes the table, with the columns and the key of `rows`: empty, or if it `adopts` them, out of their own. */
bool target_create(Target *target, const Rows *rows, bool adopts, GError **error);

/* Adds and widens columns. */
bool target_fit(Target *target, const Rows *rows, GError **error);
bool target_ensure_mark(const Target *target, GError **error);

/* The names of the rows' columns, in the order in which runs first brought them. Newly made. */
json_t *target_list_loaded(const Target *target, const Rows *rows);
/* Notes that this collection has written the table. */
bool target_record(const Target *target, const Rows *rows, GError **error);

/* SQL that is true for the rows of `t` that are within `scope`, which may be NULL, and with `marks` not marked. */
char *target_own_rows(const json_t *scope, bool marks);
