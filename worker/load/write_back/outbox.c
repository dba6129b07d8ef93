#include "worker/load/write_back/outbox.h"

#include "common/db/sql.h"
#include "worker/load/table/dead_letter.h"
#include "worker/load/table/file_rows.h"
#include "worker/load/transform/pipeline.h"
#include "worker/load/transform/tombstone.h"
#include "worker/load/write_back/outbox.sql.h"
#include "worker/load/write_back/outbox_address.h"
#include "worker/load/write_back/outbox_entries.h"
#include "worker/load/write_back/outbox_table.h"
#include "worker/load/write_back/two_way_ids.h"
#include "worker/load/write_back/two_way_pair.h"

/* What filling the outbox has found. It is stored in the receipt, for the run's later steps and for the next run. */
typedef struct {
    char *staging_name; /* of the run. The caller of outbox_fill() adds it */
    char *destination;  /* as WriteBack.destination */
    int64_t generation; /* the setting, or 0 */
    bool wants_second_read;

    /* The rows are accounted for as in TableCounts. `offered` is all that were left to be compared with the outbox. */
    int64_t read; /* including `added` */
    int64_t offered;
    int64_t entered; /* those of `offered` that were to be sent */
    int64_t added;
    int64_t skipped;
    int64_t superseded;
    int64_t rejected;

    Names *key;
    json_t *types;  /* {column: its type} of all columns that any run has sent */
    json_t *fields; /* as Rows.fields */
} Summary;

static const Member SUMMARY_MEMBERS[] = {
    {"load", MEMBER_TEXT(Summary, staging_name)},
    {"destination", MEMBER_TEXT(Summary, destination)},
    {"generation", MEMBER_INTEGER(Summary, generation)},
    {"wants_second_read", MEMBER_FLAG(Summary, wants_second_read)},
    {"read", MEMBER_INTEGER(Summary, read), .is_required = true},
    {"count", MEMBER_INTEGER(Summary, offered), .is_required = true},
    {"entered", MEMBER_INTEGER(Summary, entered), .is_required = true},
    {"added", MEMBER_INTEGER(Summary, added), .is_required = true},
    {"skipped", MEMBER_INTEGER(Summary, skipped), .is_required = true},
    {"superseded", MEMBER_INTEGER(Summary, superseded), .is_required = true},
    {"rejected", MEMBER_INTEGER(Summary, rejected), .is_required = true},
    {"key", MEMBER_NAMES(Summary, key)},
    {"types", MEMBER_OBJECT(Summary, types)},
    {"fields", MEMBER_ARRAY(Summary, fields)},
    {},
};
static const Codec SUMMARY_CODEC = {"the summary of an outbox", sizeof(Summary), SUMMARY_MEMBERS};

static void summary_free(Summary *summary)
{
    codec_free(&SUMMARY_CODEC, summary);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Summary, summary_free)

/* Returns a new Summary. With NULL, for a collection that has never filled its outbox, none of its members is set. */
static Summary *summary_from_json(const json_t *json, GError **error)
{
    if (!json)
        return codec_new(&SUMMARY_CODEC);
    return codec_decode(&SUMMARY_CODEC, json, error);
}

/* The result of SQL_CLOSE. */
typedef struct {
    int64_t rejected; /* this run's rows that are refused or unknown */
    int64_t deleted;  /* removals that were sent */
    int64_t unknown;
    int64_t waiting;
} Tally;

static const Member TALLY_MEMBERS[] = {
    {"rejected", MEMBER_INTEGER(Tally, rejected), .is_required = true},
    {"deleted", MEMBER_INTEGER(Tally, deleted), .is_required = true},
    {"unknown", MEMBER_INTEGER(Tally, unknown), .is_required = true},
    {"waiting", MEMBER_INTEGER(Tally, waiting), .is_required = true},
    {},
};
static const Codec TALLY_CODEC = {"the tally of an outbox", sizeof(Tally), TALLY_MEMBERS};

