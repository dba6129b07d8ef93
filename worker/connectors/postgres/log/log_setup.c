#include "worker/connectors/postgres/log/log_setup.h"

#include "common/base/breakpoint.h"
#include "common/base/clock.h"
#include "common/config/set_overrides.h"
#include "worker/connectors/postgres/history.h"
#include "worker/connectors/postgres/log/log_needs.h"
#include "worker/connectors/postgres/log/log_setup.sql.h"
#include "worker/connectors/postgres/log/open_writers.h"
#include "worker/connectors/postgres/log/publication.h"
#include "worker/connectors/postgres/log/replication_slot.h"
#include "worker/connectors/postgres/log/slot_session.h"

enum {
    NAME_PART_LENGTH = 32, /* of the collection's name in that of its slot, which may have 63 bytes */
    HASH_LENGTH = 16,
    MAX_POLLING_NOTICES = 5,
    MAX_WRITERS_WAIT_MS = 60 * 1000,
};

typedef struct {
    const ConnectorContext *source;
    PostgresSettings settings;
    const json_t *checkpoint; /* whose position the run goes on from, or NULL */
    Session *db;
    Server *server;
    Publication *publication;
    GPtrArray *tables; /* of LogTable */
    ReplicationSlot *slot;
    bool has_made_publication;
} Setup;

static void setup_clear(Setup *setup)
{
    g_clear_pointer(&setup->db, session_release);
    g_clear_pointer(&setup->server, server_free);
    g_clear_pointer(&setup->tables, g_ptr_array_unref);
    publication_free(setup->publication);
    replication_slot_free(setup->slot);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Setup, setup_clear)

char *log_setup_name(const ConnectorContext *source)
{
    /* The first name is there for whoever looks at the server. The scope alone makes the name unique. */
    g_autofree char *readable = g_ascii_strdown(source->collection->first_name, -1);
    g_strcanon(readable, G_CSET_a_2_z G_CSET_DIGITS, '_');
    return g_strdup_printf("tidemark_%.*s_%s", NAME_PART_LENGTH, readable, source->fence.scope);
}

Publication *log_setup_describe_publication(const ConnectorContext *source, Db *db, GError **error)
{
    const char *given = postgres_settings_from_json(source->settings).publication;
    g_autofree char *own = log_setup_name(source);
    return publication_describe(db, given ?: own, given != NULL, error);
}

/* How long a run waits for the source's open writers, each time. */
static int64_t writers_wait_ms(const Setup *setup)
{
    return MIN(setup->source->collection->timeout_ms / 4, MAX_WRITERS_WAIT_MS);
}

/* Connects, and looks at the server and the slot. */
static bool open_server(Setup *setup, GError **error)
{
    const ConnectorContext *source = setup->source;
    setup->db = relation_connect(source, error);
    if (!setup->db)
        return false;

    /* A frozen worker's session may still be reading the slot. */
    if (!fence_end_older_sessions(&source->fence, "read", setup->db, error))
        return false;
    setup->server = server_describe(setup->db, error);
    if (!setup->server)
        return false;

    g_autofree char *name = log_setup_name(source);
    setup->slot = replication_slot_await_free(setup->db, name, error);
    return setup->slot != NULL;
}

static bool describe_tables(Setup *setup, const Names *tables, GError **error)
{
    publication_free(setup->publication);
    setup->publication = log_setup_describe_publication(setup->source, setup->db, error);
    if (!setup->publication)
        return false;

    g_clear_pointer(&setup->tables, g_ptr_array_unref);
    setup->tables = log_tables_describe(setup->db, tables, setup->publication->name, error);
    return setup->tables != NULL;
}

/* Fails with all that the server and the role lack. A slot that works shows that they lack nothing. */
static bool require_needs(const Setup *setup, GError **error)
{
    if (setup->slot->is_usable && !setup->server->is_standby)
        return true;

    json_auto_t *lacks = json_array();
    if (!log_needs_list(setup->db, setup->slot, setup->publication, setup->tables, lacks, error))
        return false;
    if (json_array_size(lacks) == 0)
        return true;

    g_autofree char *text = json_join(lacks, " ");
    return fail(error, ERROR_CONFIG, "%s", text);
}

