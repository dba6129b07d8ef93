/* The one interface between Tidemark and the systems that it reads and writes.
 *
 * A connector splits a read into batches, moves rows, and gives each of its errors a class. The runner, which is the
 * code in worker/task/, owns everything else: retries, deadlines, staging, counts and checkpoints. Hooks run in a slot,
 * a process that is simply killed when its time is up, so they may block and need not watch for cancellation.
 *
 * To add a built-in connector, define one Connector and list it in worker/connectors/registry.c. The connectors that
 * users install are served by worker/connectors/external/. */
#pragma once

#include "common/config/connector_spec.h"
#include "common/protocol/task_request.h"
#include "common/protocol/task_result.h"
#include "worker/db/fence.h"
#include "worker/interface/row_state.h"

typedef struct Query Query; /* see worker/query/query.h */
typedef struct Connector Connector;
typedef struct ConnectorContext ConnectorContext;

/* What a run is doing with its replication slot. See migrations/functions/replication_slot.sql. */
typedef enum { SLOT_PREPARING, SLOT_USING, SLOT_MADE, SLOT_REMOVED } SlotStep;

/* What a hook is told, and what it may ask of the runner. The runner owns it, and it lasts for one task. */
struct ConnectorContext {
    const Connector *connector;
    const char *name;         /* the connection's */
    const json_t *connection; /* the connection's settings */

    /* The collection's settings, among which the connector finds its own, and those that Tidemark knows in their
     * decoded form. Both are NULL for a hook that is only about the connection, as `ping` and a run's `write` are. */
    const json_t *settings;
    const Collection *collection;

    /* For a table that is synced in a run of its table set, the set's context, on which SetOps.join() has been called
     * if the connector has it. Otherwise NULL. */
    const ConnectorContext *set;
    const json_t *outline; /* what the set's survey has left in TableSurvey.outline for this table; or NULL */

    const json_t *checkpoint;        /* where this run starts; NULL for a complete read, or for a range */
    const json_t *landed_checkpoint; /* for `clean_up`: the one that the run has committed, if that is known; or NULL */
    const RunRange *range;           /* in place of a checkpoint; or NULL */
    const Query *query;              /* of a live read, which may be narrowed by it; else NULL */
    Names *pushed;         /* of a live read: add a phrase for each part of the query that the source is given */
    const char *state_key; /* for source_seal() */
    Fence fence;           /* for tagging database sessions */

    /* For a complete read that the user or the target has asked for: the checkpoint that the target is in step with,
     * or NULL. It serves only to tell what has happened since the last run. */
    const json_t *bypassed_checkpoint;

    /* The task is of a run that is to leave a checkpoint, as a range, a verification and a preview are not. */
    bool moves_checkpoint;

    /* It is the target that needs this complete read, as for a repair. Nothing is wrong with `bypassed_checkpoint`. */
    bool rereads_for_target;

    /* The read may not be cut into several runs, nor miss a row that moves, because absence will count as deletion. */
    bool must_be_whole;

    /* The source's connection limit leaves room for only one session, so the plan must not ask for a snapshot holder.
     */
    bool has_one_session;

    /* An earlier plan of this run has been given up, so this one should not count on a source that holds still. */
    bool is_replanned;

    /* If the source is a table, every table of the collection follows its deletes. Rows with no key then need not be
     * read in whole ranges of the watermark, because UnreadRows tells the new ones from the old. */
    bool mirrors;

    /* Sends the coordinator a request, which it takes over, and returns the answer. See
     * coordinator/dispatch/worker_requests.h. This is NULL where a command runs the task itself. */
    json_t *(*ask)(const ConnectorContext *source, json_t *request, GError **error);

    /* Returns {item: checkpoint}, as earlier runs left them through accumulator_item(). */
    json_t *(*read_positions)(const ConnectorContext *source, GError **error);

    /* Returns the different values that `columns` take in the parent's table, as [{column: JSON text}]. */
    json_t *(*read_parents)(const ConnectorContext *source, const Names *columns, GError **error);

    /* Returns [{name, type, kinds}] for the fields and columns that the collection has had in its target. A type that
     * is still a guess is left out, and only a field has JsonKind bits. */
    json_t *(*read_names)(const ConnectorContext *source, GError **error);

