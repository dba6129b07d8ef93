#include "worker/task/set/land_group.h"

#include "common/db/sqlstate.h"
#include "worker/load/apply/joint_write.h"
#include "worker/load/table/foreign_keys.h"

/* The tables of one statement are all in memory at once. A larger group takes several statements, parents first. */
enum { TABLES_PER_STATEMENT = 200 };

typedef enum { WAY_JOINTLY, WAY_FREEING, WAY_LIFTED, WAY_IN_ORDER } Way;

/* Some tables of a group, as they are being published. */
typedef struct {
    LandingTry *try;
    const GArray *indexes;
    unsigned next; /* the place in `indexes` of the first table that has not begun */
    unsigned end;
    JointWrite *joint; /* NULL for tables that are not linked */
    GError *failure;   /* the first. The tables that were waiting then fail too, which is no news */
} Pass;

static void note_failure(Pass *pass, const StagedTable *table, GError *problem)
{
    if (pass->failure) {
        g_error_free(problem);
        return;
    }

    pass->failure = problem;
    if (!table)
        return;
    if (pass->joint && pass->joint->has_failed) {
        error_add_context(&pass->failure, "publishing the tables that foreign keys link");
        return;
    }
    error_add_context(&pass->failure, "publishing to %s", target_first_load(table->task->session)->label);
    table_task_blame(table->task, &pass->failure);
}

/* Lands one table, or notes its detour or its failure. */
static void land_table(Pass *pass, size_t index)
{
    GError *problem = NULL;
    g_autoptr(StagedTable) table = staged_table_open(pass->try->tables, index, &problem);
    if (!table) {
        note_failure(pass, NULL, problem);
        return;
    }
    if (table->failure) {
        note_failure(pass, NULL, g_error_copy(table->failure));
        return;
    }

    Publish publish = *pass->try->publish;
    publish.session = table->task->session;
    publish.joint = pass->joint;
    g_autoptr(PublishResult) landed = publish_in_transaction(&publish, &problem);
    if (landed) {
        pass->try->wants_second_read |= landed->wants_second_read;
    } else if (publish.detour.kind == DETOUR_NONE) {
        note_failure(pass, table, problem);
    } else {
        /* A detour ends its table's try with an error, which is no failure. */
        g_error_free(problem);
        TableDetour taken = {.index = index, .detour = publish.detour};
        g_array_append_val(pass->try->detours, taken);
    }
}

static void land_remaining(Pass *pass)
{
    while (pass->next < pass->end && !pass->failure)
        land_table(pass, g_array_index(pass->indexes, size_t, pass->next++));
}

/* For JointWrite.gather. The statement is not worth running in a transaction that will be rolled back. */
static bool gather_tables(void *context, GError **error)
{
    Pass *pass = context;
    land_remaining(pass);

    bool is_in_vain = pass->try->detours->len > 0 && joint_write_is_pending(pass->joint);
    if (pass->failure || is_in_vain)
        return fail(error, ERROR_STALE_PLAN, "a linked table has not landed");
    return true;
}

static bool run_pass(Pass *pass, GError **error)
{
    land_remaining(pass);
    if (!pass->failure)
        return true;

    g_propagate_error(error, pass->failure);
    return false;
}

/* Publishes the tables of a linked group. `own_rewrites` is for JointWrite. */
static bool write_tables(LandingTry *try, const TableGroup *group, Way way, json_t *own_rewrites, GError **error)
{
    const GArray *indexes = group->indexes;
    for (unsigned first = 0; first < indexes->len; first += TABLES_PER_STATEMENT) {
        Pass pass = {
            .try = try,
            .indexes = indexes,
            .next = first,
            .end = MIN(first + TABLES_PER_STATEMENT, indexes->len),
        };
        g_auto(JointWrite) joint = {
            .db = try->tables->session->db,
            .gather = way == WAY_JOINTLY || way == WAY_FREEING ? gather_tables : NULL,
            .context = &pass,
            .frees_values = way == WAY_FREEING,
            .own_rewrites = own_rewrites,
        };
        pass.joint = &joint;
        if (!run_pass(&pass, error))
            return false;
    }
    return true;
}

static bool write_without_keys(LandingTry *try, const TableGroup *group, GError **error)
{
    const TargetSession *session = try->tables->session;
    json_auto_t *statements = foreign_keys_lift(session, group->keys, error);
    if (!statements)
        return fail_while(error, "dropping the target's foreign keys for the length of a load that they do not allow");

    json_auto_t *own_rewrites = json_object();
    if (!write_tables(try, group, WAY_LIFTED, own_rewrites, error))
        return false;
    if (!foreign_keys_restore(session, statements, error))
        return fail_while(error, "the source's rows do not meet a foreign key of the target");
    return true;
}

