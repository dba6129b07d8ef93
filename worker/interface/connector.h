/* The one interface between Tidemark and the systems that it reads.
 *
 * A connector splits a read into batches, moves rows, and classifies its errors. The runner owns
 * everything else: retries, deadlines, staging, counts and checkpoints. Hooks run in a slot, a process
 * that is simply killed when its time is up, so they may block and need not watch for cancellation.
 *
 * To add a connector, define one Connector and list it in registry.c. Those that users write are in kit/. */
#pragma once

#include "common/base/json.h"
#include "common/config/config.h"
#include "worker/db/fence.h"
#include "worker/interface/json_kind.h"

/* What a hook is told, and what it may ask for. The runner owns it, and it lasts for one task. */
typedef struct ConnectorContext {
    const struct Connector *connector;
    const char *name;         /* the connection's */
    const json_t *connection; /* its settings */
    const json_t *settings;   /* the collection's; NULL for ping */
    const json_t *checkpoint; /* where this run starts; NULL for a complete read, or a range */
    const json_t *range;      /* {from, to}, either of which may be absent, in place of a checkpoint; or NULL */
    const json_t *query;      /* of a live read, which may be narrowed by it; else NULL. See live/query.h */
    const char *state_key;    /* for source_seal() */
    Fence fence;              /* for tagging sessions */
    bool must_be_whole;       /* its read may not be cut into several runs, nor miss a row that moves */
    bool one_session;         /* the source has no room for a holder beside a reader, so a plan must not hold */

    /* If the source is a table, every table of the collection follows its deletes. Rows with no key then need not be
     * read in whole ranges of the watermark, because UnreadRows tells the new ones from the old. */
    bool mirrors;

    /* Takes over a question for the coordinator; see coordinator/dispatch/worker_requests.h. NULL where there is none
     * to ask. */
    json_t *(*ask)(const struct ConnectorContext *source, json_t *question, GError **error);
    /* {item: checkpoint}, as earlier runs left them through accumulator_item(). */
    json_t *(*read_positions)(const struct ConnectorContext *source, GError **error);
    /* The different values that `columns` take in the parent's table, as [{column: JSON text}]. */
    json_t *(*read_parents)(const struct ConnectorContext *source, const json_t *columns, GError **error);

    /* [{name, type}] that the collection's fields and columns have had in its target. Only a settled type is given. */
    json_t *(*read_names)(const struct ConnectorContext *source, GError **error);

    /* The version of the PostgreSQL that the rows go to, as in server_version_num; 0 if they go to no target. */
    bool (*read_target_version)(const struct ConnectorContext *source, int64_t *version, GError **error);

    /* The connector's, for what `hold` must keep open. */
    void *state;
    GDestroyNotify free_state;
} ConnectorContext;

typedef enum {
    ROWS_JSON,        /* a JSON object; the columns are inferred */
    ROWS_COPY_TEXT,   /* a line of COPY's text format, with no newline */
    ROWS_COPY_BINARY, /* the fields of a row of COPY's binary format, with no count in front */
} RowFormat;

/* Filled in by the `batches` hook. The JSON members start out empty, and belong to the runner. */
typedef struct {
    json_t *batches;     /* one JSON value for each batch, in source order */
    json_t *context;     /* an object that every batch is given */
    json_t *accumulator; /* merged before any batch's: the run's bound, and state known by now */
    json_t *notices;     /* sentences for the user */
    int closing;         /* how many of the last batches are to wait until all others are done */
    bool incremental;    /* a later run will read only what is new. Set already where there is a watermark */
    bool restarts;       /* the checkpoint no longer fits the source, so this is a complete read */
    bool holds;          /* `hold` is to be called until the last batch has been read */
    bool backfill;       /* there are no batches: the collection's `backfill` is to run in their place */

    RowFormat format;
    json_t *columns;    /* for COPY formats: [{name, types}], with types in order of preference */
    json_t *declared;   /* for JSON: [{name, type, default, empty_is_null, epoch_millis}] of fields not to infer */
    json_t *derived;    /* fields that the connector makes up, and that the source's etag knows nothing of */
    json_t *signatures; /* from signature_find_all(), where any of those types is not built in; else NULL */
    json_t *key;        /* the source's own, for a collection that names none */
    bool key_is_unique; /* `key` is never NULL, and never the same in two rows of this read */
    bool overlaps;      /* two batches of one listing may both deliver a row */
    bool misses_moves;  /* a row that moves during the read may go unseen, so one absence proves nothing */
    bool repeats;       /* an incremental read may bring again what the one before brought */
    bool has_parts;     /* see ROW_NUMBER() */
    const char *place;  /* words for a ROW_NUMBER(), with a %s for the part less one and a %s for the line; or NULL */
    json_t *tombstones; /* a match that stands for `into.deleted`, for a source with tombstones of its own; or NULL */
    bool newest_first;  /* within a batch, an earlier row is the newer */
    json_t *pushed;     /* for a live read, phrases that say what of the query the source is given */
    char *origin;       /* for a PostgreSQL table, from fence_identify_table() */

    /* The rows are those of a database at one moment, so two rows with one key are not two versions of one row. */
    bool is_snapshot;
    /* The source is a table or a materialized view, so a row that it lacks has been deleted. The `read` hook of such a
     * plan must serve Batch.unread. */
    bool is_table;
    /* A new or changed row may be left unread, as when it is committed after its watermark's lookback has passed. The
     * runner then asks for the keys and watermarks of the unread rows, and reads everything if one is unknown to it. */
    bool may_miss_late_rows;
    /* The read brings the changed rows alone, and not every row from some watermark on. */
    bool reads_only_changes;
    /* The `read` hook can serve UNREAD_HASHED. */
    bool can_hash_rows;
    /* {column: id}, where the source can tell that a renamed column is still the same one; else NULL. An id is a string
     * that no other column of any table or server has. */
    json_t *column_ids;
    /* The format is COPY's text, and a row may have Row.misfits. */
    bool may_have_misfits;
} Plan;

