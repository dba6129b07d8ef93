/* A plan says how one run reads its source: in which batches, what the rows look like, and what can be trusted of them.
 *
 * A connector fills it in, in its `batches` hook. The coordinator stores it with the run, and gives it to every later
 * task. So publishing reads the same struct that the connector filled in, perhaps on another worker. */
#pragma once

#include "common/protocol/accumulator.h"

/* These numbers are stored. */
typedef enum {
    ROWS_JSON,        /* a JSON object; the columns are inferred */
    ROWS_COPY_TEXT,   /* a line of COPY's text format, with no newline */
    ROWS_COPY_BINARY, /* the fields of a row of COPY's binary format, with no count in front */
} RowFormat;

/* A column of rows in one of the COPY formats. */
typedef struct {
    char *name;
    Names *types; /* PostgreSQL types, in order of preference. Staging takes the first that the target has too */

    /* What the source's table says of the column. */
    bool is_not_null;
    char *comment; /* or NULL */
} SourceColumn;

/* A secondary index of a PostgreSQL table. */
typedef struct {
    char *name;
    char *definition;         /* all that follows the table's name in CREATE INDEX, as USING btree (a, lower(b)) */
    Names *columns;           /* all that it uses, also in expressions */
    bool has_expressions;     /* or a WHERE */
    bool calls_own_functions; /* one that is neither built in nor an extension's */
} SourceIndex;

extern const Codec SOURCE_INDEX_CODEC;

/* What a source says about a field of its JSON rows, so that this need not be inferred. */
typedef struct {
    char *name;
    char *type;           /* a PostgreSQL type, or NULL to infer it after all */
    char *expected_type;  /* with no `type`: that of a new column, if the values bear it out; or NULL */
    char *default_json;   /* the value for a row that lacks the field, as JSON text; or NULL */
    bool empty_is_null;   /* the source writes "" for a value that it does not have */
    bool is_epoch_millis; /* a number stands for a time, in milliseconds since 1970 */
} DeclaredField;

/* A set of rows with one list of columns. Each stream of a plan has a staging table of its own. */
typedef struct {
    char *name; /* the table of the route that loads it. The first stream needs none, and goes to every other route */
    RowFormat format;
    GPtrArray *columns;    /* of SourceColumn, for the COPY formats */
    GPtrArray *declared;   /* of DeclaredField, for JSON */
    Names *derived;        /* fields that the connector makes up, and that the source's etag knows nothing of */
    Names *key;            /* the source's own key, which serves a collection that names none */
    bool key_is_unique;    /* `key` is never NULL, and never the same in two rows of this read */
    Names *change_key;     /* for a table in a log, what tells its rows apart there. NULL if all columns do */
    json_t *tombstones;    /* a match for the rows that remove their keys; see plan_expect_tombstones(). Or NULL */
    char *tombstone_field; /* if that match only asks whether a record has a value for one of its fields, the field */

    /* Each row's number says which file, and which line of it, the row is from. The rows of a file replace those that
     * the file gave before. See ROW_NUMBER(). */
    bool has_files;

    /* Each row's number is ROW_NUMBER(n, offset), for the nth of these names, such as "partition 0". Or NULL. */
    Names *partition_names;

    /* Each row has Row.sent_at_ms, by which the versions of a key in different partitions are ordered. The format must
     * not be binary. See worker/load/transform/partition_order.h. */
    bool has_send_times;

    /* The rows are JSON, and may have the marks ROW_UNCHANGED and ROW_TRUNCATE. */
    bool has_change_events;

    /* The format is one of COPY's, and a row may have Row.misfits. */
    bool may_have_misfits;

    /* A column that has two `types` has a narrow one first, and then a wider one. The runner keeps one of them; see
     * worker/load/staging/type_width.h. This is not stored. */
    bool has_narrow_types;

    /* The runner takes the collection's excluded fields out of the rows; see worker/task/field_filter.h. */
    bool is_filtered;
    json_t *dropped_places; /* of those fields in the connector's binary rows, from 0 and in order; or NULL */

    /* The runner applies the collection's masks to the rows. */
    bool is_masked;
    json_t *masked_types; /* {column: its type in the connector's rows} of the typed columns that are masked; or NULL */

    /* {column: id}, where the source can tell that a renamed column is still the same one; else NULL. An id is a string
     * that no other column of any table or server has. */
    json_t *column_ids;

    char *comment;           /* on the source's table; or NULL */
    GPtrArray *indexes;      /* of SourceIndex; empty unless a route has `indexes` */
    Names *triggers;         /* the triggers and rules of the source's table and of its partitions; or NULL */
    Names *made_type_fields; /* the columns that are staged in a type that Tidemark has made; or NULL */

    /* The number of columns. The runner sets it, and a plan that was stored by release 0.1.0 has it alone. */
    int64_t width;

    /* These are needed only until staging has been made, and are not stored. Any may be NULL. */
    json_t *type_layers;     /* {type: layers} of enums and domains; see migrations/target/functions/types.sql */
    char *source_schema;     /* of a PostgreSQL table or view */
    json_t *type_signatures; /* from type_signature_find_all(), if any of the columns' types is not built in */
    char *source_table_id;   /* for a PostgreSQL table, from fence_identify_table() */
} Stream;