    /* Gives the server_version_num of the PostgreSQL that the rows go to, or 0 if they go to no target. */
    bool (*read_target_version)(const ConnectorContext *source, int64_t *version, GError **error);

    /* Fails if a column that earlier runs have excluded would be read under a new name. `column_ids` is {name: id} for
     * all columns, the excluded ones too, with ids that a rename does not change. Call it before any row is read.
     * It is NULL where rows are only written. */
    bool (*guard_exclusions)(const ConnectorContext *source, const json_t *column_ids, GError **error);

    /* Has the coordinator keep track of the replication slot `name`. Call it before making the slot, so that no crash
     * can leave one that nobody knows of. */
    bool (*note_slot)(const ConnectorContext *source, const char *name, SlotStep step, GError **error);

    void *runner; /* the runner's own, for the seven functions above */

    /* The connector's own, for what `hold` must keep open. The runner frees it at the end of the task. */
    void *state;
    GDestroyNotify free_state;
};

/* What a batch reports about the rows that lie in its part of a table, but that it does not read because they have not
 * changed. This is how a mirror learns of deleted rows without copying the table.
 *
 * Over all batches, every row of the table must be either read or unread, as of one moment. A connector that has no
 * snapshot reports the unread rows first: a row that changes in between is then in both sets, and never in neither.
 *
 * A read that `lists_deleted_rows` knows which rows are gone, and emits those here instead. */
typedef struct UnreadRows {
    UnreadDetail detail;
    const Names *columns; /* to list or to hash */
    int64_t count;        /* the connector sets it for UNREAD_COUNTED. Otherwise the runner counts the emitted rows */

    /* Takes one row in the stream's format, without watermarks. Calls must not alternate with those of Batch.emit. */
    bool (*emit)(struct UnreadRows *unread, const Row *row, GError **error);
    void *runner;
} UnreadRows;

/* One attempt at one batch. The runner owns it. */
typedef struct Batch {
    /* What the connector is given. */
    const json_t *spec;    /* from Plan.batches, or from an earlier batch's `added` or `remainder` */
    const json_t *context; /* Plan.context */
    bool repairs;          /* the collection's `bad_characters` is replace */
    bool takes_misfits;    /* the runner heeds Row.misfits */

    /* Passes a row on, and folds it into the accumulator. If this fails, so must the read. */
    bool (*emit)(struct Batch *batch, const Row *row, GError **error);
    UnreadRows unread;

    /* Passes a state on, if the plan `lists_states`. Only the plan's first batch may, and after its rows. */
    bool (*emit_state)(struct Batch *batch, const RowState *state, GError **error);
    void *runner;

    /* What the connector may give back. */
    Accumulator *accumulator;
    json_t *added;     /* the specs of further batches, which are stored with this one's result */
    json_t *remainder; /* the spec of a batch that is to go on where this one stopped, or NULL. It is taken over */
    const char *overlap_group; /* names its overlap group, if batches overlap only within groups; or NULL */
    bool discards_rows;        /* its rows, and those of the batches whose remainder it is, are to be left out */
} Batch;

/* One row to write, or to remove. If it is new and has a `remote_id`, it has come back while its removal was
 * unanswered, and the other side may still have it under that id. */
typedef struct {
    /* What the connector is given. */
    const char *token;          /* its idempotency key */
    const char *record;         /* a JSON object, as text */
    bool is_new;                /* the other side is not known to have a row with this key */
    bool is_in_doubt;           /* it is new, but an earlier request to create it may have arrived unanswered */
    const char *doubt_token;    /* the `token` of that earlier request, which may have had other values; or NULL */
    const char *remote_id;      /* the last `assigned_id` of the row with this key, or NULL */
    const char *remote_version; /* the last `assigned_version` of the row with this key, or NULL */
    const char *changed_fields; /* with CAN_CHANGED_FIELDS, a JSON array of those that may differ there; NULL for all */

    /* What tells our own writes from the edits of others, under `remote_version`. Each may be NULL. */
    const char *earlier_records; /* a JSON array with the texts of older records, which may have arrived unanswered */
    const char *loaded_record;   /* if a two-way sync has loaded the row with no version, its fields as they were */

    /* What the connector may give back, each newly allocated. They count even if the hook then fails. */
    bool is_taken;          /* the other side has surely taken the row. A hook that succeeds need not set it */
    char *refusal;          /* why the other side will not take the row */
    char *assigned_id;      /* what the other side calls the row. NULL keeps `remote_id` */
    char *assigned_version; /* what the other side wants to be shown before it changes the row again */
} OutgoingRow;

