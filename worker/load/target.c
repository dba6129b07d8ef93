#include "worker/load/target.h"

#include "common/sql.h"
#include "worker/format/json_kind.h"
#include "worker/load/cast.h"
#include "worker/load/fields.h"
#include "worker/load/ledger.h"
#include "worker/load/target.sql.h"

static const char *into(const Target *target, const char *setting)
{
    return json_text(target->load->into, setting);
}

static bool describe_columns(Target *target, GError **error)
{
    g_clear_pointer(&target->columns, g_ptr_array_unref);
    target->columns = columns_of_table(target->load, target->load->table, error);
    return target->columns != NULL;
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

bool targets_lock(Load *load, GError **error)
{
    g_autoptr(GPtrArray) tables = g_ptr_array_new_with_free_func(g_free);
    load_each_route (load)
        g_ptr_array_add(tables, g_strdup(load->table));
    g_ptr_array_sort(tables, compare_texts);
    for (unsigned i = 0; i < tables->len; i++)
        if (!db_exec(load->db, SQL_LOCK_TARGET, DB_ARGS((char *)tables->pdata[i]), error))
            return false;
    return true;
}

Target *target_open(const Load *load, GError **error)
{
    g_autoptr(Target) target = g_new(Target, 1);
    *target = (Target){.load = load, .made = json_object(), .added = json_array()};
    json_auto_t *found =
        db_get_json(load->db, SQL_DESCRIBE_TARGET,
                    DB_ARGS(load->installation, load->collection, into(target, "schema"), into(target, "table"),
                            json_text(load->settings, "partner"), json_get(load->into, "scope")),
                    error);
    if (!found || json_is_null(found))
        return found ? g_steal_pointer(&target) : NULL;
    if (!json_flag(found, "is_table")) {
        error_set_setting(error, "into", "names %s, which exists and is not a table", load->label);
        return NULL;
    }
    target->created = json_flag(found, "created");
    target->is_shared = json_flag(found, "is_shared");
    target->has_mark = json_flag(found, "has_mark");
    target->other_writer = g_strdup(json_text(found, "other_writer"));
    target->fields = json_incref(json_get(found, "fields"));
    target->loaded = json_incref(json_get(found, "loaded"));
    /* The lock keeps the columns as we find them. Readers and writers go on. */
    if (!load_run(load, NULL, error, "LOCK {{table}} IN ROW EXCLUSIVE MODE") || !describe_columns(target, error))
        return NULL;
    g_autofree char *mark = sql_fill(SQL_MARK_EMPTIED, "table", load->table);
    return db_exec(load->db, mark, DB_ARGS(load->table), error) ? g_steal_pointer(&target) : NULL;
}

void target_free(Target *target)
{
    g_clear_pointer(&target->columns, g_ptr_array_unref);
    g_free(target->other_writer);
    json_decref(target->fields);
    json_decref(target->loaded);
    json_decref(target->made);
    json_decref(target->added);
    g_free(target);
}

bool target_can_adopt(const Target *target, bool *can, GError **error)
{
    return db_get_flag(target->load->db, SQL_CAN_ADOPT, DB_ARGS(into(target, "schema")), can, error);
}

/* Two first loads may both find the schema missing, so the second looks again behind a lock. */
static bool ensure_schema(const Target *target, const char *schema, GError **error)
{
    Db *db = target->load->db;
    bool lacks;
    if (!db_get_flag(db, SQL_LACKS_SCHEMA, DB_ARGS(into(target, "schema")), &lacks, error))
        return false;
    if (lacks && (!db_exec(db, SQL_LOCK_TARGET, DB_ARGS(schema), error) ||
                  !db_get_flag(db, SQL_LACKS_SCHEMA, DB_ARGS(into(target, "schema")), &lacks, error)))
        return false;
    return !lacks || load_run(target->load, NULL, error, "CREATE SCHEMA {{schema}}", "schema", schema);
}

bool target_create(Target *target, const Rows *rows, bool adopts, GError **error)
{
    const GPtrArray *incoming = rows->columns;
    const Load *load = target->load;
    g_autoptr(GString) definitions = g_string_new(NULL);
    for (unsigned i = 0; i < incoming->len; i++) {
        const Column *column = incoming->pdata[i];
        g_autofree char *name = sql_name(column->name);
        sql_append(definitions, ", ", "%s %s", name, column->type);
        json_object_set_new(target->made, column->name, json_string(column->type));
    }
    g_autofree char *schema = sql_name(into(target, "schema"));
    g_autofree char *name = sql_name(into(target, "table"));
    g_autofree char *interim = g_strconcat(load->name, "_moving", NULL);
    g_autofree char *create =
        adopts ? sql_fill(SQL_ADOPT, "rows", rows->relation, "interim", interim, "schema", schema, "name", name)
               : sql_fill("CREATE TABLE {{table}} ({{columns}})", "table", load->table, "columns", definitions->str);
    g_autofree char *key_list = sql_names(rows->key);

    target->created = true;
    return ensure_schema(target, schema, error) && (!adopts || rows_drop_tags(rows, error)) &&
           db_script(load->db, create, error) &&
           (!*key_list ||
            load_run(load, NULL, error, "ALTER TABLE {{table}} ADD PRIMARY KEY ({{key}})", "key", key_list)) &&
           describe_columns(target, error);
}

static bool add_column(Target *target, const Column *incoming, GError **error)
{
    g_autofree char *name = sql_name(incoming->name);
    json_object_set_new(target->made, incoming->name, json_string(incoming->type));
    return load_run(target->load, NULL, error, "ALTER TABLE {{table}} ADD {{name}} {{type}}", "name", name, "type",
                    incoming->type) ||
           fail_while(error, "adding column \"%s\"", incoming->name);
}

/* A typed source has the last word on a column's type. An inferred one only ever adds to it, except
 * in a column of nothing but nulls, whose type was a guess. */
static bool choose_type(const Target *target, const Column *column, const Column *incoming, const char **type,
                        GError **error)
{
    *type = column->type;
    if (!column->is_ours || strcmp(column->type, incoming->type) == 0 || (incoming->is_inferred && !incoming->kinds) ||
        json_flag(target->load->settings, "freeze_schema"))
        return true;
    if (target->is_shared && !incoming->is_inferred) /* or each writer would change it back */
        return true;
    g_autofree char *name = sql_name(column->name);
    int64_t has_values = 0;
    if (incoming->is_inferred && !load_run(target->load, &has_values, error, SQL_HAS_VALUES, "column", name))
        return false;
    *type = has_values ? field_type_join(column->type, incoming->type, incoming->kinds & KIND_SPELLED) : incoming->type;
    return true;
}

static bool alter_type(Target *target, const Rows *rows, const Column *column, const Column *incoming, const char *type,
                       GError **error)
{
    const Load *load = target->load;
    Column wider = *incoming;
    if (incoming->is_inferred)
        wider = (Column){.name = column->name, .type = (char *)type, .base_type = (char *)type};
    g_autofree char *name = sql_name(column->name);
    bool wraps =
        (incoming->is_inferred || (load_is_json(load) && !incoming->is_declared)) && strcmp(type, "jsonb") == 0;
    g_autofree char *value = wraps                   ? g_strdup_printf("to_jsonb(%s)", name)
                             : incoming->is_inferred ? cast_expression(column, &wider)
                                                     : cast_checked(column, &wider);
    g_autofree char *typed = g_strdup_printf("(%s)::%s", value, type);
    if (!ledger_respell(rows, target, column->name, typed, error) ||
        !load_run(load, NULL, error, "ALTER TABLE {{table}} ALTER {{name}} TYPE {{type}} USING {{value}}", "name", name,
                  "type", type, "value", value))
        return false;
    json_object_set_new(target->made, column->name, json_string(type));
    json_array_append_new(load->notices,
                          json_sprintf("Column \"%s\" was changed from %s to %s.", column->name, column->type, type));
    return true;
}

/* A column that cannot be widened, as under a view, is no failure so long as the new values fit it. */
static bool fit_column(Target *target, const Rows *rows, json_t *obstacles, const Column *column,
                       const Column *incoming, GError **error)
{
    const Load *load = target->load;
    const char *type;
    if (!choose_type(target, column, incoming, &type, error))
        return false;
    if (strcmp(type, column->type) == 0)
        return true;

    g_autoptr(GError) obstacle = NULL;
    if (!db_exec(load->db, "SAVEPOINT widening", NULL, error))
        return false;
    if (alter_type(target, rows, column, incoming, type, &obstacle))
        return true;
    if (error_is(obstacle, ERROR_TRANSIENT))
        return fail(error, ERROR_TRANSIENT, "widening column \"%s\": %s", column->name, obstacle->message);
    if (!db_exec(load->db, "ROLLBACK TO widening", NULL, error))
        return false;
    /* A cast would make the string "0042" and the number 42 one value. */
    bool retypes = incoming->is_inferred && strcmp(type, "jsonb") == 0;
    json_t *why = json_sprintf("the column could not become %s (%s)", type, obstacle->message);
    json_object_set_new(obstacles, column->name, why);
    return !retypes || fail(error, ERROR_DATA, "%s: column \"%s\" is %s, and the source now has other values",
                            json_string_value(why), column->name, column->type);
}

bool target_fit(Target *target, const Rows *rows, GError **error)
{
    json_auto_t *obstacles = json_object();
    columns_each (wanted, rows->columns) {
        const Column *column = columns_find(target->columns, wanted->name);
        if (!column && json_flag(target->load->settings, "freeze_schema"))
            return fail(error, ERROR_PERMANENT,
                        "the rows have the new column \"%s\", and freeze_schema is set. Add it to "
                        "the table, or leave it out",
                        wanted->name);
        if (!column || (target->loaded && !json_has_text(target->loaded, wanted->name)))
            json_array_append_new(target->added, json_string(wanted->name));
        if (!(column ? fit_column(target, rows, obstacles, column, wanted, error) : add_column(target, wanted, error)))
            return false;
    }
    if (json_object_size(target->made) && !describe_columns(target, error))
        return false;
    columns_each (column, target->columns)
        column->obstacle = g_strdup(json_text(obstacles, column->name));
    return true;
}

bool target_ensure_mark(const Target *target, GError **error)
{
    return target->has_mark ||
           load_run(target->load, NULL, error, "ALTER TABLE {{table}} ADD " TARGET_MARK " timestamptz");
}

char *target_own_rows(const json_t *scope, bool marks)
{
    GString *own = g_string_new(marks ? "t." TARGET_MARK " IS NULL" : "true");
    json_each_member (column, value, scope) {
        g_autofree char *name = sql_name(column);
        g_autofree char *literal = sql_literal(json_string_value(value));
        sql_append(own, " AND ", "t.%s = %s", name, literal);
    }
    return g_string_free(own, false);
}

json_t *target_list_loaded(const Target *target, const Rows *rows)
{
    json_t *names = json_array();
    json_each (name, target->loaded)
        if (!rows->columns || columns_find(rows->columns, json_string_value(name)))
            json_array_append(names, name);
    json_auto_t *brought = rows->columns ? columns_list_names(rows->columns) : NULL;
    json_each (name, brought)
        if (!json_has_text(target->loaded, json_string_value(name)))
            json_array_append(names, name);
    return names;
}

bool target_record(const Target *target, const Rows *rows, GError **error)
{
    const Load *load = target->load;
    json_auto_t *loaded = target_list_loaded(target, rows);
    g_autofree char *sql = sql_fill(SQL_RECORD_WRITER, "table", load->table);
    return db_exec(load->db, sql,
                   DB_ARGS(load->installation, load->collection, load->table, target->created, target->made,
                           rows->fields, loaded, json_get(load->into, "scope")),
                   error);
}