static bool note_slot(const Setup *setup, SlotStep step, GError **error)
{
    return setup->source->note_slot(setup->source, setup->slot->name, step, error);
}

static bool publish_tables(Setup *setup, const Names *tables, GError **error)
{
    if (!describe_tables(setup, tables, error))
        return false;
    if (!require_needs(setup, error))
        return false;
    if (!note_slot(setup, setup->slot->exists ? SLOT_USING : SLOT_PREPARING, error))
        return false;

    bool has_changed;
    if (!publication_fit(setup->db, setup->publication, setup->tables, &has_changed, error))
        return false;
    setup->has_made_publication = has_changed && !setup->publication->exists;
    if (has_changed)
        return describe_tables(setup, tables, error);
    return true;
}

/* Returns a new list of the names of the followed tables, and tells the user of the others. */
static Names *list_followed_tables(const Setup *setup, Names *notices)
{
    Names *followed = json_array();
    int polled_count = 0;
    list_each (const LogTable, table, setup->tables) {
        if (log_table_is_followed(table)) {
            json_array_append_new(followed, json_string(table->name));
        } else if (++polled_count <= MAX_POLLING_NOTICES) {
            g_autofree char *notice = log_table_explain_polling(table, setup->publication->name);
            json_add_text(notices, notice);
        }
    }

    if (polled_count > MAX_POLLING_NOTICES)
        json_array_append_new(notices, json_sprintf("%d more tables are polled. tidemark check lists them all.",
                                                    polled_count - MAX_POLLING_NOTICES));
    return followed;
}

/* Returns a newly allocated LogPosition.origin. */
static char *hash_origin(const Setup *setup)
{
    const Server *server = setup->server;
    g_autofree char *text = g_strjoin(" ", server->system_id ?: "", server->timeline ?: "", setup->slot->database_id,
                                      setup->slot->name, setup->publication->identity, NULL);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    return g_strndup(hash, HASH_LENGTH);
}

/* Sets `*notice` to a constant sentence if the slot may lack some of the changes since `last`, and else to NULL. */
static bool find_gap(const Setup *setup, const LogPosition *last, const char **notice, GError **error)
{
    PostgresCheckpoint checkpoint = postgres_checkpoint_from_json(setup->checkpoint);
    if (!history_find_loss(setup->db, setup->server, &checkpoint, notice, error))
        return false;

    const ReplicationSlot *slot = setup->slot;
    g_autofree char *origin = hash_origin(setup);
    if (strcmp(origin, last->origin) != 0)
        *notice = "The source has failed over or is another one, or its publication has been altered or replaced, so "
                  "all rows were read.";
    else if (!slot->exists)
        *notice = "The replication slot was gone, so a new one was made, and all rows were read.";
    else if (!slot->is_usable)
        *notice = "The source had removed log that the replication slot needed, as max_slot_wal_keep_size lets it. So "
                  "a new slot was made, and all rows were read.";
    else if (lsn_parse(slot->confirmed_lsn) > lsn_parse(last->lsn))
        *notice = "The replication slot had been moved past the checkpoint, so all rows were read.";
    else if (lsn_parse(slot->end_lsn) < lsn_parse(last->lsn))
        *notice = "The source has gone back to an earlier state, so all rows were read.";
    return true;
}

static bool forget_dropped_tables(Db *db, LogPosition *position, GError **error)
{
    if (json_array_size(position->missed_tables) == 0)
        return true;

    json_t *existing = db_get_json(db, SQL_KEEP_EXISTING_TABLES, DB_ARGS(position->missed_tables), error);
    if (!existing)
        return false;
    json_replace(&position->missed_tables, existing);
    return true;
}

