#include "worker/connectors/files/file_position.h"

#include "common/protocol/accumulator.h"

bool file_position_is_current(const json_t *positions, const FileInfo *file)
{
    const json_t *position = json_get(positions, file->name);
    return json_text_is(position, "identity", file->identity);
}

int64_t file_position_arrived_ms(const json_t *positions, const char *name)
{
    const json_t *position = json_get(positions, name);
    return json_int(position, "arrived");
}

/* Returns the position that the plan gives a file, which is empty at first. It is borrowed. */
static json_t *planned_position(Plan *plan, const char *name)
{
    return accumulator_item(plan->accumulator, name)->state;
}

void file_position_record(Plan *plan, const BatchFile *file, FileDisposal disposal)
{
    json_t *position = planned_position(plan, file->info.name);
    json_object_set_new(position, "arrived", json_integer(file->arrived_ms));
    json_object_set_new(position, "identity", json_string(file->info.identity));
    json_object_set_new(position, "part", json_integer(file->number));

    /* A file's rows replace those that were recorded under the same ledger name. But once a file has been put away, the
     * next one with its name is another file and not a correction, so each version gets a ledger name of its own. */
    if (disposal != DISPOSAL_KEEP)
        json_object_set_new(position, "ledger", json_sprintf("%s %s", file->info.name, file->info.identity));
}

void file_position_forget(Plan *plan, const char *name)
{
    json_object_set_new(planned_position(plan, name), "gone", json_true());
}
