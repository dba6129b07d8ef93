/* What the target remembers about one collection's dealings with one table: its row of tidemark_load.writer.
 *
 * The record changes in the same transaction as the table's rows. It is kept in the target so that it outlives
 * Tidemark's own database. */
#pragma once

#include "worker/load/core/target_session.h"

/* Whether a row that is in the table, but not in the source, may be deleted without a setting that says so. */
typedef enum {
    STANDING_UNKNOWN,  /* the record is from version 1 of the schema, which did not say */
    STANDING_MIRROR,   /* yes: the table has held nothing but the source's rows */
    STANDING_UNPROVEN, /* the table may be someone's archive, so the run fails and asks */
    STANDING_FOREIGN,  /* no: the table is the user's, and had other rows first */
} Standing;

enum { ROWS_UNKNOWN = -1 };

typedef struct {
    bool exists;
    bool created;   /* the collection made the table */
    bool left_rows; /* the table had rows after the last run */
    bool lost_rows; /* the table has been damaged, and no complete read has repaired it yet */
    Standing standing;
    char *identity; /* of the settings of the last run */

    json_t *made;        /* {column: type} of the columns that the collection made, and may therefore change */
    json_t *fields;      /* as Rows.fields */
    json_t *loaded;      /* the columns that the last run brought; NULL before the first */
    json_t *ever_loaded; /* the columns that hold values from the source, even if it no longer has them */
    json_t *column_ids;  /* {id at the source: column} */
    json_t *key;         /* the columns that the last run matched rows by; NULL if that is not known */

    int64_t source_rows; /* how many rows the source had at the last run, or ROWS_UNKNOWN */
    ReadDepth next_read;
    char *next_notice; /* why next_read is READ_ALL, for the user */

    /* See damage.h. */
    int64_t table_rows; /* or ROWS_UNKNOWN */
    int64_t deleted_tuples;
    json_t *known_writes; /* NULL unless the table is watched for others' writes */
} TableRecord;

/* Decodes a row of tidemark_load.writer. With NULL, gives the record of a collection that has not written the table. */
TableRecord table_record_from_json(const json_t *row);
void table_record_clear(TableRecord *record);

/* Stores the record for the load's present table, which must exist, together with how that table is stored now. */
bool table_record_write(const TableLoad *load, const TableRecord *record, GError **error);

/* Looks for a record of the load's present table that has come loose from it, and attaches it again. That happens
 * when the table is restored from a dump or replaced by another, and when Tidemark's own database is new. */
bool table_record_reclaim(const TableLoad *load, GError **error);

/* Has the next plan look as closely as `depth`, and tell the user `notice`, which may be NULL. */
bool table_record_ask_for_read(const TableLoad *load, ReadDepth depth, const char *notice, bool lost_rows,
                               GError **error);

/* The comment that marks a table as made by this collection. It travels with a dump of the table. Newly allocated. */
char *table_record_comment(const TableLoad *load);