/* Sets LogPlan.from to the checkpoint's position, unless there is none or it cannot be used. */
static bool resume_position(const Setup *setup, LogPlan *planned, Names *notices, GError **error)
{
    /* An operator may have stored any checkpoint. */
    g_autoptr(LogPosition) last = log_position_from_json(json_get(setup->checkpoint, "log"), NULL);
    if (!last || !last->snapshot)
        return true;

    const char *notice;
    if (!find_gap(setup, last, &notice, error))
        return false;
    if (notice) {
        json_add_text(notices, notice);
        return true;
    }

    /* The last run's clean-up does this too, but may have been cut short. */
    g_autoptr(Session) apart = slot_session_open(setup->source, setup->db);
    if (!replication_slot_advance(apart ?: setup->db, setup->slot, last->lsn, error))
        return false;
    if (!forget_dropped_tables(setup->db, last, error))
        return false;
    planned->from = g_steal_pointer(&last);
    return true;
}

/* Waits for the open writers as log_setup.h says, and returns the LSN between the two waits, newly allocated. */
static char *await_writers_twice(const Setup *setup, GError **error)
{
    if (!open_writers_await(setup->db, writers_wait_ms(setup), error))
        return NULL;
    json_auto_t *lsn = db_get_json(setup->db, "SELECT to_json(pg_current_wal_insert_lsn())", NULL, error);
    if (!lsn)
        return NULL;
    if (!open_writers_await(setup->db, writers_wait_ms(setup), error))
        return NULL;
    return json_scalar_text(lsn);
}

/* Drops the publication that has the name of the slot, if Tidemark manages it. */
static bool drop_own_publication(Db *db, const char *name, GError **error)
{
    g_autoptr(Publication) publication = publication_describe(db, name, false, error);
    if (!publication)
        return false;
    return publication_drop(db, publication, error);
}

static bool make_slot(const Setup *setup, Names *notices, GError **error)
{
    if (!replication_slot_create(setup->db, setup->slot, writers_wait_ms(setup), error)) {
        /* A publication is of no use without a slot. */
        if (setup->has_made_publication && db_script(setup->db, "ROLLBACK", NULL))
            drop_own_publication(setup->db, setup->slot->name, NULL);
        return false;
    }

    if (setup->slot->limit_bytes < 0)
        json_add_text(notices, REPLICATION_SLOT_NO_LIMIT_NOTICE);
    return note_slot(setup, SLOT_MADE, error);
}

static bool begin_era(const Setup *setup, LogPlan *planned, Names *notices, GError **error)
{
    /* The collection may have had a publication of its own before it was given one. */
    bool has_other_publication = strcmp(setup->publication->name, setup->slot->name) != 0;
    if (has_other_publication && !drop_own_publication(setup->db, setup->slot->name, error))
        return false;

    if (!setup->slot->is_usable && !make_slot(setup, notices, error))
        return false;
    char *lsn = await_writers_twice(setup, error);
    if (!lsn)
        return false;

    log_position_free(planned->from);
    planned->from = log_position_new();
    planned->from->slot = g_strdup(setup->slot->name);
    planned->from->lsn = lsn;
    planned->from->era = g_strdup_printf("%08x%08x", g_random_int(), g_random_int());
    planned->from->origin = hash_origin(setup);
    planned->from->members = log_tables_hash_members(setup->tables);
    planned->begins_era = true;
    return true;
}

/* Sets LogPlan.cut_lsn if the backlog is long, and nothing is known to need the run's snapshot. */
static void cut_long_backlog(const Setup *setup, LogPlan *planned)
{
    bool has_polled_table = json_array_size(planned->tables) < setup->tables->len;
    uint64_t limit = lsn_parse(planned->from->lsn) + (uint64_t)setup->settings.log_bytes_per_run;
    bool needs_snapshot = has_polled_table || setup->source->is_replanned || !setup->source->checkpoint;
    if (!needs_snapshot && limit < lsn_parse(setup->slot->end_lsn))
        planned->cut_lsn = lsn_format(limit);
}

