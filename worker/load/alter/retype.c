#include "worker/load/alter/retype.h"

#include "common/db/sql.h"
#include "worker/interface/json_kind.h"
#include "worker/load/alter/not_null.h"
#include "worker/load/alter/rekey.h"
#include "worker/load/alter/retype.sql.h"
#include "worker/load/alter/shared_type.h"
#include "worker/load/alter/wider_type.h"
#include "worker/load/core/bisect.h"
#include "worker/load/core/spool.h"
#include "worker/load/staging/fields.h"
#include "worker/load/table/cast.h"
#include "worker/load/table/file_rows.h"

static const char REWRITE_NOTICE[] =
    "A column of the shared table was given another type, which rewrote the table, so all rows were read.";

/* The change of one column. */
typedef struct {
    const Column *column;   /* as the table has it */
    const Column *incoming; /* as the run brings it */
    const char *type;       /* that it is to have */
    char *shared_type;      /* what `type` points to, if shared_type.h has chosen it */
    bool rewrites;
    char *value;    /* SQL for its new value */
    bool refills;   /* its old values are given up, because the run brings new ones for every row */
    char *obstacle; /* why it cannot be made, or NULL */
} TypeChange;

static void type_change_clear(TypeChange *change)
{
    g_free(change->shared_type);
    g_free(change->value);
    g_free(change->obstacle);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TypeChange, type_change_clear)

/* Whether the column holds dates or times, and its JSON field now has a string that is neither. */
static bool gets_other_strings(const TypeChange *change)
{
    const char *type = change->column->type;
    bool has_times = strcmp(type, "date") == 0 || strcmp(type, "timestamp with time zone") == 0;
    return has_times && change->incoming->has_json_strings && strcmp(change->incoming->type, "text") == 0;
}

/* Whether the change makes texts of times, which may then be spelled otherwise than the source spelled them. */
static bool respells_times(const TypeChange *change)
{
    bool gets_other_kinds = change->incoming->is_inferred && strcmp(change->type, "jsonb") == 0;
    bool has_times = strcmp(change->column->type, "timestamp with time zone") == 0;
    return has_times && (gets_other_strings(change) || gets_other_kinds);
}

/* Sets TypeChange.type. A typed source has the last word on a column's type. An inferred one only ever adds to it,
 * except in a column of nothing but nulls, whose type was a guess. */
static bool choose_type(const Table *table, const Rows *rows, TypeChange *change, GError **error)
{
    const Column *column = change->column;
    const Column *incoming = change->incoming;
    change->type = column->type;
    if (!column->is_ours || table->load->collection->freezes_schema)
        return true;
    if (strcmp(column->type, incoming->type) == 0 || (incoming->is_inferred && !incoming->kinds))
        return true;

    if (table->is_shared && !shared_type_choose(rows, column, incoming, &change->shared_type, error))
        return false;
    if (change->shared_type) {
        change->type = change->shared_type;
        return true;
    }

    if (gets_other_strings(change)) {
        change->type = incoming->type;
        return true;
    }

    if (!incoming->is_inferred) {
        /* In a shared table, each writer would change the type back. So a tenant only ever widens it. */
        if (!table->is_shared)
            change->type = incoming->type;
        else if (table->load->route->schema_column)
            change->type = wider_type(column->type, incoming->type) ?: column->type;
        return true;
    }

    g_autofree char *name = sql_quote_ident(column->name);
    int64_t has_values;
    if (!table_exec(table->load, &has_values, error, SQL_HAS_VALUES, "column", name))
        return false;
    bool is_spelled = (incoming->kinds & KIND_SPELLED) || (incoming->is_key && !(incoming->kinds & KIND_NESTED));

    /* Another writer may have given the column a type that is never inferred, such as integer. */
    const char *joined =
        wider_type(column->type, incoming->type) ?: field_type_join(column->type, incoming->type, is_spelled);
    change->type = has_values ? joined : incoming->type;
    return true;
}