/* A group of at most `batch_rows` rows to write or to remove. The runner owns it. */
typedef struct {
    const json_t *write_settings; /* the settings of `into` that are the connector's, and `delivery` */
    const Names *key;             /* the fields that identify a row; empty or NULL if none is known */
    const json_t *types;          /* {field: PostgreSQL type}; NULL for a live write */
    bool removes;
    OutgoingRow *rows;
    size_t count;
    bool is_untouched; /* the connector sets this with an error, if surely no row has arrived */
} WriteRequest;

typedef struct Reply Reply; /* see worker/query/reply.h */

/* The hooks are grouped by feature. A connector that lacks a feature leaves its group NULL. Each group lists its
 * required hooks first, and any after those may be NULL. */

/* For `check`, `init` and the setting `tables`. Every connector has this group. */
typedef struct {
    /* Tries the connection, and returns a newly allocated line about what answered. */
    char *(*ping)(ConnectorContext *source, GError **error);

    /* Optional from here on. */

    /* Makes a collection's first request, and returns newly allocated lines about it. */
    char *(*probe)(ConnectorContext *source, GError **error);

    /* Returns the tables that the connection offers, as [{name, label, settings}]: a table's own name, one that tells
     * it from the others, and the settings of a collection for it. Where they are known, `path` is its full name, and
     * `fields` its columns, and `bytes` roughly its size. `is_unreadable` marks one that the user has no right to read,
     * and `is_internal` one that no wildcard is to match. */
    json_t *(*discover)(ConnectorContext *source, GError **error);
} InspectOps;

/* For runs, and for live queries that the source does not answer itself. Every connector has this group.
 *
 * A stateless read needs only the first two hooks. One that follows a watermark adds connector_fold_watermarks(), and
 * one with a strategy of its own may use all of `seed`, `fold` and `merge`. */
typedef struct {
    /* Fixes the run's upper bound, and splits the read that follows the checkpoint. Reads no rows. */
    bool (*batches)(ConnectorContext *source, Plan *plan, GError **error);

    /* Emits a batch's rows. Returns true only on proof that they ended, never merely that they stopped. */
    bool (*read)(ConnectorContext *source, Batch *batch, GError **error);

    /* Optional from here on. */

    /* Prepares a batch's empty accumulator. */
    void (*seed)(const ConnectorContext *source, Accumulator *accumulator);

    /* Learns from one row. */
    void (*fold)(const ConnectorContext *source, Accumulator *accumulator, const Row *row);

    /* Returns one new state for an array of the plan's and then each batch's. It is called only if the connector has
     * CAN_MERGE. Otherwise each member's last value wins. */
    json_t *(*merge)(const ConnectorContext *source, const json_t *states, GError **error);

    /* Keeps alive what the plan rests on. It is called about once a second if the plan `needs_snapshot_holder`. */
    bool (*hold)(ConnectorContext *source, GError **error);

    /* Removes what a run, or an earlier one, has left at the source. It must be safe to repeat. */
    bool (*clean_up)(ConnectorContext *source, GError **error);
} ReadOps;

/* A first look at one table of a set. The runner owns it. */
typedef struct {
    /* What the connector is given. */
    const ConnectorContext *table;
    char *settings_hash; /* of all the table's settings */
    bool may_be_skipped; /* its copy is as the run that left its checkpoint left it */
    int64_t known_rows;  /* how many rows the source had then; negative if deletes do not matter */

    /* What the connector may give back. */
    json_t *outline;    /* anything that planning the table needs to know, as a new value; or NULL */
    bool is_unchanged;  /* a run would surely find nothing to do, so its checkpoint still holds */
    bool has_lost_rows; /* it has fewer than `known_rows` */
} TableSurvey;

