#include "worker/load/history/state_rows.h"

#include "common/db/sql.h"
#include "worker/load/table/cast.h"

void state_rows_clear(StateRows *states)
{
    g_free(states->list);
    g_clear_pointer(&states->staged, g_ptr_array_unref);
    json_decref(states->key);
}

char *state_rows_staged_sql(const StateRows *states, const char *alias, const char *field)
{
    const Column *staged = columns_find(states->staged, field);
    if (!run_is_complete_read(states->load->run))
        return g_strdup_printf("%s.%s::%s", alias, staged->value, staged->type);

    /* The column may have had another type when the state was logged, and a plain cast could round or cut it. */
    g_autoptr(GPtrArray) owner = columns_new();
    const Column *text = columns_add(owner, field, NULL, g_strdup_printf("%s.%s", alias, staged->value));
    return cast_checked(text, staged);
}

char *state_rows_key_sql(const StateRows *states, const char *alias, const char *name)
{
    const Column *column = columns_find(states->table->columns, name);
    const char *field = json_text(states->key, name);
    if (!field) {
        g_autofree char *scope = sql_quote_literal(json_text(states->load->route->scope, name));
        return g_strdup_printf("%s::%s", scope, column->type);
    }

    g_autofree char *value = state_rows_staged_sql(states, alias, field);
    g_autoptr(GPtrArray) owner = columns_new();
    const Column *like = columns_find(states->staged, field);
    const Column *staged = columns_add(owner, field, like, g_strdup_printf("(%s)", value));
    return cast_checked(staged, column);
}
