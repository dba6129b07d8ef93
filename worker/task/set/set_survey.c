#include "worker/task/set/set_survey.h"

#include "common/base/secret.h"
#include "worker/load/table/untouched.h"

/* Fills in `looks`, which has a CopyLook for each of `tables`, in the same order. The copy of a table is looked at only
 * if a run has left its checkpoint, and otherwise does not count as untouched. */
static bool look_at_copies(const TargetSession *session, const GPtrArray *tables, CopyLook *looks, GError **error)
{
    g_autoptr(GPtrArray) wanted = g_ptr_array_new();
    list_each (const SurveyedTable, table, tables) {
        CopyLook *look = &looks[table_index];
        *look = (CopyLook){.load = target_first_load(table->task->session), .source_rows = ROWS_UNKNOWN};
        if (look->load->run->checkpoint_load && !table->is_set_by_operator)
            g_ptr_array_add(wanted, look);
    }

    if (!untouched_find(session, wanted, error))
        return fail_while(error, "looking at the tables in the target");
    return true;
}

static void table_survey_free(void *data)
{
    TableSurvey *survey = data;
    g_free(survey->settings_hash);
    json_decref(survey->outline);
    g_free(survey);
}

static TableSurvey *table_survey_new(const TableTask *task, const CopyLook *look)
{
    /* The hash is keyed, since it ends up in a checkpoint, and the settings may have a secret in them. */
    const ConnectorContext *source = &task->task.source;
    TableSurvey *survey = g_new(TableSurvey, 1);
    *survey = (TableSurvey){
        .table = source,
        .settings_hash = secret_digest(source->state_key, source->settings),
        .may_be_skipped = look->is_untouched,
        .known_rows = look->source_rows,
    };
    return survey;
}

bool set_survey(Task *set, const TargetSession *session, GPtrArray *tables, Accumulator *notices, GError **error)
{
    const SetOps *hooks = set->connector->set;
    if (!hooks || !hooks->survey || tables->len == 0)
        return true;

    g_autofree CopyLook *looks = g_new(CopyLook, tables->len);
    if (!look_at_copies(session, tables, looks, error))
        return false;

    g_autoptr(GPtrArray) surveys = g_ptr_array_new_with_free_func(table_survey_free);
    list_each (const SurveyedTable, table, tables)
        g_ptr_array_add(surveys, table_survey_new(table->task, &looks[table_index]));
    if (!hooks->survey(&set->source, surveys, error))
        return false;

    list_each (SurveyedTable, table, tables) {
        TableSurvey *survey = surveys->pdata[table_index];
        table->outline = g_steal_pointer(&survey->outline);
        table->is_unchanged = survey->is_unchanged;
        table->has_lost_rows = survey->has_lost_rows;

        const CopyLook *look = &looks[table_index];
        if (table->is_unchanged && look->is_locked) {
            g_autofree char *notice = g_strdup_printf(
                "Another session has %s locked, so it was not checked for others' changes.", look->load->label);
            accumulator_add_notice(notices, notice);
        }
    }
    return true;
}
