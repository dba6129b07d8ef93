#include "common/protocol/accumulator.h"

#include "tests/unit/unit.h"

static const struct {
    const char *previous, *batches, *expected;
} MERGES[] = {
    /* The greatest, as a number, and never less than before. */
    {NULL, "[{'watermark': {'id': '9'}}, {'watermark': {'id': '100'}}, {'watermark': {'id': '20'}}]",
     "{'watermark': {'id': 100}}"},
    {"{'watermark': {'id': 100}}", "[{'watermark': {'id': '20'}}]", "{'watermark': {'id': 100}}"},
    {"{'watermark': {'id': 100}}", "[{'bound': {'id': '500'}}, {}]", "{'watermark': {'id': 100}}"},
    /* A partition with no batch keeps its offset; of two batches, the later wins. */
    {"{'p0': 10, 'p1': 70}", "[{'state': {'p0': 15}}]", "{'p0': 15, 'p1': 70}"},
    {NULL, "[{'state': {'next': 'z'}}, {'state': {'next': 'a'}}]", "{'next': 'a'}"},
    /* Each field stops at its own lowest bound. */
    {NULL, "[{'bound': {'a': '50'}}, {'bound': {'a': '40'}, 'watermark': {'a': '45', 'b': '45'}}]",
     "{'watermark': {'a': 40, 'b': 45}}"},
    {NULL, "[{'bound': {'at': '2024-01-01T09:00:00Z'}}, {'watermark': {'at': '2024-01-01T09:02:00Z'}}]",
     "{'watermark': {'at': '2024-01-01T09:00:00Z'}}"},
    /* No digit is lost. */
    {"{'watermark': {'at': '2024-01-01T08:00:00.000001200Z'}}",
     "[{'watermark': {'at': '2024-01-01T08:00:00.000001700Z'}}]",
     "{'watermark': {'at': '2024-01-01T08:00:00.000001700Z'}}"},
    {NULL, "[{'watermark': {'a': '9007199254740993', 'b': '18446744073709551617', 'c': '007', 'd': '1.50'}}]",
     "{'watermark': {'a': 9007199254740993, 'b': '18446744073709551617', 'c': '007', 'd': '1.50'}}"},
    /* Neither a bound nor columns make a checkpoint. */
    {NULL, "[{'bound': {'id': '5'}, 'columns': [['id', 2]]}]", "{}"},
};

static Accumulator *merge_all(const json_t *previous, const json_t *batches)
{
    Accumulator *merged = accumulator_from_checkpoint(previous);
    json_each (json, batches) {
        g_autoptr(Accumulator) batch = accumulator_from_json(json, NULL);
        accumulator_merge(merged, batch);
    }
    return merged;
}

TEST_EACH(batches_merge_over_the_previous_checkpoint, MERGES)
{
    json_auto_t *previous = json_of(row->previous);
    json_auto_t *batches = json_of(row->batches);
    g_autoptr(Accumulator) merged = merge_all(previous, batches);
    json_auto_t *notices = json_array();
    json_auto_t *checkpoint = accumulator_to_checkpoint(merged, notices);
    assert_json(checkpoint, row->expected);
    assert_json(notices, "[]");
    assert_json(previous, row->previous);
}

TEST(a_future_stamp_is_capped_and_reported)
{
    g_autoptr(Accumulator) merged =
        accumulator_of("{'watermark': {'at': '2999-01-01'}, 'bound': {'at': '2024-01-01T09:00:00Z'}}");
    json_auto_t *notices = json_array();
    json_auto_t *checkpoint = accumulator_to_checkpoint(merged, notices);
    assert_json(checkpoint, "{'watermark': {'at': '2024-01-01T09:00:00Z'}}");
    assert_json(notices, "['A row has at in the future (2999-01-01). It was loaded, and the checkpoint was kept at "
                         "the start of the run.']");
}

TEST(columns_join_their_kinds_in_order_of_first_sight)
{
    const char *given = "[{'columns': [['b', 2], ['a', 0]]}, {'columns': [['c', 1], ['b', 8]]}]";
    json_auto_t *batches = json_of(given);
    g_autoptr(Accumulator) merged = merge_all(NULL, batches);
    assert_accumulator(merged, "{'columns': [['b', 10], ['a', 0], ['c', 1]]}");
    assert_json(batches, given);
}

static json_t *random_batch(GRand *random)
{
    /* Several of these are equal, and spelled differently. */
    static const char *const VALUES[] = {
        "9", "100", "100.0", "0100", "-1", "2024-01-01", "2024-01-01T01:00:00+01:00", "2023-12-31T23:59:59.9Z", NULL};
    static const char *const FIELDS[] = {"a", "b", "c"};
    g_autoptr(Accumulator) batch = accumulator_of("{'columns': []}");
    for (size_t i = 0; i < G_N_ELEMENTS(FIELDS); i++) {
        accumulator_raise_watermark(batch, FIELDS[i], VALUES[g_rand_int_range(random, 0, G_N_ELEMENTS(VALUES))]);
        accumulator_lower_bound(batch, FIELDS[i], VALUES[g_rand_int_range(random, 0, G_N_ELEMENTS(VALUES))]);
        if (g_rand_boolean(random))
            json_array_append_new(batch->field_kinds,
                                  json_pack("[si]", FIELDS[i], 1 << g_rand_int_range(random, 0, 5)));
    }
    return accumulator_to_json(batch);
}

/* The merged accumulator as text, less the order of its columns. */
static char *outcome(const json_t *batches)
{
    g_autoptr(Accumulator) merged = merge_all(NULL, batches);
    json_t *kinds = json_object();
    json_each (column, merged->field_kinds)
        json_object_set(kinds, json_string_value(json_array_get(column, 0)), json_array_get(column, 1));
    json_auto_t *encoded = accumulator_to_json(merged);
    json_object_set_new(encoded, "columns", kinds);
    return json_dumps(encoded, JSON_SORT_KEYS);
}

TEST_SEEDS(watermarks_bounds_and_kinds_do_not_depend_on_order)
{
    for (int trial = 0; trial < 100; trial++) {
        json_auto_t *batches = json_array();
        json_auto_t *shuffled = json_array();
        for (int count = 0; count < 5; count++) {
            json_t *batch = random_batch(random);
            json_array_append_new(batches, batch);
            json_array_insert(shuffled, g_rand_int_range(random, 0, count + 1), batch);
        }
        g_autofree char *expected = outcome(batches);
        assert_made(outcome(shuffled), expected);
    }
}