/* Sets where the run starts, and whether it is cut. */
static bool choose_range(const Setup *setup, LogPlan *planned, Names *notices, GError **error)
{
    if (!resume_position(setup, planned, notices, error))
        return false;
    if (!planned->from)
        return begin_era(setup, planned, notices, error);

    g_autofree char *members = log_tables_hash_members(setup->tables);
    if (strcmp(members, planned->from->members) == 0) {
        cut_long_backlog(setup, planned);
        return true;
    }

    /* The table will be read whole, and only the other tables of a set would need the log up to then. */
    if (!setup->source->collection->table_globs) {
        json_add_text(notices, "The table has been replaced, has been out of the publication, or has another replica "
                               "identity, so all rows were read.");
        return begin_era(setup, planned, notices, error);
    }

    g_free(planned->from->members);
    planned->from->members = g_steal_pointer(&members);
    g_autofree char *lsn = await_writers_twice(setup, error);
    return lsn != NULL;
}

/* Whether a route keeps history or, in a set, an override may make one do so. */
static bool may_keep_history(const ConnectorContext *source)
{
    if (collection_keeps_history(source->collection))
        return true;

    json_auto_t *globs = set_overrides_list_globs(source->settings);
    return set_overrides_give_into(source->settings, globs, "mode");
}

static bool note_time(const Setup *setup, LogPlan *planned, GError **error)
{
    json_auto_t *time = db_get_json(setup->db, "SELECT to_json(clock_timestamp())", NULL, error);
    if (!time)
        return false;
    planned->time = json_scalar_text(time);
    return true;
}

static bool prepare(Setup *setup, const Names *tables, Plan *plan, Log **log, GError **error)
{
    if (!open_server(setup, error))
        return false;
    if (!publish_tables(setup, tables, error))
        return false;

    g_autoptr(LogPlan) planned = log_plan_new();
    json_replace(&planned->tables, list_followed_tables(setup, plan->notices));
    if (json_array_size(planned->tables) == 0) {
        if (!log_setup_remove(setup->db, setup->slot->name, error))
            return false;
        return note_slot(setup, SLOT_REMOVED, error);
    }

    planned->publication = g_strdup(setup->publication->name);
    planned->tables_hash = log_tables_hash_all(setup->tables);
    if (!choose_range(setup, planned, plan->notices, error))
        return false;
    planned->from->has_polled_tables = json_array_size(planned->tables) < setup->tables->len;

    if (may_keep_history(setup->source) && !note_time(setup, planned, error))
        return false;

    plan->traits.ends_in_past = planned->cut_lsn != NULL;
    json_object_set_new(plan->context, "log", log_plan_to_json(planned));
    *log = log_new(g_steal_pointer(&planned), g_steal_pointer(&setup->tables));
    return true;
}

bool log_setup_prepare(const ConnectorContext *source, const Names *tables, Plan *plan, Log **log, GError **error)
{
    *log = NULL;
    g_auto(Setup) setup = {.source = source, .settings = postgres_settings_from_json(source->settings)};

    /* A history needs the changes since the last run, even if the rows are all read from the tables. And a read that is
     * complete only for the target's sake need not wait for the open writers, as a new era would. */
    setup.checkpoint = source->checkpoint;
    if (!setup.checkpoint && (source->rereads_for_target || may_keep_history(source)))
        setup.checkpoint = source->bypassed_checkpoint;

    if (!prepare(&setup, tables, plan, log, error))
        return fail_while(error, "preparing to follow the log of %s", source->name);
    breakpoint("log.prepared");
    return true;
}

bool log_setup_confirm(Db *db, const json_t *checkpoint, GError **error)
{
    g_autoptr(LogPosition) position = log_position_from_json(json_get(checkpoint, "log"), NULL);
    if (!position)
        return true;

    g_autoptr(ReplicationSlot) slot = replication_slot_describe(db, position->slot, error);
    if (!slot)
        return false;

    /* The next run has begun, and has advanced the slot itself or will. */
    if (slot->user_pid)
        return true;
    return replication_slot_advance(db, slot, position->lsn, error);
}

bool log_setup_remove(Db *db, const char *name, GError **error)
{
    g_autoptr(ReplicationSlot) slot = replication_slot_await_free(db, name, error);
    if (!slot)
        return false;
    if (!replication_slot_drop(db, slot, error))
        return false;
    return drop_own_publication(db, name, error);
}