/* Returns a statement of outbox.sql with its conditions on states, its owner and its batches filled in. */
static char *fill_in(const TableLoad *load, const char *statement)
{
    g_autofree char *is_waiting = outbox_table_state_sql(load, "waiting");
    g_autofree char *is_sent = outbox_table_state_sql(load, "sent");
    g_autofree char *is_refused = outbox_table_state_sql(load, "refused");
    g_autofree char *is_unknown = outbox_table_state_sql(load, "unknown");
    g_autofree char *last_batch = outbox_table_last_batch_sql(load);
    g_autofree char *rows_in_batch = outbox_table_batch_size_sql(load);
    return sql_template(statement, "is_waiting", is_waiting, "is_sent", is_sent, "is_refused", is_refused, "is_unknown",
                        is_unknown, "last_batch", last_batch, "rows_in_batch", rows_in_batch, "owner", load->owner);
}

/* Drops the source's own tombstones and counts them as skipped, unless the collection asks for removals. */
static bool skip_unwanted_tombstones(Rows *rows, GError **error)
{
    if (rows->load->collection->write_back.removes || !rows->columns || !tombstones_are_tagged(rows))
        return true;

    int64_t dropped;
    if (!table_exec(rows->load, &dropped, error, SQL_DROP_TOMBSTONES, "rows", rows->relation))
        return false;

    rows->count -= dropped;
    rows->skipped += dropped;
    return true;
}

/* Fails if rows that can change are to be created with no key, since each edit would create another. */
static bool check_key_for_creating(const PreparedRows *prepared, GError **error)
{
    const Rows *rows = prepared->rows;
    const TableLoad *load = rows->load;
    if (!load->collection->write_back.creates || !rows->columns || json_array_size(rows->key) > 0)
        return true;
    if (prepared->policy.is_all_new || load->route->mode == MODE_APPEND)
        return true;

    return fail_setting(error, "key",
                        "is needed, or a row that is edited would be created a second time. If rows are only ever "
                        "added, set into.mode: append");
}

/* Whether the user has said, since the `last` run, that the other side has been emptied or replaced. */
static bool is_new_generation(const TableLoad *load, const Summary *last)
{
    const WriteBack *write_back = &load->collection->write_back;
    if (!last->destination || strcmp(last->destination, write_back->destination) == 0)
        return false;
    return last->generation != json_int(write_back->settings, "generation");
}

/* Deals with entries that were sent to another place, or under another key. Those say nothing of what is to be sent or
 * removed here, unless the user says that the place has only another name. */
static bool forget_entries(const Rows *rows, const Summary *last, const char *address, GError **error)
{
    const TableLoad *load = rows->load;
    bool has_same_key = !rows->columns || json_equal(last->key, rows->key); /* rows with no columns have no key yet */
    bool has_same_place = g_strcmp0(last->destination, load->collection->write_back.destination) == 0;
    if (has_same_key && has_same_place)
        return true;
    if (has_same_key && !is_new_generation(load, last) && outbox_address_is_same_place(load, address))
        return true;

    /* Without their ids, the rows would be created a second time. A two-way sync has the ids in its remote images. */
    bool may_create_twins = !is_new_generation(load, last) && !load->collection->two_way;
    if (may_create_twins && !outbox_address_check_ids(load, address, has_same_key, error))
        return false;

    g_autofree char *collection = outbox_table_collection_sql(load);
    return table_exec(load, NULL, error, SQL_FORGET_ENTRIES, "collection", collection);
}

/* Takes over the entries that the `last` run has left unsent. Until then, no condition on `waiting` finds them. */
static bool take_over_entries(const TableLoad *load, const Summary *last, GError **error)
{
    if (!last->staging_name)
        return true;

    g_autofree char *is_in_last_queue = outbox_table_queue_sql(load, last->staging_name);
    g_autofree char *waits_with_no_sender = outbox_table_queue_sql(load, "waiting");
    g_autofree char *is_refused = outbox_table_state_sql(load, "refused");
    g_autofree char *is_unknown = outbox_table_state_sql(load, "unknown");
    g_autofree char *sql = sql_template(SQL_TAKE_OVER, "is_in_last_queue", is_in_last_queue, "waits_with_no_sender",
                                        waits_with_no_sender, "is_refused", is_refused, "is_unknown", is_unknown);
    return db_exec(load->db, sql, DB_ARGS(load->run->staging_name), error);
}

