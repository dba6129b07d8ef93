#include "common/protocol/accumulator.h"

#include "common/base/watermark.h"

enum { MAX_NOTICES = 5 };

static const Member FLAG_MEMBERS[] = {
    {"partial", MEMBER_FLAG(Accumulator, is_partial)},       {"more", MEMBER_FLAG(Accumulator, has_more)},
    {"reread", MEMBER_FLAG(Accumulator, is_reread)},         {"faults", MEMBER_FLAG(Accumulator, has_parse_errors)},
    {"untyped", MEMBER_FLAG(Accumulator, has_untyped_rows)}, {"new_keys", MEMBER_FLAG(Accumulator, expects_new_keys)},
    {"lacks", MEMBER_FLAG(Accumulator, may_lack_events)},    {},
};

/* Each of `misfit_fields` is stored as a flag of its own, whose name is this and then the field's. */
static const char MISFIT_PREFIX[] = "misfit ";

static bool decode_misfit_flags(void *value, const json_t *flags, GError **error)
{
    Accumulator *accumulator = value;
    json_each_member (name, flag, flags)
        if (g_str_has_prefix(name, MISFIT_PREFIX))
            json_add_text(accumulator->misfit_fields, name + strlen(MISFIT_PREFIX));
    return true;
}

static void encode_misfit_flags(const void *value, json_t *flags)
{
    const Accumulator *accumulator = value;
    json_each (field, accumulator->misfit_fields) {
        g_autofree char *name = g_strconcat(MISFIT_PREFIX, json_string_value(field), NULL);
        json_object_set_new(flags, name, json_true());
    }
}

static const Codec FLAGS_CODEC = {"an accumulator's flags", sizeof(Accumulator), FLAG_MEMBERS,
                                  .finish_decoding = decode_misfit_flags, .finish_encoding = encode_misfit_flags};

/* This form is stored in tidemark.read_batch_result, where users see it. */
static const Member ACCUMULATOR_MEMBERS[] = {
    {"watermark", MEMBER_OBJECT(Accumulator, watermarks), .is_never_null = true},
    {"bound", MEMBER_OBJECT(Accumulator, bounds), .is_never_null = true},
    {"state", MEMBER_OBJECT(Accumulator, state), .is_never_null = true},
    {"items", MEMBER_MAP(Accumulator, items, ACCUMULATOR_CODEC)},
    {"columns", MEMBER_ARRAY(Accumulator, field_kinds)},
    {"flags", MEMBER_GROUP(FLAGS_CODEC)},
    {"found_masks", MEMBER_NAMES(Accumulator, found_masks)},
    {NULL, MEMBER_NAMES(Accumulator, misfit_fields), .is_never_null = true},
    {"repairs", MEMBER_INTEGER(Accumulator, repairs)},
    {"unread", MEMBER_INTEGER(Accumulator, unread)},
    {"growth", MEMBER_INTEGER(Accumulator, growth)},
    {"states", MEMBER_INTEGER(Accumulator, states)},
    {"parts", MEMBER_INTEGER(Accumulator, set_parts)},
    {"notices", MEMBER_NAMES(Accumulator, notices), .is_never_null = true},
    {"listing", MEMBER_TEXT(Accumulator, overlap_group)},
    {"voids", MEMBER_FLAG(Accumulator, discards_rows)},
    {},
};
const Codec ACCUMULATOR_CODEC = {"an accumulator", sizeof(Accumulator), ACCUMULATOR_MEMBERS};

/* As watermark_compare(), but never 0 for two spellings of one value. Otherwise the order in which batches happen to
 * arrive would choose between them. */
static int compare_strictly(const char *a, const char *b)
{
    int order = watermark_compare(a, b);
    if (order != 0)
        return order;
    return strcmp(a, b);
}

void accumulator_raise_watermark(Accumulator *accumulator, const char *field, const char *value)
{
    const char *highest = json_text(accumulator->watermarks, field);
    if (value && (!highest || compare_strictly(value, highest) > 0))
        json_object_set_new(accumulator->watermarks, field, json_string(value));
}

void accumulator_lower_bound(Accumulator *accumulator, const char *field, const char *value)
{
    const char *lowest = json_text(accumulator->bounds, field);
    if (value && (!lowest || compare_strictly(value, lowest) < 0))
        json_object_set_new(accumulator->bounds, field, json_string(value));
}

Accumulator *accumulator_item(Accumulator *accumulator, const char *item)
{
    Accumulator *own = g_hash_table_lookup(accumulator->items, item);
    if (!own) {
        own = accumulator_new();
        g_hash_table_insert(accumulator->items, g_strdup(item), own);
    }
    return own;
}

void accumulator_add_notice(Accumulator *accumulator, const char *notice)
{
    if (json_array_size(accumulator->notices) < MAX_NOTICES)
        json_add_text(accumulator->notices, notice);
}

/* Unites the kinds of the fields that both lists have, and appends the fields that only `later` has. */
static void merge_field_kinds(json_t *merged, const json_t *later)
{
    enum { NAME, KINDS };

    json_auto_t *kinds_by_name = json_object();
    json_each (field, merged)
        json_object_set(kinds_by_name, json_string_value(json_array_get(field, NAME)), json_array_get(field, KINDS));

    json_each (field, later) {
        json_t *kinds = json_get(kinds_by_name, json_string_value(json_array_get(field, NAME)));
        json_int_t later_kinds = json_integer_value(json_array_get(field, KINDS));
        if (kinds)
            json_integer_set(kinds, json_integer_value(kinds) | later_kinds);
        else
            json_array_append_new(merged, json_deep_copy(field));
    }
}

