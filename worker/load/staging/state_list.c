#include "worker/load/staging/state_list.h"

#include "common/db/sql.h"
#include "worker/load/staging/state_list.sql.h"

char *state_list_table(const TargetSession *session)
{
    return g_strconcat("tidemark_load.", session->run->staging_name, "_states", NULL);
}

bool state_list_create(const TargetSession *session, GError **error)
{
    const Plan *plan = session->run->plan;
    if (!plan->traits.lists_states)
        return true;

    json_auto_t *names = stream_list_column_names(plan_stream(plan));
    g_autofree char *columns = sql_join_template(names, "{{name}} text", ", ");
    g_autofree char *list = state_list_table(session);
    return target_exec(session, NULL, error, SQL_CREATE_STATE_LIST, "list", list, "columns", columns);
}

ListWriter *state_list_writer_new(const TargetSession *session)
{
    return list_writer_new(session, state_list_table(session), ROWS_COPY_TEXT, 0, "listing the rows' earlier states");
}

void state_list_spell(const RowState *state, int64_t number, GString *line)
{
    g_string_truncate(line, 0);
    g_string_append_len(line, state->row.data, (gssize)state->row.size);
    g_string_append_printf(line, "\t%" G_GINT64_FORMAT "\t%c\t%s\t%" G_GINT64_FORMAT "\t%" G_GINT64_FORMAT, number,
                           state->kind, state->gaps ?: "\\N", state->transaction, state->committed_at_us);
    g_string_append_printf(line, "\t%s\t%c", state->types ?: "\\N", state->has_defaults ? 't' : 'f');
}

bool state_list_check(const TargetSession *session, GError **error)
{
    /* A retried batch lists its states twice, and a crash of the target empties the list. */
    g_autofree char *list = state_list_table(session);
    int64_t listed;
    if (!target_exec(session, &listed, error, "SELECT count(*) FROM {{list}}", "list", list))
        return false;
    if (listed != session->outcome->merged->states)
        return fail(error, ERROR_STALE_PLAN, "the list of earlier states does not hold what the batches reported");
    return true;
}