/* What may be wrong with the rows of a read, and what is sure to be right. Publishing corrects for each. */
typedef struct {
    bool batches_overlap;     /* two batches of one overlap group may both bring a row */
    bool repeats_last_run;    /* an incremental read may bring again what the one before it brought */
    bool may_miss_moved_rows; /* a row that moves during the read may go unseen, so one absence proves nothing */
    bool newest_row_first;    /* within a batch, an earlier row is the newer version */

    /* The rows are those of a database at one moment, so two rows with one key are not two versions of one row. */
    bool is_snapshot;

    /* The source is a table or a materialized view, so a row that it lacks has been deleted. The `read` hook of such a
     * plan must serve Batch.unread. */
    bool is_table;

    /* A new or changed row may be left unread, as when it is committed after its watermark's lookback has passed. The
     * runner then asks for the keys and watermarks of the unread rows, and reads everything if one is unknown to it. */
    bool may_miss_late_rows;

    /* The rows are typed, but their watermarks are no surer than those of JSON rows: an older version of a row may come
     * in a later run, and a text may spell a number or a time. */
    bool has_loose_watermarks;

    /* The source forgets its tombstones, but drops a key for no other reason, as a compacted topic does. So a row that
     * a complete read lacks has been deleted. */
    bool keeps_every_key;

    /* The read is of a table's log. It brings each changed row once, and serves only UNREAD_DELETED. With no
     * Stream.change_key, it brings the rows that the table has gained, and an update is one gained and one deleted. */
    bool lists_deleted_rows;

    /* The read ends at an earlier moment than the present, and a plan that is made again would not. */
    bool ends_in_past;

    /* The first batch also lists every change since the last run; see worker/interface/row_state.h. */
    bool lists_states;

    /* A route keeps history and the table is in the source's log. So the user must be told unless states are listed. */
    bool has_log;

    bool reads_only_changes; /* the read brings the changed rows alone, and not every row from some watermark on */
    bool can_hash_rows;      /* the `read` hook can serve UNREAD_HASHED */
} ReadTraits;

/* What each batch is to report about the rows that it leaves unread; see UnreadRows. These numbers are stored. */
typedef enum {
    UNREAD_IGNORED,
    UNREAD_COUNTED, /* their number */
    UNREAD_LISTED,  /* the values of some columns of each */
    UNREAD_HASHED,  /* one bigint for each: PostgreSQL's hashtextextended(ROW(columns)::text, 0) */
    UNREAD_DELETED, /* nothing about them, but the values of some columns of each row that has been deleted */
} UnreadDetail;

typedef struct {
    /* The batches. Their specs and their context mean something only to the connector. */
    json_t *batches;         /* a spec for each, in source order. They are stored apart, so later tasks see none */
    json_t *context;         /* an object that every batch is given */
    int64_t closing_batches; /* how many of the last batches must wait until all others are done */

    /* Merged before any batch's. It has the run's bounds, and the state known by now. Later tasks see it empty. */
    Accumulator *accumulator;

    Names *notices; /* sentences for the user */

    /* The source's time at planning, if a route keeps history by the commit times in the source's log. Else NULL. */
    char *source_time;

    bool is_incremental;        /* a later run will read only what is new. Set already if there is a watermark */
    bool ignores_checkpoint;    /* the checkpoint no longer fits the source, so this run reads everything */
    bool needs_snapshot_holder; /* the `hold` hook must be called until the last batch has been read */
    bool needs_one_batch;       /* of a table set: one batch must plan all tables. This is not stored */
    bool runs_backfill;         /* there are no batches, and the collection's `backfill` runs in their place */

    ReadTraits traits;
    GPtrArray *streams; /* of Stream. There is always at least one */

    /* The runner sets these, after the connector has had its turn. */
    bool has_merge_hook;
    UnreadDetail unread_detail;
    Names *unread_columns;     /* of the first stream, for a detail that makes a list */
    json_t *staged_type_parts; /* from type_parts_list(), for the staging tables as they were made; NULL if none */
    char *kept_staging;        /* the table that it has borrowed; see worker/load/staging/kept_staging.h. Or NULL */
} Plan;

DECLARE_CODEC(Plan, plan, PLAN_CODEC)
extern const Codec SOURCE_COLUMN_CODEC;
extern const Codec STREAM_CODEC;

/* Adds a stream with no columns, and returns it. The plan owns it. `name` may be NULL for the first. */
Stream *plan_add_stream(Plan *plan, const char *name);

/* The first stream, which for most connectors is the only one. */
Stream *plan_stream(const Plan *plan);

/* Each adds to the stream, and returns what it added so that the caller can fill in more. They copy their arguments. */
SourceColumn *stream_add_column(Stream *stream, const char *name, const char *type);
DeclaredField *stream_declare_field(Stream *stream, const char *name, const char *type);

/* Each frees an element of the stream's list, and moves those after it up. */
void stream_remove_column(Stream *stream, unsigned index);
void stream_remove_declared(Stream *stream, unsigned index);

/* Returns NULL if the source says nothing about the field. */
const DeclaredField *stream_find_declared(const Stream *stream, const char *name);

/* The names of its columns, as a new list. */
Names *stream_list_column_names(const Stream *stream);

/* Its columns as a new JSON array of {name, types}, and the reverse, which replaces them. */
json_t *stream_encode_columns(const Stream *stream);
bool stream_decode_columns(Stream *stream, const json_t *columns, GError **error);