Plan plan_new(const ConnectorContext *source);
void plan_clear(Plan *plan);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Plan, plan_clear)

/* Has the rows that have this field, or with NULL ROW_TOMBSTONE, remove their keys, if there is a key. */
void plan_expect_tombstones(Plan *plan, const ConnectorContext *source, const char *field);

#define ROW_TOMBSTONE "@tombstone"

/* A part, such as a file, is an item whose state has its number as `part`, from 1. Its rows replace those that it gave
 * before under the same `ledger`, which by default is its name. An item whose state is `gone` is forgotten. */
#define ROW_NUMBER(part, line) ((int64_t)(part) << 40 | (line))

/* Borrowed, for the length of Batch.emit. A JSON row may have cells and no data. */
typedef struct {
    const char *data;
    size_t size;
    const char *const *watermarks; /* one for each watermark field; NULL where the row has none */
    const GArray *cells;           /* of a JSON row, its fields as Cells; */
    const GString *texts;          /* and their texts */
    const char *fault; /* why it cannot be a row, or NULL. `data` is then [that, its text], and it has no cells */
    int64_t number;    /* from ROW_NUMBER(), where the plan `has_parts` or a `place`; else 0 */
    /* {column: value} for the values that may not be of their column's type, and are NULL in `data`; or NULL. They are
     * judged at publishing, by the type that they are to have. A value is its text or, where PostgreSQL can store no
     * such text, {MISFIT_BYTES: hex}. */
    const json_t *misfits;
} Row;

#define MISFIT_BYTES "bytes"

typedef enum {
    UNREAD_IGNORED,
    UNREAD_COUNTED, /* set `count` */
    UNREAD_LISTED,  /* emit each row's `columns` */
    UNREAD_HASHED,  /* emit each row as one bigint: PostgreSQL's hashtextextended(ROW(columns)::text, 0) */
} UnreadDetail;

/* What a batch reports about the rows that lie in its part of a table, but that it does not read because they have not
 * changed. This is how a mirror learns of deleted rows without copying the table.
 *
 * Over all batches, every row of the table must be either read or unread, as of one moment. A connector that has no
 * snapshot reports the unread rows first: a row that changes in between is then in both sets, and never in neither. */
typedef struct UnreadRows {
    UnreadDetail detail;
    const json_t *columns; /* names from Plan.columns */
    int64_t count;         /* the runner counts the rows that are emitted */
    /* Takes one row in the plan's format, without watermarks. Calls must not alternate with those of Batch.emit. */
    bool (*emit)(struct UnreadRows *unread, const Row *row, GError **error);
    void *context; /* the runner's */
} UnreadRows;

/* One attempt at one batch. The runner owns it. */
typedef struct Batch {
    const json_t *spec;    /* from Plan.batches, or from `added` */
    const json_t *context; /* Plan.context */
    json_t *accumulator;   /* see accumulator.h */
    json_t *added;         /* specs of further batches, which are stored with this one's result */
    json_t *remainder;     /* the spec of a batch that is to go on where this one stopped, or NULL; taken over */
    const char *listing;   /* what it is a part of, where batches overlap only within such; or NULL */
    bool voids;            /* its rows, and those of the batches whose remainder it is, are to be left out */
    bool repairs;          /* the collection's `bad_characters` is replace */
    /* Stages a row and folds it into the accumulator. If it fails, so must the read. */
    bool (*emit)(struct Batch *batch, const Row *row, GError **error);
    UnreadRows unread;
    bool takes_misfits; /* the runner heeds Row.misfits */
} Batch;

/* One row to write, or to remove. */
typedef struct {
    const char *token;  /* its idempotency key */
    const char *record; /* a JSON object, as text */
    char *refusal;      /* set, newly allocated, if the other side will not take it */
} OutgoingRow;

/* At most `batch_rows` of them. The runner owns it. */
typedef struct {
    const json_t *outlet; /* the connector's target settings, and `delivery` */
    const json_t *key;    /* the fields that identify a row; empty or NULL if none is known */
    const json_t *types;  /* {field: PostgreSQL type}; NULL for a live write */
    bool removes;
    OutgoingRow *parcels;
    size_t count;
    bool is_untouched; /* set with an error, if surely none has arrived */
} WriteRequest;

