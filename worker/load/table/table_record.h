/* What the target remembers about one collection's dealings with one table: its row of tidemark_load.writer.
 *
 * The record changes in the same transaction as the table's rows. It is kept in the target so that it outlives
 * Tidemark's own database. table_describe() reads it, the steps of a publish change it in memory, and table_save()
 * stores it. */
#pragma once

#include "worker/load/core/target_session.h"

/* Whether a row that is in the table, but not in the source, may be deleted without a setting that says so. */
typedef enum {
    STANDING_UNKNOWN,  /* there is no record, or it is from version 1 of the schema, which did not say */
    STANDING_MIRROR,   /* yes: the table has held nothing but the source's rows */
    STANDING_UNPROVEN, /* the table may be someone's archive, so the run fails and asks */
    STANDING_FOREIGN,  /* no: the table is the user's, and had other rows first */
} Standing;

/* In place of a number of rows. It is stored as NULL. */
enum { ROWS_UNKNOWN = -1 };

typedef struct {
    bool exists;    /* the collection has written the table before. If not, the other members are empty */
    bool created;   /* the collection made the table */
    bool left_rows; /* the table had rows after the last run */
    bool lost_rows; /* the table has been damaged, and no complete read has repaired it yet */
    Standing standing;
    char *identity; /* the RunContext.identity of the last run, or NULL */

    /* The columns. */
    json_t *made;       /* {column: type} of the columns that the collection made, and may therefore change */
    json_t *fields;     /* the Rows.fields of the last run */
    Names *loaded;      /* the columns that the last run brought; NULL before the first */
    Names *ever_loaded; /* the columns that hold values from the source, even if it no longer has them */
    json_t *column_ids; /* {id at the source: column}, by which a renamed column is known again */
    Names *key;         /* the columns that the last run matched rows by; NULL if that is not known */

    /* The setting `mask`; see worker/load/alter/remask.h. */
    json_t *masks;      /* {entry: a fingerprint of its method and key} of those that the table's rows have */
    Names *found_masks; /* the entries that have ever met their field in a JSON record */

    /* What has been carried over from the source's table; see worker/load/alter/. */
    Names *not_null;     /* the columns that the collection has made NOT NULL, or is about to */
    bool lacks_not_null; /* some of those have yet to become so */
    json_t *comments;    /* {column: comment} as the source had them, with the table's own under the empty name */
    Names *indexes;      /* the definitions of the indexes that the collection has made */
    bool lacks_indexes;  /* some had to be left for the next run */
    Names *told;         /* the notices that are not to be repeated; see table_notice_once() */

    /* What the next run compares the source with; see worker/load/mirror/mirror.h. */
    int64_t source_rows; /* how many rows the source had at the last run, or ROWS_UNKNOWN */
    ReadDepth next_read; /* how closely the next run must look */
    char *next_notice;   /* why next_read is READ_ALL, for the user; or NULL */

    /* What the next run compares the table with; see damage.h. */
    int64_t table_rows;     /* or ROWS_UNKNOWN */
    int64_t deleted_tuples; /* PostgreSQL's count of the table's deleted rows, when `table_rows` was last counted */
    json_t *known_writes;   /* {horizon, xids}; NULL unless the table is watched for others' writes */
    json_t *type_parts;     /* from type_parts_list(); likewise */
    int64_t scan_due_ms;    /* from damage_schedule_scan(), or 0 */

    bool has_images; /* each loaded row has a remote image; see worker/load/write_back/two_way_ids.h */
} TableRecord;

/* Fills `record` from a row of tidemark_load.writer, as JSON. With a NULL row, gives the record of a collection that
 * has not written the table. Fails if a member has the wrong type. Either way, the caller must clear the record. */
bool table_record_read(TableRecord *record, const json_t *row, GError **error);

/* Frees what a record owns. */
void table_record_clear(TableRecord *record);

/* Stores the record of the load's table, which must exist. With it goes what table_describe() needs to notice damage:
 * whether the table has rows, its file, and its columns' numbers. */
bool table_record_write(const TableLoad *load, const TableRecord *record, GError **error);

/* Looks for a record of the load's table that has come loose from it, and attaches it again. A record comes loose when
 * the table is restored from a dump or replaced by another, and when Tidemark's own database is new. See
 * migrations/target/functions/reclaim.sql. */
bool table_record_reclaim(const TableLoad *load, GError **error);

/* Changes the stored record, so that the next plan looks as closely as `depth` and tells the user `notice`, which may
 * be NULL. With `lost_rows`, also notes that the table is damaged. */
bool table_record_ask_for_read(const TableLoad *load, ReadDepth depth, const char *notice, bool lost_rows,
                               GError **error);

/* Returns the sentence that ends a table's comment, and marks it as made by this collection. Unlike the record, it
 * travels with a dump of the table. Newly allocated. */
char *table_record_comment(const TableLoad *load);