/* Deletes the remote images and the dead letters of earlier runs that this run makes obsolete. */
static bool forget_obsolete(const PreparedRows *prepared, const Summary *last, GError **error)
{
    const Rows *rows = prepared->rows;
    const TableLoad *load = rows->load;
    g_autofree char *collection = outbox_table_collection_sql(load);

    /* Remote images would keep every row of a two-way sync from being sent. */
    g_autofree char *partner = two_way_partner_sql(load);
    if (is_new_generation(load, last) && !table_exec(load, NULL, error, SQL_FORGET_IMAGES, "partner", partner))
        return false;

    /* A replay does not read the source, so it would not bring the rows of those dead letters again. */
    if (!load_is_replay(load) &&
        !table_exec(load, NULL, error, SQL_FORGET_UNLANDED_DEAD_LETTERS, "collection", collection))
        return false;

    return dead_letters_remove_outdated(rows, &prepared->policy, error);
}

/* Returns a new {column: type} of the rows' columns, and of those of the `last` summary. An entry that an earlier run
 * has left waiting may have columns that this run lacks. */
static json_t *merge_types(const Rows *rows, const Summary *last)
{
    json_t *types = json_object();
    json_each_member (name, type, last->types)
        json_object_set(types, name, type);

    /* With no rows, the columns' types may be mere guesses. */
    if (rows->count > 0)
        columns_each (column, rows->columns)
            json_object_set_new(types, column->name, json_string(column->base_type));
    return types;
}

/* Returns the Summary of rows that have been entered, as new JSON. */
static json_t *summarize(const Rows *rows, const Summary *last, bool wants_second_read, GError **error)
{
    const TableLoad *load = rows->load;
    g_autofree char *count_entered = fill_in(load, SQL_COUNT_ENTERED);
    int64_t entered;
    if (!db_get_integer(load->db, count_entered, DB_ARGS(load->run->staging_name), &entered, error))
        return NULL;

    json_auto_t *types = merge_types(rows, last);
    Summary summary = {
        .destination = load->collection->write_back.destination,
        .generation = json_int(load->collection->write_back.settings, "generation"),
        .wants_second_read = wants_second_read,
        .read = load->staging->rows + rows->added,
        .offered = rows->count,
        .entered = entered,
        .added = rows->added,
        .skipped = rows->skipped,
        .superseded = rows->superseded + load->staging->discarded_rows,
        .rejected = rows->rejected,
        .key = rows->key,
        .types = types,
        .fields = rows->fields,
    };

    /* A run that has not learned the columns has not learned the key, and the entries still go by the last one. */
    if (!rows->columns && last->key)
        summary.key = last->key;
    return codec_encode(&SUMMARY_CODEC, &summary);
}

json_t *outbox_fill(const TableLoad *load, const json_t *last_summary, const char *address, GError **error)
{
    g_autoptr(Summary) last = summary_from_json(last_summary, error);
    if (!last)
        return NULL;

    if (!two_way_ids_check_images(load, error))
        return NULL;
    if (!two_way_ids_drop_adopted(load, error))
        return NULL;

    Table no_table = {.load = load};
    g_autoptr(PreparedRows) prepared = pipeline_run(PIPELINE_WRITE_BACK, &no_table, last->fields, error);
    if (!prepared)
        return NULL;
    Rows *rows = prepared->rows;
    if (!check_key_for_creating(prepared, error))
        return NULL;
    if (!skip_unwanted_tombstones(rows, error))
        return NULL;

    if (!forget_entries(rows, last, address, error))
        return NULL;
    if (!take_over_entries(load, last, error))
        return NULL;
    if (!forget_obsolete(prepared, last, error))
        return NULL;
    bool wants_second_read = false;
    if (!outbox_entries_update(rows, &prepared->policy, &wants_second_read, error))
        return NULL;
    if (!dead_letters_store(rows, error))
        return NULL;

    /* Only a row with a key can be withdrawn from the other side. */
    bool has_removed_absent = prepared->policy.removes_absent && !rows->rejected;
    if (json_array_size(rows->key) > 0 && !file_rows_write(rows, !rows->rejected, has_removed_absent, error))
        return NULL;

    return summarize(rows, last, wants_second_read, error);
}

