#include "worker/task/set/set_survey.h"

#include "common/base/secret.h"
#include "worker/load/table/untouched.h"

static void copy_look_free(void *look)
{
    copy_look_clear(look);
    g_free(look);
}

/* Returns a new list with a CopyLook for each of `tables`, in the same order. The copy of a table is looked up only if
 * a run has left its checkpoint, and otherwise does not count as untouched. */
static GPtrArray *look_up_copies(const TargetSession *session, const GPtrArray *tables, GError **error)
{
    g_autoptr(GPtrArray) looks = g_ptr_array_new_with_free_func(copy_look_free);
    g_autoptr(GPtrArray) wanted = g_ptr_array_new();
    list_each (const SurveyedTable, table, tables) {
        CopyLook *look = g_new(CopyLook, 1);
        *look = (CopyLook){.load = target_first_load(table->task->session), .source_rows = ROWS_UNKNOWN};
        g_ptr_array_add(looks, look);
        if (look->load->run->checkpoint_load && !table->is_set_by_operator)
            g_ptr_array_add(wanted, look);
    }

    if (!untouched_look_up(session, wanted, error)) {
        error_add_context(error, "looking at the tables in the target");
        return NULL;
    }
    return g_steal_pointer(&looks);
}

/* Scans the copies of the tables whose source has not changed. Any other copy is scanned when it is published. */
static bool scan_copies(const TargetSession *session, const GPtrArray *surveys, GPtrArray *looks, GError **error)
{
    g_autoptr(GPtrArray) wanted = g_ptr_array_new();
    list_each (const TableSurvey, survey, surveys)
        if (survey->is_unchanged)
            g_ptr_array_add(wanted, looks->pdata[survey_index]);

    if (!untouched_scan(session, wanted, error))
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

    g_autoptr(GPtrArray) looks = look_up_copies(session, tables, error);
    if (!looks)
        return false;

    g_autoptr(GPtrArray) surveys = g_ptr_array_new_with_free_func(table_survey_free);
    list_each (const SurveyedTable, table, tables)
        g_ptr_array_add(surveys, table_survey_new(table->task, looks->pdata[table_index]));
    if (!hooks->survey(&set->source, surveys, error))
        return false;
    if (!scan_copies(session, surveys, looks, error))
        return false;

    list_each (SurveyedTable, table, tables) {
        TableSurvey *survey = surveys->pdata[table_index];
        const CopyLook *look = looks->pdata[table_index];
        table->outline = g_steal_pointer(&survey->outline);
        table->is_unchanged = survey->is_unchanged && look->is_untouched;
        table->has_lost_rows = survey->has_lost_rows;

        if (table->is_unchanged && look->is_locked) {
            g_autofree char *notice = g_strdup_printf(
                "Another session has %s locked, so it was not checked for others' changes.", look->load->label);
            accumulator_add_notice(notices, notice);
        }
    }
    return true;
}
