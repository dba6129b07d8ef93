/* A run's rows on their way from staging to one table.
 *
 * The rows stay in the database, and a Rows says where they are: in a table, the *base*, as changed by a list of
 * *steps*. A step filters the rows, or selects other columns from them. Adding one runs nothing. It only wraps the
 * query so far in another. For example:
 *
 *                                     Rows.relation, in short
 *     rows_new()                      staging
 *     rows_filter("price > 0")        (SELECT * FROM staging source WHERE price > 0)
 *     rows_select("id, price * 2")    (SELECT id, price * 2, TAGS FROM (SELECT * FROM staging ...) source)
 *     rows_rebase(converted)          converted
 *
 * Before the last of these, convert.h has run the query and stored its outcome in a scratch table. If an expression
 * fails on some row, rows_within() runs the same steps on ever smaller ranges of the base, until that row is found.
 *
 * Beside its columns a row has *tags*, which tell about the row, and never reach the user's table. Every row is tagged
 * with its batch, its attempt and its number. By those it can be traced back to the source's row in Rows.origin,
 * whatever the steps have made of it. Other tags are added as needed, each as an expression on the present columns:
 *
 *     tags["_tidemark_deleted"] = "(op = 'D')"
 *
 * The next rows_select() may leave out the column `op`. So it selects `(op = 'D') AS _tidemark_deleted` too, and from
 * then on the tag's SQL is merely its name.
 *
 * In the end the rows are in a table, with the types of the user's table, and each key or row is there only once.
 *
 * Every function here that returns SQL returns it newly allocated. */
#pragma once

#include "worker/load/core/column.h"

/* The tags that rows carry only in some runs. */
#define ROWS_TOMBSTONE "_tidemark_deleted" /* true for a row that removes its key from the table */
#define ROWS_FIELDS "_tidemark_fields"     /* the fields that a patch has, as a jsonb array; NULL for all */
#define ROWS_OUTPUT "_tidemark_output"     /* numbers the rows in the order in which a transformer gave them */
#define ROWS_VERSION "_tidemark_version_"  /* followed by a number from 0: the value of that watermark field */

/* A column of converted rows, with the reason why a row is rejected, or NULL. A row that has a reason is a placeholder,
 * with no values but its key; see worker/load/table/dead_letter.h. */
#define ROWS_REASON "_tidemark_reason"

typedef struct {
    const TableLoad *load;

    /* Where the rows are. */
    const char *origin; /* the table that has the source's rows whole: staging, or a scratch table in its place */
    const char *base;   /* the table that the steps begin from */
    char *steps;        /* a query in parentheses, which calls the base _tidemark_base; NULL if there are no steps */
    char *relation;     /* SQL to select the rows from: the base, or a query in parentheses if there are steps */

    /* What a row of `relation` has. */
    GPtrArray *columns; /* NULL while they are not known, as for a JSON source that has given no rows */
    json_t *tags;       /* {tag: SQL for its value} */
    json_t *versions;   /* {tag: whether it is text from JSON} for the ROWS_VERSION tags that order a key's versions */
    Names *key;         /* the columns that identify a row; empty if rows are not matched by key */
    Names *watermark;   /* the columns that hold the source's watermarks; empty if the route changes the columns */
    Names *traced_watermark; /* as `watermark`, but with those too that a transform passes on unchanged */

    /* A route infers fields from the source's JSON records, and again from the output of each transformer. This array
     * has a {field: JsonKind bits} for each of those places, in order, which includes what earlier runs saw there. */
    json_t *fields;
    size_t next_fields_index; /* see rows_advance_fields() */

    /* Scratch tables, each NULL until it is needed. */
    const char *file_hashes; /* the rows that each file gives; see worker/load/table/file_rows.h */
    const char *rejects;     /* the rejected rows; see worker/load/table/dead_letter.h */

    bool may_have_lowered_watermark; /* see file_rows_note_outranked() */
    bool remembers_messages;         /* Policy.remembers_messages, for worker/load/transform/partition_order.h */

    /* Each row is counted in one of the first five. What a step leaves out is counted once the step has run. */
    int64_t count;      /* are still on their way */
    int64_t skipped;    /* were left out by a match, a condition or a transformer */
    int64_t superseded; /* were dropped for a newer version, or as a copy */
    int64_t unchanged;  /* were dropped because the table is known to have them */
    int64_t rejected;   /* are to become dead letters */
    int64_t tombstones; /* how many of `count` rows_drop_tombstones() has removed */
    int64_t added;      /* the rows that transformers have made, beyond one for each that they were given */
} Rows;

