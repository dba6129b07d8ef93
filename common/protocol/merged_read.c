#include "common/protocol/merged_read.h"

MergedRead *merged_read_new(const RunContext *run, const Accumulator *planned)
{
    const Plan *plan = run->plan;
    const json_t *checkpoint = plan->ignores_checkpoint ? NULL : run->checkpoint;

    MergedRead *merged = g_new(MergedRead, 1);
    *merged = (MergedRead){.accumulator = accumulator_from_checkpoint(checkpoint), .batches = g_ptr_array_new()};
    accumulator_merge(merged->accumulator, planned);

    /* The state is copied, because merging the batches goes on to change it. */
    if (plan->has_merge_hook) {
        merged->states = json_array();
        json_array_append_new(merged->states, json_copy(merged->accumulator->state));
    }
    return merged;
}

void merged_read_add(MergedRead *merged, const BatchResult *result, const Accumulator *accumulator)
{
    g_ptr_array_add(merged->batches, g_memdup2(result, sizeof *result));
    accumulator_merge(merged->accumulator, accumulator);
    if (merged->states)
        json_array_append(merged->states, accumulator->state);
}

void merged_read_free(MergedRead *merged)
{
    accumulator_free(merged->accumulator);
    codec_free_list(&BATCH_RESULT_CODEC, merged->batches);
    json_decref(merged->states);
    g_free(merged);
}

/* Returns a new accumulator with all of `whole` but what the checkpoint and the items' positions are made of. A publish
 * does not need those members, and they may be large. */
static Accumulator *copy_without_positions(const Accumulator *whole)
{
    g_autoptr(Accumulator) empty = accumulator_new();
    Accumulator view = *whole; /* borrows every member */
    view.watermarks = empty->watermarks;
    view.bounds = empty->bounds;
    view.state = empty->state;
    view.items = empty->items;

    Accumulator *copy = accumulator_new();
    accumulator_merge(copy, &view);
    return copy;
}

void merged_read_fill_outcome(const MergedRead *merged, ReadOutcome *outcome)
{
    list_each (const BatchResult, result, merged->batches)
        g_ptr_array_add(outcome->batches, g_memdup2(result, sizeof *result));
    outcome->merged = copy_without_positions(merged->accumulator);
    json_replace(&outcome->positions, accumulator_to_positions(merged->accumulator));
}