/* For table sets whose tables are all read as of one moment. Without this group, each table is planned and read as if
 * it stood alone. worker/task/set/set.h has the whole flow. */
typedef struct {
    /* Fixes the moment, in place of the `batches` hook, and returns all tables as `discover` does, but with those that
     * may not be read. Unless it sets Plan.needs_snapshot_holder, one batch reads every table. */
    json_t *(*open)(ConnectorContext *set, Plan *plan, GError **error);

    /* Opens a session at that moment, and leaves it in ConnectorContext.state. The hooks of ReadOps then use it for
     * each table. `context` is Plan.context. */
    bool (*join)(ConnectorContext *set, const json_t *context, GError **error);

    /* Optional from here on. */

    /* Looks at many tables at once, before any of them is planned. `surveys` is a list of TableSurvey. */
    bool (*survey)(ConnectorContext *set, GPtrArray *surveys, GError **error);

    /* Is called before `open` if any table has `watermark: log`. `tables` has the setting `table` of each of those. It
     * may set Plan.needs_one_batch. */
    bool (*prepare_log)(ConnectorContext *set, const Names *tables, Plan *plan, GError **error);

    /* Adds to the set's own accumulator, once a batch has planned all of its tables. */
    bool (*conclude)(ConnectorContext *set, Accumulator *accumulator, GError **error);
} SetOps;

/* For write-back and for live writes. */
typedef struct {
    /* Returns true only when the other side has taken, or refused, every row. */
    bool (*write)(ConnectorContext *source, WriteRequest *request, GError **error);

    /* Optional. Removes every row of the place that the write settings name. */
    bool (*remove_all)(ConnectorContext *source, const json_t *write_settings, GError **error);
} WriteOps;

/* For live queries. Both hooks are optional. */
typedef struct {
    /* Changes the settings of a live read so that the source gives fewer of the rows that the query does not want. Adds
     * to `pushed` a phrase for each part of the query that the source is given. */
    void (*narrow)(json_t *settings, const Query *query, Names *pushed);

    /* Answers all of ConnectorContext.query, within the batch `spec` unless that is NULL. If it cannot, it leaves
     * `*is_answered` false, and the runner reads the rows and answers the query itself. */
    bool (*answer)(ConnectorContext *source, const json_t *spec, Reply *reply, bool *is_answered, GError **error);
} QueryOps;

/* One look at a source, to see whether it has something new. */
typedef struct {
    bool is_continuous;    /* the schedule is, rather than on_arrival */
    int64_t patience_ms;   /* how long the hook may wait for that. It need not wait at all */
    int64_t idle_ms;       /* since the collection's last run ended; very long if it has had none */
    const char *last_memo; /* the `memo` of the look before, if no run has been started since; or NULL */

    /* The hook may set these. */
    int64_t wait_ms;   /* until the next look */
    int64_t waited_ms; /* how much of its time it has spent waiting, at no cost to the source */
    char *memo;        /* newly allocated */
    bool is_blind;     /* the source may have changes that the marker does not show */
} Peek;

/* For the schedules `on_arrival` and `continuous`. Each hook is called only if the connector has the capability of its
 * name. */
typedef struct {
    /* Returns a newly allocated marker that changes when there is something new, or is empty if there is surely
     * nothing. The context has the collection's checkpoint. */
    char *(*peek)(ConnectorContext *source, Peek *look, GError **error);

    /* For `arrival_url`: carries out `verb`, which is subscribe, renew or unsubscribe, given what the last call
     * returned. Returns {subscription, renew_ms}. */
    json_t *(*subscribe)(ConnectorContext *source, const char *verb, const json_t *last, GError **error);
} ArrivalOps;

/* For a source that speaks PostgreSQL's SQL, so that `verify` need not read the rows that are equal. */
typedef struct {
    /* Has a plan's batches give only the rows that meet `filter` or, in place of those rows, the select list
     * `checksums`. See worker/load/verify/checksum.h. */
    void (*reduce)(Plan *plan, const char *filter, const char *checksums);
} VerifyOps;