/* Returns the `count` rows of the load's staging table, with no columns yet. `fields` is the Rows.fields that the last
 * run left, or NULL, and is copied. */
Rows *rows_new(const TableLoad *load, int64_t count, const json_t *fields);
void rows_free(Rows *rows);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rows, rows_free)

/* Replaces the rows' columns with `columns`, which is taken over. Returns false if that is NULL. */
bool rows_set_columns(Rows *rows, GPtrArray *columns);

/* Returns the entry of Rows.fields for the next place where fields are inferred, for Records.known. Borrowed. */
json_t *rows_advance_fields(Rows *rows);

/* Adds a step that selects `list`, which may be empty, and the tags. In `list` the row is called `source`. The caller
 * must keep Rows.columns in step. */
void rows_select(Rows *rows, const char *list);

/* Adds a step that keeps the rows which meet `condition`. In `condition` the row is called `source`. */
void rows_filter(Rows *rows, const char *condition);

/* Returns a query in parentheses that runs the steps on only those rows of the base that meet the condition `range`. */
char *rows_within(const Rows *rows, const char *range);

/* Forgets the steps, and goes on from `table`, in which the caller has stored their outcome. It borrows the name. */
void rows_rebase(Rows *rows, const char *table);

/* Returns a select list that gives each tag under its name. */
char *rows_list_tags(const Rows *rows);

/* Returns SQL for a number by which a watermark that is the SQL `text` can be compared. It is NULL for a text that is
 * neither a time nor a number. */
char *rows_comparable_text_sql(const char *text);

/* Returns an ORDER BY list that puts the newest version of a key first: by the watermarks, and then by the order in
 * which the source gave the rows. */
char *rows_newest_first_sql(const Rows *rows);

/* Returns a condition for the rows that have a watermark above its value in `positions`, which is {field: value}. If
 * the rows carry no watermark, it is true for all. */
char *rows_are_newer_sql(const Rows *rows, const json_t *positions);

/* Returns SQL for what the column `name` of the table's row `t` is to become, given the run's row `s`. That is the
 * value in `s`, unless `s` is a patch that lacks the field. `name` must be one of the rows' columns. */
char *rows_new_value_sql(const Rows *rows, const char *name);

/* Returns SQL for the number of the chain that a row's batch belongs to; see BatchResult.chain. Equal rows within one
 * chain are really several rows. If batches do not overlap, all rows count as one chain. */
char *rows_chain_sql(const Rows *rows);

/* Returns SQL for a short value that is equal only for rows of `alias` that agree in all of `columns`. */
char *rows_hash_sql(const char *alias, const Names *columns);

/* The functions below run statements, and need a relation that is a table: one with no steps. */

/* Deletes all but the newest version of each key, and counts them as superseded. */
bool rows_drop_older(Rows *rows, GError **error);

/* For rows with no key, deletes the copies that overlapping batches have brought, and counts them as superseded.
 * `row_hash` is SQL on the row `s`, and is equal for equal rows. */
bool rows_drop_overlap(Rows *rows, const char *row_hash, GError **error);

/* Deletes the tombstones, and sets Rows.tombstones. Rows.count stays as it is. */
bool rows_drop_tombstones(Rows *rows, GError **error);

/* Drops all of Tidemark's own columns, so that the rows' table can become the user's. */
bool rows_drop_tags(const Rows *rows, GError **error);

/* Fails with ERROR_DATA, naming a key, if two rows have it. With `may_be_equal`, rows that agree in all columns may. */
bool rows_check_unique_keys(const Rows *rows, bool may_be_equal, GError **error);

/* Fails with ERROR_DATA, naming a key, if two items of `for_each` have different rows under it. Of each item only the
 * newest version counts, and only if it is no tombstone. `key` is a list of expressions on the row `s`, and `row_hash`
 * is one that is equal for equal rows. The relation may have steps. */
bool rows_check_items_agree(const Rows *rows, const char *key, const char *row_hash, GError **error);
