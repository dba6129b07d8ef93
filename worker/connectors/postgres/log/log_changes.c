#include "worker/connectors/postgres/log/log_changes.h"

#include "common/db/sql.h"
#include "common/db/sqlstate.h"
#include "worker/connectors/postgres/copy_out.h"
#include "worker/connectors/postgres/log/log_changes.sql.h"
#include "worker/connectors/postgres/log/replication_slot.h"
#include "worker/format/bytes/lanes.h"

/* Less of the log than this is likely to be decoded within the server's default memory. */
enum { LONG_BACKLOG_BYTES = 8 << 20 };

/* What stands before each message in a table's lane. */
typedef struct {
    uint64_t commit_lsn;
    int64_t committed_at_us;
    uint32_t relation;
    uint32_t size; /* of the message */
} ChangeHead;

typedef struct {
    TableChanges changes;
    PgoutputRelation *announced; /* by the table's last Relation message, until a change that is kept has used it */
    unsigned relation;           /* otherwise, the index of that in TableChanges.relations */
} FollowedTable;

struct LogChanges {
    Lanes *lanes;
    GHashTable *tables; /* {oid: FollowedTable} */
    GHashTable *others; /* a set of the oids of the other tables that have had changes */
    uint64_t end;
};

/* What becomes of a transaction. */
typedef enum { FATE_LANDED_BEFORE, FATE_KEPT, FATE_LEFT_FOR_LATER } Fate;

/* The state of one read. */
typedef struct {
    const LogRange *range;
    LogChanges *changes;
    uint64_t from_lsn;
    XidSnapshot last_snapshot; /* of LogRange.from */
    XidSnapshot snapshot;

    PgoutputBegin transaction; /* that the present message belongs to */
    Fate fate;

    /* A partition's changes come under the oid of its root. But the first of them follows two Relation messages, the
     * root's and the partition's own. This is the last such message, if nothing has come since and its oid is not of a
     * followed table. */
    PgoutputRelation *partition;
} Reader;