/* For `watermark: log`, outside runs. All hooks are required. */
typedef struct {
    /* Sets `*is_available` if the source keeps a log that could be followed. */
    bool (*is_available)(ConnectorContext *source, bool *is_available, GError **error);

    /* Looks at what following the log would need, and changes nothing. `tables` has the settings of each table. Adds a
     * line to `lacks` for each thing that would fail a run, and to `remarks` for whatever else the user should know. */
    bool (*check)(ConnectorContext *source, const json_t *tables, Names *lacks, Names *remarks, GError **error);

    /* Measures the replication slot `name`, which need not exist. */
    ReplicationSlotReport *(*measure_slot)(ConnectorContext *source, const char *name, GError **error);

    /* Drops it, with whatever else was made for it. It must be safe to repeat. */
    bool (*drop_slot)(ConnectorContext *source, const char *name, GError **error);

    /* Sets `*is_same` if two connections lead to the same slots. */
    bool (*is_same_source)(ConnectorContext *source, ConnectorContext *other, bool *is_same, GError **error);
} LogOps;

struct Connector {
    ConnectorSpec spec;
    const InspectOps *inspect;
    const ReadOps *read;
    const SetOps *set;
    const WriteOps *write;
    const QueryOps *query;
    const ArrivalOps *arrival;
    const VerifyOps *verify;
    const LogOps *log;

    /* Each of its errors that may quote rows' values has a summary; see common/base/error.h. Without this promise, the
     * runner gives a summary to every error of a read, so that no webhook gets the message. */
    bool summarizes_errors;

    bool ranges_by_column; /* it heeds RunRange.column */
};

/* Returns the plan that a `batches` hook starts from: no batches, and one stream of JSON rows. */
Plan *source_new_plan(const ConnectorContext *source);

/* Has the first stream's tombstones remove their keys, if the collection has a key. A tombstone is a row that has
 * `field` or, if that is NULL, a ROW_DELETE. With NULL all rows are staged whole. ROW_TOMBSTONE means a ROW_DELETE too,
 * and lets the other rows be staged in typed columns, which is faster. */
void plan_expect_tombstones(Plan *plan, const ConnectorContext *source, const char *field);

/* As plan_expect_tombstones(), though some tables may have no key. Those leave out every ROW_DELETE. */
void plan_set_tombstones(Plan *plan, const char *field);

/* The `fold` hook of a read by watermark. It keeps the highest value of each watermark field. */
void connector_fold_watermarks(const ConnectorContext *source, Accumulator *accumulator, const Row *row);

/* Returns what `discover` should, for an object whose keys are values for a setting `table`. Returns NULL if `tables`
 * is NULL. */
json_t *connector_list_tables(const json_t *tables);

/* An `emit` that does nothing, for a batch that is only looked at. */
bool connector_drop_row(Batch *batch, const Row *row, GError **error);

/* Keeps in the checkpoint a hash of `definition`, which is whatever gives a position its meaning. If the last run's
 * hash was another, makes this a complete read, tells the user with `notice`, and returns true. */
bool source_restart_if_changed(const ConnectorContext *source, Plan *plan, const char *definition, const char *notice);

/* For a table or a query: fails unless `exclude` names only columns among `all`, and `key` and `watermark` only those
 * that are `kept`. `pseudo` is one more column that may be a watermark, such as xmin, or NULL. */
bool source_check_columns(const ConnectorContext *source, const Names *all, const Names *kept, const char *pseudo,
                          GError **error);

/* How long a program may be silent. That is short of the task's deadline, so that the error can quote the program. */
int64_t source_silence_ms(const ConnectorContext *source);

typedef enum {
    SEAL_ALWAYS,
    SEAL_IF_SECRET, /* only a text that has a known secret in it is encrypted */
} Sealing;

/* Returns `text` in a form that is fit to be stored in a checkpoint or a spec: encrypted, or else as a plain string. */
json_t *source_seal(const ConnectorContext *source, const char *text, Sealing sealing);

/* Returns the text that source_seal() was given, newly allocated. Fails if it was sealed under another key. */
char *source_unseal(const ConnectorContext *source, const json_t *kept, GError **error);