/* SQL for the column's present value in its new type. Newly allocated. */
static char *converted_value(const TableLoad *load, const TypeChange *change)
{
    const Column *incoming = change->incoming;
    if (respells_times(change)) {
        g_autofree char *text = sql_template(SQL_TIME_AS_TEXT, "value", change->column->value);
        if (strcmp(change->type, "jsonb") == 0)
            return g_strdup_printf("to_jsonb(%s)", text);
        return g_steal_pointer(&text);
    }

    /* The source has made its real 0.1 the double 0.10000000149. A version that had 0.1 would seem to have changed. */
    if (route_keeps_history(load->route) && load->run->plan->traits.is_table &&
        cast_widens_real(change->column->type, change->type))
        return g_strdup_printf("%s::%s", change->column->value, change->type);

    bool is_untyped = incoming->is_inferred || (load_is_json(load) && !incoming->is_declared);
    if (is_untyped && strcmp(change->type, "jsonb") == 0)
        return g_strdup(change->column->json);
    if (!incoming->is_inferred && strcmp(change->type, incoming->type) == 0)
        return cast_checked(change->column, incoming);

    Column wider = {.name = incoming->name, .type = (char *)change->type, .base_type = (char *)change->type};
    return cast_expression(change->column, &wider);
}

/* Whether the column is to have a type that Tidemark has made, in place of one that an earlier run had to make do with.
 * Its values fit either, so the change can wait for a time when it harms nobody. */
static bool gets_made_type(const TableLoad *load, const TypeChange *change)
{
    const Column *incoming = change->incoming;
    if (strcmp(change->type, incoming->type) != 0)
        return false;

    /* A column that a projection gives has no field. */
    if (!incoming->field)
        return incoming->is_enum && load->stream->made_type_fields;
    return json_has_text(load->stream->made_type_fields, incoming->field);
}

/* Sets the obstacle of such a change if the user's own SQL may rest on the old type, or if readers would wait long for
 * a rewrite in a run that is otherwise short. */
static bool find_reason_to_wait(const Table *table, TypeChange *change, GError **error)
{
    const TableLoad *load = table->load;
    const Column *column = change->column;
    bool is_text = strcmp(column->type, "text") == 0 || strcmp(column->type, "text[]") == 0;
    if (is_text && collection_sql_mentions(load->collection, column->name)) {
        change->obstacle = g_strdup("before or after names it");
        return true;
    }

    bool must_be_small = change->rewrites && !run_is_complete_read(load->run);
    json_auto_t *reason =
        db_get_json(load->db, SQL_FIND_REASON_TO_WAIT, DB_ARGS(load->table, column->name, must_be_small), error);
    change->obstacle = g_strdup(json_string_value(reason));
    return reason != NULL;
}

/* Finds out what can be known without locking the table, so that a change which is stuck costs its readers nothing. */
static bool plan_change(const Table *table, const Policy *policy, TypeChange *change, GError **error)
{
    const TableLoad *load = table->load;
    if (!db_get_flag(load->db, "SELECT tidemark_load.needs_rewrite($1, $2, $3)",
                     DB_ARGS(scratch_table_name(load->session), change->column->type, change->type), &change->rewrites,
                     error))
        return false;

    bool must_freeze = change->rewrites && !table->was_empty;
    json_auto_t *obstacle =
        db_get_json(load->db, SQL_FIND_OBSTACLE, DB_ARGS(load->table, change->column->name, must_freeze), error);
    if (!obstacle)
        return false;
    change->obstacle = g_strdup(json_string_value(obstacle));
    change->value = converted_value(load, change);
    if (!change->obstacle && gets_made_type(load, change) && !find_reason_to_wait(table, change, error))
        return false;

    bool matches_kept_rows = policy->matching == MATCH_BY_COUNT && !policy->removes_absent && !table->was_empty;
    if (!change->obstacle && respells_times(change) && matches_kept_rows)
        change->obstacle = g_strdup("with no key, a row whose time is spelled anew would be added again. Set key, or "
                                    "declare the column's type in columns");
    if (change->obstacle || !change->rewrites)
        return true;

    g_autofree char *trial = sql_template(SQL_TRY_VALUES, "value", change->value, "table", load->table);
    g_autoptr(GError) refusal = NULL;
    if (!bisect_try(load->db, trial, &refusal, error))
        return false;

    bool keeps_old_rows = policy->marks || policy->keeps_history || policy->asks_before_deleting;
    bool replaces_every_row = policy->removes_absent && policy->updates && !policy->patches && !keeps_old_rows;
    change->refills = refusal && replaces_every_row && !change->incoming->is_inferred;
    if (!refusal || change->refills)
        return true;

    /* This obstacle is told in a notice, which must not quote a row. */
    if (gets_made_type(load, change))
        change->obstacle = g_strdup("it has values that the type does not take");
    else
        change->obstacle = g_strdup(refusal->message);
    return true;
}