typedef struct Reply Reply; /* see live/reply.h */

/* How a checkpoint is made. Stateless, watermark and custom strategies are all these four hooks. */
typedef struct {
    /* Fixes the run's upper bound, and splits the read that follows the checkpoint. Reads no rows. */
    bool (*batches)(ConnectorContext *source, Plan *plan, GError **error);
    /* Prepares a batch's empty accumulator. May be NULL. */
    void (*seed)(const ConnectorContext *source, json_t *accumulator);
    /* Learns from one row. May be NULL. */
    void (*fold)(const ConnectorContext *source, json_t *accumulator, const Row *row);
    /* Returns one new state for the array of the plan's and then each batch's. NULL lets each field's last value win.
     */
    json_t *(*merge)(const ConnectorContext *source, const json_t *states, GError **error);
} Strategy;

typedef struct Connector {
    ConnectorSpec spec;
    Strategy strategy;
    /* Tries the connection, and returns a newly allocated line about what answered. */
    char *(*ping)(ConnectorContext *source, GError **error);
    /* Makes a collection's first request, and returns newly allocated lines about it. May be NULL. */
    char *(*probe)(ConnectorContext *source, GError **error);
    /* Returns the tables that the connection offers, as [{name, label, settings}]: a table's own name, one that tells
     * it from the others, and the settings of a collection for it. Where they are known, `path` is its full name, and
     * `fields` its columns. May be NULL. */
    json_t *(*discover)(ConnectorContext *source, GError **error);
    /* Emits a batch's rows. Returns true only on proof that they ended, never merely that they stopped. */
    bool (*read)(ConnectorContext *source, Batch *batch, GError **error);
    /* Keeps alive what the plan rests on. Called about once a second, if Plan.holds is set. */
    bool (*hold)(ConnectorContext *source, GError **error);
    /* For `on_arrival`: returns a newly allocated mark that changes when there is something new, or is empty if there
     * is surely nothing. May lengthen `*wait_ms`, the time until the next look. May be NULL. */
    char *(*peek)(ConnectorContext *source, int64_t *wait_ms, GError **error);
    /* Changes the settings of a live read so that the source gives fewer rows that the query does not want, and adds to
     * Plan.pushed. May be NULL. */
    void (*narrow)(json_t *settings, const json_t *query, json_t *pushed);

    /* Answers all of ConnectorContext.query, within the batch `spec` unless that is NULL, or else leaves `*is_answered`
     * false. May be NULL. */
    bool (*answer)(ConnectorContext *source, const json_t *spec, Reply *reply, bool *is_answered, GError **error);

    /* For a source that speaks PostgreSQL's SQL, so that `verify` need not read what is equal: has a plan's batches
     * give only the rows that meet `filter` or, in their place, `checksums`; see load/checksum.h. May be NULL. */
    void (*reduce)(Plan *plan, const char *filter, const char *checksums);

    /* Returns true only when the other side has taken, or refused, every parcel. May be NULL, as may the next. */
    bool (*write)(ConnectorContext *source, WriteRequest *delivery, GError **error);
    bool (*remove_all)(ConnectorContext *source, const json_t *outlet, GError **error);

    /* For `arrival_url`: carries out `verb`, which is subscribe, renew or unsubscribe, given what the last one
     * returned. That is {subscription, renew_ms}. May be NULL. */
    json_t *(*subscribe)(ConnectorContext *source, const char *verb, const json_t *last, GError **error);

    /* Removes what a run, or an earlier one, has left at the source. Safe to repeat. May be NULL. */
    bool (*clean_up)(ConnectorContext *source, GError **error);
} Connector;

/* The `fold` of the watermark strategy: keeps the highest value of each watermark field. */
void connector_fold_watermarks(const ConnectorContext *source, json_t *accumulator, const Row *row);

/* What `discover` returns, for the keys of `tables`, each of which is a value for a setting `table`. Passes on a NULL.
 */
json_t *connector_list_tables(const json_t *tables);

/* The `emit` of a batch that is only looked at. */
bool connector_drop_row(Batch *batch, const Row *row, GError **error);

/* Keeps a hash of `definition`, whatever gives a position its meaning, in the checkpoint. If the last run's was
 * another, makes this a complete read, tells the user with `notice`, and returns true. */
bool source_restart_if_changed(const ConnectorContext *source, Plan *plan, const char *definition, const char *notice);

/* For a table or a query: fails unless what the settings name is among `all` its columns, or those that are `kept`.
 * `pseudo` is one more that may be a watermark, or NULL. */
bool source_check_columns(const ConnectorContext *source, const json_t *all, const json_t *kept, const char *pseudo,
                          GError **error);

/* How long a program may be silent: short of the task's deadline, so that the error can quote it. */
int64_t source_silence_ms(const ConnectorContext *source);

/* `text` in a form fit for a checkpoint or a spec: encrypted if it `is_secret`, or has a known secret in it. */
json_t *source_seal(const ConnectorContext *source, const char *text, bool is_secret);

/* The text again, newly allocated. */
char *source_unseal(const ConnectorContext *source, const json_t *kept, GError **error);
