#include "worker/load/transform/pipeline.h"

#include "common/config/mask.h"
#include "worker/load/table/dead_letter.h"
#include "worker/load/transform/choose_policy.h"
#include "worker/load/transform/convert.h"
#include "worker/load/transform/seen_rows.h"
#include "worker/load/transform/select_rows.h"

void prepared_rows_free(PreparedRows *prepared)
{
    rows_free(prepared->rows);
    policy_clear(&prepared->policy);
    g_free(prepared);
}

static bool choose_policy(PreparedRows *prepared, GError **error)
{
    const TableLoad *load = prepared->table->load;
    Policy *policy = &prepared->policy;

    /* A preview knows nothing of who has written the table, and must not take the collection itself for a stranger. */
    Table no_table = {.load = load};
    const Table *table = prepared->purpose == PIPELINE_PREVIEW ? &no_table : prepared->table;
    if (!policy_choose(table, policy, error))
        return false;

    if (policy->notice)
        json_array_append_new(load->session->notices, json_string(policy->notice));

    /* Only a publish notes which rows it has seen. An outbox knows that by itself, and the others change nothing. */
    if (prepared->purpose != PIPELINE_PUBLISH)
        policy->remembers = false;
    policy->remembers_messages = prepared->purpose == PIPELINE_PUBLISH || prepared->purpose == PIPELINE_WRITE_BACK;
    return true;
}

/* Fails with a config error if an entry of `mask` has matched no field of any JSON record, in this run or an earlier
 * one. It may be misspelled, and the field that was meant would then land raw. So would one in another case. */
static bool check_masks_found(const Table *table, GError **error)
{
    const TableLoad *load = table->load;
    const Accumulator *merged = load->session->outcome->merged;
    if (!load->stream->is_masked || !load_is_json(load) || !json_array_size(merged->field_kinds))
        return true;

    json_each (pair, merged->field_kinds)
        if (!mask_check_case(load->collection, json_string_value(json_array_get(pair, 0)), error))
            return false;

    /* A write-back has no record of earlier runs, so only its complete reads can tell. */
    if (load_writes_back(load) && !run_is_complete_read(load->run))
        return true;

    json_auto_t *required = collection_list_required_masks(load->collection);
    json_each (item, required) {
        const char *entry = json_string_value(item);
        if (json_has_text(merged->found_masks, entry) || json_has_text(table->record.found_masks, entry))
            continue;
        if (stream_find_declared(load->stream, entry))
            continue;

        return fail_setting(error, "mask",
                            "names \"%s\", which no record has. Correct it or, if the field is seldom there, list it "
                            "in mask_optional",
                            entry);
    }
    return true;
}

PreparedRows *pipeline_select(PipelinePurpose purpose, const Table *table, const json_t *known_fields, GError **error)
{
    const TableLoad *load = table->load;
    g_autoptr(PreparedRows) prepared = g_new(PreparedRows, 1);
    *prepared = (PreparedRows){
        .purpose = purpose,
        .table = table,
        .rows = rows_new(load, load->staging->rows, known_fields),
    };

    if (purpose != PIPELINE_COMPARE_RECENT &&
        !dead_letters_take_parse_errors(prepared->rows, load->staging->parse_errors, error))
        return NULL;
    bool passes_rows_on = purpose == PIPELINE_PUBLISH || purpose == PIPELINE_WRITE_BACK;
    if (passes_rows_on && !check_masks_found(table, error))
        return NULL;
    if (!choose_policy(prepared, error))
        return NULL;
    if (!seen_rows_drop(prepared->rows, &prepared->policy, error))
        return NULL;
    if (!select_rows_for_route(prepared->rows, table, &prepared->policy, error))
        return NULL;
    return g_steal_pointer(&prepared);
}

bool pipeline_convert(PreparedRows *prepared, GError **error)
{
    /* A JSON source that gave no rows has no columns yet, so there is nothing to convert. */
    if (!prepared->rows->columns)
        return true;

    if (prepared->purpose == PIPELINE_PUBLISH || prepared->purpose == PIPELINE_WRITE_BACK)
        return convert_rows(prepared->rows, prepared->table, false, error);

    bool may_widen = prepared->purpose != PIPELINE_COMPARE;
    return convert_for_comparison(prepared->rows, prepared->table, may_widen, error);
}

PreparedRows *pipeline_run(PipelinePurpose purpose, const Table *table, const json_t *known_fields, GError **error)
{
    g_autoptr(PreparedRows) prepared = pipeline_select(purpose, table, known_fields, error);
    if (!prepared)
        return NULL;
    if (!pipeline_convert(prepared, error))
        return NULL;
    return g_steal_pointer(&prepared);
}
