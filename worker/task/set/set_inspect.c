#include "worker/task/set/set_inspect.h"

#include "worker/task/preview.h"
#include "worker/task/set/table_match.h"

enum {
    MAX_LISTED = 20,
    MAX_PREVIEWED = 5,
};

/* Returns a new array of TableMatch for the tables that a first run would take now. */
static GArray *match_tables(Task *task, GError **error)
{
    if (!connector_has_capability(&task->connector->spec, CAN_DISCOVER)) {
        error_set_setting(error, "tables", "needs a connector that can list them");
        return NULL;
    }

    json_auto_t *tables = task->connector->inspect->discover(&task->source, error);
    if (!tables)
        return NULL;

    json_auto_t *notices = json_array();
    return table_match_all(task->run->collection, tables, NULL, notices, error);
}

static Collection *derive_collection(const Task *set, const GArray *matches, unsigned index, GError **error)
{
    const SetTable *table = g_array_index(matches, TableMatch, index).table;
    json_auto_t *derived = set_table_derive_collection(set->run->collection, table);
    return collection_from_json(derived, error);
}

char *set_check(Task *task, GError **error)
{
    g_autoptr(GArray) matches = match_tables(task, error);
    if (!matches)
        return NULL;

    g_autoptr(GString) detail = g_string_new(NULL);
    g_string_printf(detail, "%u %s:", matches->len, matches->len == 1 ? "table matches" : "tables match");
    for (unsigned i = 0; i < MIN(matches->len, MAX_LISTED); i++) {
        g_autoptr(Collection) table = derive_collection(task, matches, i, error);
        if (!table)
            return NULL;

        const Route *route = table->routes->pdata[0];
        g_string_append_printf(detail, "\n%s: %s into %s.%s", table->name, json_text(table->settings, "table"),
                               route->schema, route->table);
    }
    if (matches->len > MAX_LISTED)
        g_string_append_printf(detail, "\nand %u more", matches->len - MAX_LISTED);
    return g_strdup(detail->str);
}

json_t *set_list_log_settings(Task *task, GError **error)
{
    g_autoptr(GArray) matches = match_tables(task, error);
    if (!matches)
        return NULL;
    return table_match_list_log_settings(task->run->collection, matches);
}

/* Previews `table` as a collection that stands alone, with the connections and the limit of the set's task. */
static json_t *preview_table(const Task *set, Collection *table, GError **error)
{
    /* These borrow all that the set's have. The set has no plan and no staging name, which the preview adds. */
    RunContext run = *set->run;
    run.collection = table;
    TaskRequest request = *set->request;
    request.run = &run;
    Task task = {
        .request = &request,
        .run = &run,
        .host = set->host,
        .local_settings = set->local_settings,
        .connector = set->connector,
    };
    task_init_source(&task);

    json_t *preview = task_preview(&task, error);
    task_release_source(&task);
    plan_free(run.plan);
    g_free(run.staging_name);
    return preview;
}

json_t *set_preview(Task *task, GError **error)
{
    if (task->request->records) {
        error_set(error, ERROR_CONFIG, "records are for one table. Name one, as %s.TABLE", task->run->collection->name);
        return NULL;
    }
    g_autoptr(GArray) matches = match_tables(task, error);
    if (!matches)
        return NULL;

    json_auto_t *tables = json_array();
    int64_t rows_read = 0;
    for (unsigned i = 0; i < MIN(matches->len, MAX_PREVIEWED); i++) {
        g_autoptr(Collection) table = derive_collection(task, matches, i, error);
        if (!table)
            return NULL;
        json_auto_t *preview = preview_table(task, table, error);
        if (!preview) {
            error_add_context(error, "previewing %s", table->name);
            return NULL;
        }

        rows_read += json_int(preview, "read");
        json_each (previewed, json_get(preview, "tables")) {
            json_object_set(previewed, "read", json_get(preview, "read"));
            json_array_append(tables, previewed);
        }
    }
    return json_pack("{sI sO si sb}", "read", (json_int_t)rows_read, "tables", tables, "matched", matches->len,
                     "has_more", matches->len > MAX_PREVIEWED);
}