PrepareResult *outbox_assign_batches(const TableLoad *load, GError **error)
{
    g_autofree char *send_refused_again = fill_in(load, SQL_SEND_REFUSED_AGAIN);
    if (!db_exec(load->db, send_refused_again, DB_ARGS(load->run->staging_name), error))
        return NULL;
    g_autofree char *assign_batches = fill_in(load, SQL_ASSIGN_BATCHES);
    if (!db_exec(load->db, assign_batches, NULL, error))
        return NULL;

    g_autofree char *list_batches = fill_in(load, SQL_LIST_BATCHES);
    json_auto_t *result = db_get_json(load->db, list_batches, NULL, error);
    if (!result)
        return NULL;
    return prepare_result_from_json(result, error);
}

/* Fails with ERROR_DATA if the run's refused entries, with the rows that were rejected before they could be entered,
 * are more than `max_rejected` allows. */
static bool check_refusals(const TableLoad *load, const Summary *summary, GError **error)
{
    g_autofree char *sql = fill_in(load, SQL_DESCRIBE_REFUSALS);
    json_auto_t *refusals = db_get_json(load->db, sql, DB_ARGS(load->run->staging_name), error);
    if (!refusals)
        return false;

    /* A replay has no limit, since all of its rows are dead letters already. */
    int64_t refused = json_int(refusals, "count");
    if (refused == 0 || load_is_replay(load))
        return true;

    int64_t allowed = collection_max_rejected(load->collection, summary->read);
    if (refused + summary->rejected <= allowed)
        return true;

    return fail(error, ERROR_DATA, "%s refused more rows than the %" G_GINT64_FORMAT " that max_rejected allows, as %s",
                load->collection->write_back.connection, allowed, json_text(refusals, "first"));
}

bool outbox_check_refusals(const TableLoad *load, const json_t *summary, GError **error)
{
    g_autoptr(Summary) filled = summary_from_json(summary, error);
    if (!filled)
        return false;
    return check_refusals(load, filled, error);
}

/* Makes the run's dead letters, detaches its entries from it, and fills in `*tally` with what they were. */
static bool close_entries(const TableLoad *load, Tally *tally, GError **error)
{
    g_autofree char *sql = fill_in(load, SQL_CLOSE);
    json_auto_t *result = db_get_json(load->db, sql, DB_ARGS(load->run->staging_name, load->run->id), error);
    if (!result)
        return false;
    return codec_read(&TALLY_CODEC, tally, result, error);
}

/* Returns new counts, from what became of the rows before they were entered and after. */
static TableCounts *count_rows(const TableLoad *load, const Summary *filled, const Tally *tally)
{
    TableCounts *counts = table_counts_new();
    counts->table = g_strdup(load->label);
    counts->added = filled->added;
    counts->written = filled->entered - tally->rejected;
    counts->unchanged = filled->offered - filled->entered;
    counts->skipped = filled->skipped;
    counts->superseded = filled->superseded;
    counts->rejected = filled->rejected + tally->rejected;
    counts->deleted = tally->deleted;
    return counts;
}

TableCounts *outbox_close(const TableLoad *load, const json_t *summary, bool *wants_second_read, GError **error)
{
    g_autoptr(Summary) filled = summary_from_json(summary, error);
    if (!filled)
        return NULL;
    if (!check_refusals(load, filled, error))
        return NULL;

    Tally tally = {0};
    if (!close_entries(load, &tally, error))
        return NULL;

    /* The checkpoint must not move unless this run's rows were entered, and all have had their turn. */
    bool is_filled_by_this_run = g_strcmp0(filled->staging_name, load->run->staging_name) == 0;
    if (!is_filled_by_this_run || tally.waiting > 0) {
        error_set(error, ERROR_TRANSIENT, "its outbox still has rows that were not sent");
        return NULL;
    }

    if (tally.unknown > 0)
        json_array_append_new(load->session->notices,
                              json_sprintf("Rows whose fate is unknown: %" G_GINT64_FORMAT
                                           ". They are among the dead letters, and only a replay sends them again.",
                                           tally.unknown));

    *wants_second_read = filled->wants_second_read;
    return count_rows(load, filled, &tally);
}