/* Alters the column, and whatever else rests on its type. */
static bool make_change(Table *table, const Rows *rows, const TypeChange *change, GError **error)
{
    const char *column = change->column->name;
    if (change->refills && json_has_text(table->record.key, column) && !rekey_drop_primary_key(table, error))
        return false;

    json_auto_t *emptied = json_pack("[s]", column);
    if (change->refills && json_has_text(table->record.not_null, column) && !not_null_drop(table, emptied, error))
        return false;

    const char *value = change->refills ? "NULL" : change->value;
    g_autofree char *typed = g_strdup_printf("(%s)::%s", value, change->type);
    if (!file_rows_rehash(rows, table, column, typed, error))
        return false;

    g_autofree char *name = sql_quote_ident(column);
    return table_exec(table->load, NULL, error, change->rewrites ? SQL_CONVERT_COLUMN : SQL_RELABEL_COLUMN, "name",
                      name, "type", change->type, "value", value);
}

/* Sets the change's obstacle if PostgreSQL refuses it. */
static bool try_change(Table *table, const Rows *rows, TypeChange *change, GError **error)
{
    Db *db = table->load->db;
    if (!table_lock_out_readers(table, error))
        return false;
    if (!db_exec(db, "SAVEPOINT retyping", NULL, error))
        return false;

    g_autoptr(GError) problem = NULL;
    if (make_change(table, rows, change, &problem))
        return db_script(db, "RELEASE retyping", error);
    if (error_is(problem, ERROR_TRANSIENT)) {
        g_propagate_error(error, g_steal_pointer(&problem));
        return fail_while(error, "changing the type of column \"%s\"", change->column->name);
    }

    change->obstacle = g_strdup(problem->message);
    return db_script(db, "ROLLBACK TO retyping; RELEASE retyping", error);
}

/* Puts a change that has been made in the table's record, and tells the user. */
static void note_change(Table *table, const TypeChange *change)
{
    const Column *column = change->column;
    table->is_altered = true;
    table->is_rewritten |= change->rewrites && !table->was_empty;
    json_object_set_new(table->record.made, column->name, json_string(change->type));
    if (change->refills)
        json_add_text(table->added, column->name);
    json_array_append_new(table->load->session->notices, json_sprintf("Column \"%s\" was changed from %s to %s.",
                                                                      column->name, column->type, change->type));
}

/* Tells the user, once, how a column can be given the made type that a run may not give it. */
static void notice_plain_type(Table *table, const TypeChange *change)
{
    g_autofree char *notice = g_strdup_printf(
        "Column \"%s\" of %s stays %s, and does not become %s: %s. Once nothing is in the way, run with --full.",
        change->column->name, table->load->label, change->column->type, change->type, change->obstacle);
    table_notice_once(table, notice);
}

