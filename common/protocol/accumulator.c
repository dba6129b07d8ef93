#include "common/protocol/accumulator.h"

#include "common/base/json.h"
#include "common/base/watermark.h"

enum { MAX_NOTICES = 5 };

static json_t *section(json_t *accumulator, const char *name, json_t *(*make)(void))
{
    if (!json_get(accumulator, name))
        json_object_set_new(accumulator, name, make());
    return json_get(accumulator, name);
}

static void keep_extreme(json_t *values, const char *field, const char *value, int direction)
{
    if (!value)
        return;
    const char *kept = json_text(values, field);
    /* Equal values may be spelled differently, and the order of arrival must not choose between them. */
    if (!kept || direction * (watermark_compare(value, kept) ?: strcmp(value, kept)) > 0)
        json_object_set_new(values, field, json_string(value));
}

void accumulator_raise_watermark(json_t *accumulator, const char *field, const char *value)
{
    keep_extreme(section(accumulator, "watermark", json_object), field, value, 1);
}

void accumulator_lower_bound(json_t *accumulator, const char *field, const char *value)
{
    keep_extreme(section(accumulator, "bound", json_object), field, value, -1);
}

json_t *accumulator_state(json_t *accumulator)
{
    return section(accumulator, "state", json_object);
}

json_t *accumulator_item(json_t *accumulator, const char *item)
{
    return section(section(accumulator, "items", json_object), item, json_object);
}

void accumulator_raise_flag(json_t *accumulator, const char *flag)
{
    json_object_set_new(section(accumulator, "flags", json_object), flag, json_true());
}

static void add_to_sum(json_t *accumulator, const char *name, int64_t count)
{
    if (count)
        json_object_set_new(accumulator, name, json_integer(json_int(accumulator, name) + count));
}

void accumulator_count_repairs(json_t *accumulator, int64_t count)
{
    add_to_sum(accumulator, "repairs", count);
}

void accumulator_count_unread(json_t *accumulator, int64_t count)
{
    add_to_sum(accumulator, "unread", count);
}

void accumulator_add_notice(json_t *accumulator, const char *notice)
{
    json_t *notices = section(accumulator, "notices", json_array);
    if (json_array_size(notices) < MAX_NOTICES && !json_has_text(notices, notice))
        json_array_append_new(notices, json_string(notice));
}

json_t *accumulator_from_checkpoint(const json_t *checkpoint)
{
    json_t *accumulator = json_object();
    json_each_member (field, value, checkpoint)
        if (strcmp(field, "watermark") != 0)
            json_object_set(accumulator_state(accumulator), field, value);
    json_each_member (field, value, json_get(checkpoint, "watermark")) {
        g_autofree char *text = json_scalar_text(value);
        accumulator_raise_watermark(accumulator, field, text);
    }
    return accumulator;
}

static void merge_columns(json_t *columns, const json_t *later)
{
    json_auto_t *kinds_by_name = json_object();
    json_each (column, columns)
        json_object_set(kinds_by_name, json_string_value(json_array_get(column, 0)), json_array_get(column, 1));
    json_each (column, later) {
        json_t *kinds = json_get(kinds_by_name, json_string_value(json_array_get(column, 0)));
        if (kinds)
            json_integer_set(kinds, json_integer_value(kinds) | json_integer_value(json_array_get(column, 1)));
        else
            json_array_append_new(columns, json_deep_copy(column));
    }
}

void accumulator_merge(json_t *merged, const json_t *later)
{
    json_each_member (field, value, json_get(later, "watermark"))
        accumulator_raise_watermark(merged, field, json_string_value(value));
    json_each_member (field, value, json_get(later, "bound"))
        accumulator_lower_bound(merged, field, json_string_value(value));
    json_each_member (field, value, json_get(later, "state"))
        json_object_set(accumulator_state(merged), field, value);
    json_each_member (item, own, json_get(later, "items"))
        accumulator_merge(accumulator_item(merged, item), own);
    json_each_member (flag, raised, json_get(later, "flags"))
        accumulator_raise_flag(merged, flag);
    accumulator_count_repairs(merged, json_int(later, "repairs"));
    accumulator_count_unread(merged, json_int(later, "unread"));
    json_each (notice, json_get(later, "notices"))
        accumulator_add_notice(merged, json_string_value(notice));
    if (json_get(later, "columns"))
        merge_columns(section(merged, "columns", json_array), json_get(later, "columns"));
}

/* An integer where that loses nothing, so that SQL can compare checkpoints without a cast. */
static json_t *typed_value(const char *value)
{
    json_t *integer = json_integer(g_ascii_strtoll(value, NULL, 10));
    g_autofree char *spelled = json_format(integer);
    if (strcmp(spelled, value) == 0)
        return integer;
    json_decref(integer);
    return json_string(value);
}

/* Rows written during a run are past its bound too, and those are not worth a word. */
static bool is_far_ahead(const char *value)
{
    g_autoptr(GDateTime) time = watermark_parse_time(value);
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    return time && g_date_time_difference(time, now) > G_TIME_SPAN_DAY;
}

json_t *accumulator_to_checkpoint(const json_t *merged, json_t *notices)
{
    json_t *checkpoint = json_copy(json_get(merged, "state")) ?: json_object();
    json_array_extend(notices, json_get(merged, "notices"));
    if (json_int(merged, "repairs"))
        json_array_append_new(notices, json_sprintf("Bad characters replaced by U+FFFD: %" G_GINT64_FORMAT ".",
                                                    json_int(merged, "repairs")));
    json_each_member (field, highest, json_get(merged, "watermark")) {
        const char *value = json_string_value(highest);
        const char *bound = json_text(json_get(merged, "bound"), field);
        if (bound && watermark_compare(value, bound) > 0) {
            if (is_far_ahead(value))
                json_array_append_new(notices,
                                      json_sprintf("A row has %s in the future (%s). It was loaded, and the checkpoint "
                                                   "was kept at the start of the run.",
                                                   field, value));
            value = bound;
        }
        json_object_set_new(section(checkpoint, "watermark", json_object), field, typed_value(value));
    }
    return checkpoint;
}

json_t *accumulator_to_positions(const json_t *merged)
{
    json_t *positions = json_object();
    json_each_member (item, own, json_get(merged, "items")) {
        json_auto_t *capped = json_pack("{so*}", "bound", json_deep_copy(json_get(merged, "bound")));
        accumulator_merge(capped, own);
        json_object_set_new(positions, item, accumulator_to_checkpoint(capped, NULL));
    }
    return positions;
}