static void merge_items(Accumulator *merged, const Accumulator *later)
{
    GHashTableIter items;
    void *name;
    void *item;
    g_hash_table_iter_init(&items, later->items);
    while (g_hash_table_iter_next(&items, &name, &item))
        accumulator_merge(accumulator_item(merged, name), item);
}

void accumulator_merge(Accumulator *merged, const Accumulator *later)
{
    json_each_member (field, value, later->watermarks)
        accumulator_raise_watermark(merged, field, json_string_value(value));
    json_each_member (field, value, later->bounds)
        accumulator_lower_bound(merged, field, json_string_value(value));
    json_object_update(merged->state, later->state);
    merge_items(merged, later);

    if (later->field_kinds) {
        if (!merged->field_kinds)
            merged->field_kinds = json_array();
        merge_field_kinds(merged->field_kinds, later->field_kinds);
    }

    merged->is_partial |= later->is_partial;
    merged->has_more |= later->has_more;
    merged->is_reread |= later->is_reread;
    merged->may_lack_events |= later->may_lack_events;
    merged->has_parse_errors |= later->has_parse_errors;
    merged->has_untyped_rows |= later->has_untyped_rows;
    merged->expects_new_keys |= later->expects_new_keys;
    if (later->found_masks && !merged->found_masks)
        merged->found_masks = json_array();
    json_each (entry, later->found_masks)
        json_add_text(merged->found_masks, json_string_value(entry));
    json_each (field, later->misfit_fields)
        json_add_text(merged->misfit_fields, json_string_value(field));

    merged->repairs += later->repairs;
    merged->unread += later->unread;
    merged->growth += later->growth;
    merged->states += later->states;
    merged->set_parts += later->set_parts;
    json_each (notice, later->notices)
        accumulator_add_notice(merged, json_string_value(notice));
}

Accumulator *accumulator_from_checkpoint(const json_t *checkpoint)
{
    Accumulator *accumulator = accumulator_new();
    json_each_member (name, value, checkpoint)
        if (strcmp(name, "watermark") != 0)
            json_object_set(accumulator->state, name, value);

    json_each_member (field, value, json_get(checkpoint, "watermark")) {
        g_autofree char *text = json_scalar_text(value);
        accumulator_raise_watermark(accumulator, field, text);
    }
    return accumulator;
}

/* A watermark is stored as a JSON integer where that loses nothing, so that SQL can compare it without a cast. */
static json_t *encode_watermark(const char *value)
{
    json_auto_t *integer = json_integer(g_ascii_strtoll(value, NULL, 10));
    g_autofree char *spelled = json_format(integer);
    if (strcmp(spelled, value) == 0)
        return g_steal_pointer(&integer);
    return json_string(value);
}

/* Whether a watermark is a time more than a day from now. Rows that are written during a run are past its bound too,
 * and those are not worth a notice. */
static bool is_far_ahead(const char *value)
{
    g_autoptr(GDateTime) time = watermark_parse_time(value);
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    return time && g_date_time_difference(time, now) > G_TIME_SPAN_DAY;
}

/* Returns the lower of a field's highest value and its bound. */
static const char *cap_watermark(const Accumulator *merged, const char *field, Names *notices)
{
    const char *highest = json_text(merged->watermarks, field);
    const char *bound = json_text(merged->bounds, field);
    if (!bound || watermark_compare(highest, bound) <= 0)
        return highest;

    if (notices && is_far_ahead(highest))
        json_array_append_new(notices, json_sprintf("A row has %s in the future (%s). It was loaded, and the "
                                                    "checkpoint was kept at the start of the run.",
                                                    field, highest));
    return bound;
}

json_t *accumulator_to_checkpoint(const Accumulator *merged, Names *notices)
{
    if (notices)
        json_array_extend(notices, merged->notices);
    if (notices && merged->repairs)
        json_array_append_new(
            notices, json_sprintf("Bad characters replaced by U+FFFD: %" G_GINT64_FORMAT ".", merged->repairs));

    json_auto_t *watermarks = json_object();
    json_each_member (field, highest, merged->watermarks)
        json_object_set_new(watermarks, field, encode_watermark(cap_watermark(merged, field, notices)));

    json_t *checkpoint = json_copy(merged->state);
    if (json_object_size(watermarks))
        json_object_set(checkpoint, "watermark", watermarks);
    return checkpoint;
}

json_t *accumulator_to_positions(const Accumulator *merged)
{
    json_t *positions = json_object();

    GHashTableIter items;
    void *name;
    void *item;
    g_hash_table_iter_init(&items, merged->items);
    while (g_hash_table_iter_next(&items, &name, &item)) {
        g_autoptr(Accumulator) capped = accumulator_new();
        json_object_update(capped->bounds, merged->bounds);
        accumulator_merge(capped, item);
        json_object_set_new(positions, name, accumulator_to_checkpoint(capped, NULL));
    }
    return positions;
}