/* Adds to `obstacles` why the column keeps its type, if it does. */
static bool retype_column(Table *table, const Rows *rows, const Policy *policy, const Column *incoming,
                          json_t *obstacles, GError **error)
{
    const Column *column = columns_find(table->columns, incoming->name);
    g_auto(TypeChange) change = {.column = column, .incoming = incoming};
    if (!choose_type(table, rows, &change, error))
        return false;
    if (strcmp(change.type, column->type) == 0)
        return true;

    if (!plan_change(table, policy, &change, error))
        return false;
    if (!change.obstacle && !try_change(table, rows, &change, error))
        return false;
    if (!change.obstacle) {
        note_change(table, &change);
        return true;
    }

    if (gets_made_type(table->load, &change))
        notice_plain_type(table, &change);

    json_t *why = json_sprintf("the column could not become %s (%s)", change.type, change.obstacle);
    json_object_set_new(obstacles, column->name, why);

    /* A cast into the old type would make the string "0042" and the number 42 one value, or the keys 1.1 and 1.10. It
     * would also guess at the zone of a time that has none. */
    bool has_key_texts = incoming->is_key && strcmp(change.type, "text") == 0;
    bool has_mixed_values = incoming->is_inferred && (strcmp(change.type, "jsonb") == 0 || has_key_texts);
    if (has_mixed_values || gets_other_strings(&change))
        return fail(error, ERROR_DATA, "%s: column \"%s\" is %s, and the source now has other values",
                    json_string_value(why), column->name, column->type);
    return true;
}

bool retype_columns(Table *table, const Rows *rows, const Policy *policy, GError **error)
{
    json_auto_t *obstacles = json_object();
    columns_each (incoming, rows->columns)
        if (!retype_column(table, rows, policy, incoming, obstacles, error))
            return false;

    if (table->is_altered && !table_read_columns(table, error))
        return false;
    columns_each (column, table->columns)
        column->obstacle = g_strdup(json_text(obstacles, column->name));
    return true;
}

bool retype_to_text(Table *table, const Rows *rows, const Policy *policy, const char *name, GError **error)
{
    const Column *column = columns_find(table->columns, name);
    bool may_change = column->is_ours && !table->load->collection->freezes_schema;
    if (strcmp(column->type, "text") == 0 || (column->is_string && !may_change))
        return true;
    if (!may_change)
        return fail(error, ERROR_PERMANENT, "column \"%s\" is %s, and is not Tidemark's to change. Make it text", name,
                    column->type);

    Column text = {.name = column->name, .type = "text", .base_type = "text", .is_string = true};
    g_auto(TypeChange) change = {.column = column, .incoming = &text, .type = text.type};
    if (!plan_change(table, policy, &change, error))
        return false;

    g_free(change.value);
    change.value = g_strdup_printf("%s::text", column->value);
    if (!change.obstacle && !try_change(table, rows, &change, error))
        return false;
    if (change.obstacle)
        return fail(error, ERROR_PERMANENT, "column \"%s\" is %s, and could not become text: %s", name, column->type,
                    change.obstacle);

    note_change(table, &change);
    return table_read_columns(table, error);
}

bool retype_finish(Table *table, GError **error)
{
    if (!table->is_rewritten)
        return true;

    const TableLoad *load = table->load;
    g_autofree char *copy_out = sql_template("COPY {{table}} TO STDOUT", "table", load->table);
    g_autoptr(Spool) spool = spool_fill(load->db, copy_out, error);
    if (!spool)
        return false;

    g_autofree char *truncate = sql_template(SQL_TRUNCATE, "table", load->table);
    if (!db_script(load->db, truncate, error))
        return false;

    g_autofree char *copy_in = sql_template("COPY {{table}} FROM STDIN (FREEZE)", "table", load->table);
    if (!spool_drain(spool, load->db, copy_in, error))
        return false;

    if (!table->is_shared)
        return true;
    const TargetSession *session = load->session;
    return db_exec(load->db, SQL_TELL_OTHER_WRITERS,
                   DB_ARGS(session->installation, session->first_name, load->table, REWRITE_NOTICE), error);
}