/* Returns the name of a table that two results of foreign_keys_count_actions() do not show to be unchanged, or NULL. */
static const char *find_changed_table(const json_t *before, const json_t *after)
{
    json_each_member (table, count, after)
        if (json_is_null(count) || !json_equal(count, json_get(before, table)))
            return table;
    return NULL;
}

/* Fails as if a key were violated, if one of them has changed a table of the set. */
static bool write_under_keys(LandingTry *try, const TableGroup *group, Way way, GError **error)
{
    const TargetSession *session = try->tables->session;
    json_auto_t *own_rewrites = json_object();
    json_auto_t *before = foreign_keys_count_actions(session, group->exposed, own_rewrites, error);
    if (!before)
        return false;
    unsigned detour_count = try->detours->len;
    if (!write_tables(try, group, way, own_rewrites, error))
        return false;

    json_auto_t *after = foreign_keys_count_actions(session, group->exposed, own_rewrites, error);
    if (!after)
        return false;
    const char *changed = find_changed_table(before, after);
    if (!changed)
        return true;

    /* A table may have taken what the action did for damage. */
    g_array_set_size(try->detours, detour_count);
    error_set(error, ERROR_PERMANENT, "the action of a foreign key would change rows of %s, and so spoil that copy",
              changed);
    error_set_sqlstate(error, SQLSTATE_FOREIGN_KEY_VIOLATION);
    return false;
}

/* Tries one way. If the tables refuse it, that is undone and `*refusal` says why. */
static bool try_way(LandingTry *try, const TableGroup *group, Way way, GError **refusal, GError **error)
{
    Db *db = try->tables->session->db;
    g_clear_error(refusal);
    if (!db_script(db, "SAVEPOINT linked", error))
        return false;

    bool has_landed;
    if (way == WAY_LIFTED)
        has_landed = write_without_keys(try, group, refusal);
    else
        has_landed = write_under_keys(try, group, way, refusal);
    if (has_landed)
        return db_script(db, "RELEASE linked", error);

    if (error_is_retryable(*refusal) || db_is_lost(db)) {
        g_propagate_error(error, g_steal_pointer(refusal));
        return false;
    }
    return db_script(db, "ROLLBACK TO linked; RELEASE linked", error);
}

/* Whether rows that are right in the end may have met this error on their way. */
static bool may_be_due_to_order(const GError *refusal)
{
    return error_has_sqlstate(refusal, SQLSTATE_FOREIGN_KEY_VIOLATION) ||
           error_has_sqlstate(refusal, SQLSTATE_RESTRICT_VIOLATION) ||
           error_has_sqlstate(refusal, SQLSTATE_UNIQUE_VIOLATION) ||
           error_has_sqlstate(refusal, SQLSTATE_EXCLUSION_VIOLATION);
}

/* Whether `way` may succeed where the ways before it have ended in `refusal`. */
static bool may_help(const LandingTry *try, Way way, const GError *refusal)
{
    const Collection *set = try->tables->task->run->collection;
    bool may_reject = error_is(refusal, ERROR_DATA) && collection_max_rejected(set, ROW_COUNT_UNKNOWN) != 0;
    if (way == WAY_FREEING)
        return error_has_sqlstate(refusal, SQLSTATE_UNIQUE_VIOLATION);
    if (way == WAY_LIFTED)
        return may_be_due_to_order(refusal) || may_reject;
    return may_reject;
}

static bool land_linked(LandingTry *try, const TableGroup *group, GError **error)
{
    g_autoptr(GError) refusal = NULL;
    Way first_way = try->keeps_keys ? WAY_IN_ORDER : WAY_JOINTLY;
    for (Way way = first_way; way <= WAY_IN_ORDER; way++) {
        if (way != first_way && !may_help(try, way, refusal))
            continue;
        if (!try_way(try, group, way, &refusal, error))
            return false;

        /* A refusal after a detour may be due to the table that is missing from the try. A real one comes again. */
        if (!refusal || try->detours->len > 0)
            return true;
    }

    g_propagate_error(error, g_steal_pointer(&refusal));
    return false;
}

bool land_group(LandingTry *try, const TableGroup *group, GError **error)
{
    if (table_group_is_linked(group))
        return land_linked(try, group, error);

    Pass pass = {.try = try, .indexes = group->indexes, .end = group->indexes->len};
    return run_pass(&pass, error);
}