static void reader_clear(Reader *reader)
{
    xid_snapshot_clear(&reader->last_snapshot);
    xid_snapshot_clear(&reader->snapshot);
    g_clear_pointer(&reader->partition, pgoutput_relation_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reader, reader_clear)

static void followed_table_free(void *data)
{
    FollowedTable *table = data;
    g_array_unref(table->changes.truncates);
    g_ptr_array_unref(table->changes.relations);
    g_ptr_array_unref(table->changes.partitions);
    g_clear_pointer(&table->announced, pgoutput_relation_free);
    g_free(table);
}

static FollowedTable *followed_table_new(Lanes *lanes)
{
    FollowedTable *table = g_new0(FollowedTable, 1);
    table->changes = (TableChanges){
        .has_only_inserts = true,
        .truncates = g_array_new(false, false, sizeof(LoggedTruncate)),
        .relations = g_ptr_array_new_with_free_func((GDestroyNotify)pgoutput_relation_free),
        .partitions = g_ptr_array_new_with_free_func((GDestroyNotify)pgoutput_relation_free),
        .lane = lanes_add(lanes),
    };
    return table;
}

static LogChanges *log_changes_new(const GPtrArray *tables, uint64_t bound)
{
    LogChanges *changes = g_new(LogChanges, 1);
    *changes = (LogChanges){
        .lanes = lanes_new(),
        .tables = g_hash_table_new_full(g_direct_hash, g_direct_equal, NULL, followed_table_free),
        .others = g_hash_table_new(g_direct_hash, g_direct_equal),
        .end = bound,
    };

    list_each (const LogTable, table, tables)
        if (log_table_is_followed(table))
            g_hash_table_insert(changes->tables, GUINT_TO_POINTER(table->id), followed_table_new(changes->lanes));
    return changes;
}

void log_changes_free(LogChanges *changes)
{
    g_hash_table_unref(changes->tables);
    g_hash_table_unref(changes->others);
    lanes_free(changes->lanes);
    g_free(changes);
}

static FollowedTable *find_table(const LogChanges *changes, uint32_t id)
{
    return g_hash_table_lookup(changes->tables, GUINT_TO_POINTER(id));
}

/* Returns the followed table that the present transaction has changed. For any other, notes that and returns NULL. */
static FollowedTable *find_changed_table(const Reader *reader, uint32_t id)
{
    FollowedTable *table = find_table(reader->changes, id);
    if (!table && reader->fate == FATE_KEPT)
        g_hash_table_add(reader->changes->others, GUINT_TO_POINTER(id));
    return table;
}

/* Adds `relation`, which is taken over, to a list of them, unless an equal one is there. Returns its index. */
static unsigned add_relation(GPtrArray *relations, PgoutputRelation *relation)
{
    list_each (const PgoutputRelation, known, relations) {
        if (pgoutput_relation_equal(known, relation)) {
            pgoutput_relation_free(relation);
            return known_index;
        }
    }

    g_ptr_array_add(relations, relation);
    return relations->len - 1;
}

static Fate choose_fate(const Reader *reader)
{
    const PgoutputBegin *transaction = &reader->transaction;
    if (transaction->commit_lsn < reader->from_lsn || xid_snapshot_sees(&reader->last_snapshot, transaction->xid))
        return FATE_LANDED_BEFORE;

    if (!xid_snapshot_sees(&reader->snapshot, transaction->xid))
        return FATE_LEFT_FOR_LATER;
    if (reader->range->is_cut && transaction->commit_lsn >= reader->changes->end)
        return FATE_LEFT_FOR_LATER;
    return FATE_KEPT;
}

static bool take_begin(Reader *reader, PgoutputMessage message, GError **error)
{
    if (!pgoutput_parse_begin(message, &reader->transaction, error))
        return false;

    reader->fate = choose_fate(reader);
    if (reader->fate == FATE_LEFT_FOR_LATER)
        reader->changes->end = MIN(reader->changes->end, reader->transaction.commit_lsn);
    return true;
}

/* The server sends a Relation message once, so it counts even if its own transaction does not. */
static bool take_relation(Reader *reader, PgoutputMessage message, GError **error)
{
    PgoutputRelation *relation = pgoutput_parse_relation(message, error);
    if (!relation)
        return false;

    g_clear_pointer(&reader->partition, pgoutput_relation_free);
    FollowedTable *table = find_table(reader->changes, relation->id);
    if (!table) {
        reader->partition = relation;
        return true;
    }

    g_clear_pointer(&table->announced, pgoutput_relation_free);
    table->announced = relation;
    return true;
}

static bool take_change(Reader *reader, PgoutputMessage message, GError **error)
{
    g_autoptr(PgoutputRelation) partition = g_steal_pointer(&reader->partition);
    uint32_t id;
    if (!pgoutput_parse_table_id(message, &id, error))
        return false;
    FollowedTable *table = find_changed_table(reader, id);
    if (!table)
        return true;

    /* A partition that is announced in a transaction which has landed may have further changes that have not. */
    TableChanges *changes = &table->changes;
    if (partition && reader->fate != FATE_LEFT_FOR_LATER)
        add_relation(changes->partitions, g_steal_pointer(&partition));
    if (reader->fate != FATE_KEPT)
        return true;

    if (table->announced)
        table->relation = add_relation(changes->relations, g_steal_pointer(&table->announced));
    if (changes->relations->len == 0)
        return fail(error, ERROR_PERMANENT, "the server sent a change of a table that it has not described");

    changes->count++;
    if (pgoutput_kind(message) == PGOUTPUT_INSERT)
        changes->growth++;
    else
        changes->has_only_inserts = false;
    if (pgoutput_kind(message) == PGOUTPUT_DELETE)
        changes->growth--;

    ChangeHead head = {
        .commit_lsn = reader->transaction.commit_lsn,
        .committed_at_us = reader->transaction.committed_at_us,
        .relation = table->relation,
        .size = (uint32_t)message.size,
    };
    return lane_append(changes->lane, &head, sizeof head, message.data, message.size, error);
}

static bool take_truncate(Reader *reader, PgoutputMessage message, GError **error)
{
    g_clear_pointer(&reader->partition, pgoutput_relation_free);
    g_autoptr(GArray) ids = pgoutput_parse_truncate(message, error);
    if (!ids)
        return false;

    for (unsigned i = 0; i < ids->len; i++) {
        FollowedTable *table = find_changed_table(reader, g_array_index(ids, uint32_t, i));
        if (!table || reader->fate != FATE_KEPT)
            continue;

        LoggedTruncate truncate = {
            .changes_before = table->changes.count,
            .commit_lsn = reader->transaction.commit_lsn,
            .committed_at_us = reader->transaction.committed_at_us,
        };
        g_array_append_val(table->changes.truncates, truncate);
    }
    return true;
}

/* Batch.emit, for the rows of SQL_PEEK. Each has one binary field, which is a length and then a message. */
static bool take_message(Batch *batch, const Row *row, GError **error)
{
    if (row->size <= sizeof(int32_t))
        return fail(error, ERROR_PERMANENT, "the server sent an empty message from its log");

    Reader *reader = batch->runner;
    PgoutputMessage message = {.data = row->data + sizeof(int32_t), .size = row->size - sizeof(int32_t)};
    switch (pgoutput_kind(message)) {
    case PGOUTPUT_BEGIN:
        return take_begin(reader, message, error);
    case PGOUTPUT_RELATION:
        return take_relation(reader, message, error);
    case PGOUTPUT_INSERT:
    case PGOUTPUT_UPDATE:
    case PGOUTPUT_DELETE:
        return take_change(reader, message, error);
    case PGOUTPUT_TRUNCATE:
        return take_truncate(reader, message, error);
    default:
        return true;
    }
}

static char *spell_peek(const LogRange *range)
{
    g_autofree char *slot = sql_quote_literal(range->from->slot);
    g_autofree char *bound_text = lsn_format(range->bound);
    g_autofree char *bound = sql_quote_literal(bound_text);
    g_autofree char *publication_name = sql_quote_ident(range->publication);
    g_autofree char *publication = sql_quote_literal(publication_name);
    return sql_template(SQL_PEEK, "slot", slot, "bound", bound, "publication", publication);
}

static bool peek(Db *db, Reader *reader, GError **error)
{
    bool is_long = reader->range->bound > reader->from_lsn + LONG_BACKLOG_BYTES;
    if (is_long && !db_exec(db, SQL_ALLOW_LARGE_TRANSACTIONS, NULL, error))
        return false;

    g_autofree char *select = spell_peek(reader->range);
    CopyOut copy = {.select = select, .is_binary = true};
    Batch messages = {.emit = take_message, .runner = reader};
    int64_t message_count;
    g_autoptr(GError) problem = NULL;
    if (copy_out_emit_rows(db, &copy, &messages, &message_count, &problem))
        return true;

    /* Planning ends a stale session that has the slot, and makes a slot or a publication that is gone anew. */
    if (error_has_sqlstate(problem, SQLSTATE_OBJECT_IN_USE) || error_has_sqlstate(problem, SQLSTATE_UNDEFINED_OBJECT) ||
        error_has_sqlstate(problem, SQLSTATE_OBJECT_NOT_IN_PREREQUISITE_STATE))
        return fail(error, ERROR_STALE_PLAN, "%s", problem->message);

    g_propagate_error(error, g_steal_pointer(&problem));
    return false;
}

/* The server starts at the slot's own position and says nothing, so this must be checked. A slot only moves on, and one
 * that is made anew starts at the end of the log. So if it is not too far now, it was not during the read. */
static bool check_slot_was_at_start(Db *db, const LogPosition *from, GError **error)
{
    g_autoptr(ReplicationSlot) slot = replication_slot_describe(db, from->slot, error);
    if (!slot)
        return false;
    if (!slot->is_usable || lsn_parse(slot->confirmed_lsn) > lsn_parse(from->lsn))
        return fail(error, ERROR_STALE_PLAN, "the slot %s has been moved or lost during the run", from->slot);
    return true;
}

LogChanges *log_changes_read(Db *db, const LogRange *range, const GPtrArray *tables, GError **error)
{
    g_autoptr(LogChanges) changes = log_changes_new(tables, range->bound);
    g_auto(Reader) reader = {
        .range = range,
        .changes = changes,
        .from_lsn = lsn_parse(range->from->lsn),
        .last_snapshot = xid_snapshot_parse(range->from->snapshot),
        .snapshot = xid_snapshot_parse(range->snapshot),
    };

    if (!peek(db, &reader, error))
        return NULL;
    if (!check_slot_was_at_start(db, range->from, error))
        return NULL;
    return g_steal_pointer(&changes);
}

uint64_t log_changes_end(const LogChanges *changes)
{
    return changes->end;
}

void log_changes_list_others(const LogChanges *changes, Names *ids)
{
    g_autoptr(GList) others = g_hash_table_get_keys(changes->others);
    for (const GList *other = others; other; other = other->next) {
        g_autofree char *id = g_strdup_printf("%u", GPOINTER_TO_UINT(other->data));
        json_add_text(ids, id);
    }
}

const TableChanges *log_changes_of(const LogChanges *changes, const LogTable *table)
{
    const FollowedTable *followed = find_table(changes, (uint32_t)table->id);
    if (!followed || (followed->changes.count == 0 && followed->changes.truncates->len == 0))
        return NULL;
    return &followed->changes;
}

typedef struct {
    ChangeReader reader;
    void *context;
} Replay;

/* A LaneReader that passes on each change. */
static bool replay_records(void *context, const char *records, size_t size, GError **error)
{
    const Replay *replay = context;
    const char *end = records + size;
    while (records < end) {
        ChangeHead head;
        memcpy(&head, records, sizeof head);
        records += sizeof head;

        LoggedChange change = {
            .message = {.data = records, .size = head.size},
            .relation = head.relation,
            .commit_lsn = head.commit_lsn,
            .committed_at_us = head.committed_at_us,
        };
        if (!replay->reader(replay->context, &change, error))
            return false;
        records += head.size;
    }
    return true;
}

bool table_changes_replay(const TableChanges *changes, ChangeReader reader, void *context, GError **error)
{
    Replay replay = {.reader = reader, .context = context};
    return lane_read(changes->lane, replay_records, &replay, error);
}
