#include "worker/task/field_plan.h"

#include "worker/format/mask/field_rules.h"
#include "worker/format/mask/spelling.h"

static bool gives_excluded_fields(const ConnectorContext *source)
{
    const Setting *const *own_settings = SETTING_TABLES(source->connector->spec.collection_settings);
    return json_array_size(source->collection->exclude) > 0 && !settings_find(own_settings, "exclude");
}

bool field_plan_is_needed(const ConnectorContext *source)
{
    return gives_excluded_fields(source) || collection_has_masks(source->collection);
}

/* Fails if one of `fields`, which are the collection's `role`, is excluded. */
static bool check_not_needed(const Collection *collection, const Names *fields, const char *role, GError **error)
{
    json_each (field, fields)
        if (collection_excludes(collection, json_string_value(field)))
            return fail_setting(error, "exclude", "names \"%s\", which is needed as the %s", json_string_value(field),
                                role);
    return true;
}

/* Fails for an entry such as cards[*].number, which would pass for the name of a field that never comes. */
static bool check_no_wildcard(const char *setting, const char *entry, GError **error)
{
    if (g_regex_match_simple("\\[\\*?\\]\\.|\\.\\*(\\.|$)", entry, 0, 0))
        return fail_setting(
            error, setting,
            "has \"%s\", but a path takes no wildcard. It goes through arrays as it is, as cards.number", entry);
    return true;
}

/* Adds to `names` those by which an entry may call the columns of a typed stream. */
static void add_column_names(const Collection *collection, const Stream *stream, Names *names)
{
    list_each (const SourceColumn, column, stream->columns) {
        g_autofree char *name = collection_column_name(collection, column->name);
        json_add_text(names, column->name);
        json_add_text(names, name);
    }
}

/* Takes the excluded columns out of a typed stream, and notes the places that they have in the connector's rows. */
static bool drop_columns(const Collection *collection, Stream *stream, GError **error)
{
    json_auto_t *known_names = json_array();
    add_column_names(collection, stream, known_names);
    if (!settings_check_names(collection->exclude, "exclude", known_names, NULL, error))
        return false;

    stream->dropped_places = json_array();
    for (unsigned place = stream->columns->len; place-- > 0;) {
        const SourceColumn *column = stream->columns->pdata[place];
        if (!collection_excludes(collection, column->name))
            continue;

        json_array_insert_new(stream->dropped_places, 0, json_integer(place));
        stream_remove_column(stream, place);
    }
    return true;
}

static void drop_declarations(const Collection *collection, Stream *stream)
{
    for (unsigned i = stream->declared->len; i-- > 0;) {
        const DeclaredField *field = stream->declared->pdata[i];
        if (collection_excludes(collection, field->name))
            stream_remove_declared(stream, i);
    }
}

static bool plan_exclusions(const Collection *collection, Plan *plan, GError **error)
{
    Stream *stream = plan_stream(plan);
    if (plan->streams->len > 1 || stream->format == ROWS_COPY_TEXT)
        return fail_setting(error, "exclude", "cannot be applied to the rows of this connector");
    json_each (entry, collection->exclude)
        if (!check_no_wildcard("exclude", json_string_value(entry), error))
            return false;
    if (!check_not_needed(collection, collection_source_key(collection) ?: stream->key, "key", error))
        return false;
    if (!check_not_needed(collection, collection->watermark, "watermark", error))
        return false;
    if (stream->tombstone_field && collection_excludes(collection, stream->tombstone_field))
        return fail_setting(error, "exclude", "names \"%s\", by which the source marks a row as deleted",
                            stream->tombstone_field);

    stream->is_filtered = true;
    if (stream->format == ROWS_COPY_BINARY)
        return drop_columns(collection, stream, error);

    drop_declarations(collection, stream);
    return true;
}

/* Fails if a mask would defeat what a field is used for. A hash tells values apart, but does not keep their order. */
static bool check_roles(const Collection *collection, const Stream *stream, GError **error)
{
    json_each (item, collection->watermark) {
        const char *field = json_string_value(item);
        if (collection_find_mask(collection, field) != MASK_NONE)
            return fail_setting(error, "mask",
                                "names \"%s\", which is the watermark, and is kept in the checkpoint. Choose another "
                                "watermark",
                                field);
    }

    json_auto_t *identifying = json_array();
    json_array_extend(identifying, (json_t *)(collection_source_key(collection) ?: stream->key));
    list_each (const Route, route, collection->routes)
        json_array_extend(identifying, route->key);
    if (collection->etag)
        json_add_text(identifying, collection->etag);

    json_each (item, identifying) {
        const char *field = json_string_value(item);
        if (collection_find_mask(collection, field) == MASK_REDACT)
            return fail_setting(error, "mask", "redacts \"%s\", which is needed to tell rows apart. Hash it instead",
                                field);
    }
    return true;
}

/* In a two-way sync, a masked value would be written back over the real one. */
static bool check_one_way(const Collection *collection, GError **error)
{
    bool is_two_way = collection->two_way != NULL;
    list_each (const Route, route, collection->routes)
        is_two_way |= route->two_way != NULL;

    if (is_two_way)
        return fail_setting(error, "mask", "cannot be used in a two-way sync, which would overwrite the real values");
    return true;
}

/* Returns the name of the type by which a column's values are spelled: its own, or the one under its domain. */
static const char *choose_spelling_type(const SourceColumn *column)
{
    json_each (type, column->types)
        if (spelling_type_parse(json_string_value(type)).decodes_binary)
            return json_string_value(type);
    return "text";
}

/* Makes the masked columns of a typed stream texts, and notes the types that they have in the connector's rows. */
static bool mask_columns(const Collection *collection, Stream *stream, GError **error)
{
    list_each (SourceColumn, column, stream->columns) {
        MaskMethod method = collection_find_mask(collection, column->name);
        if (!mask_check_case(collection, column->name, error))
            return false;
        if (method == MASK_NONE)
            continue;

        const char *own_type = json_string_value(json_array_get(column->types, 0));
        if (method == MASK_HASH && stream->format == ROWS_COPY_BINARY && !spelling_type_parse(own_type).decodes_binary)
            return fail_setting(error, "mask", "cannot hash \"%s\", which this source gives as %s. Redact it instead",
                                column->name, own_type);

        if (!stream->masked_types)
            stream->masked_types = json_object();
        json_object_set_new(stream->masked_types, column->name, json_string(choose_spelling_type(column)));
        json_replace(&column->types, json_pack("[s]", "text"));
    }
    return true;
}

/* What a JSON source declares about a field holds for its raw values, and not for the masked ones. */
static void mask_declarations(const Collection *collection, Stream *stream)
{
    list_each (DeclaredField, field, stream->declared) {
        MaskMethod method = collection_find_mask(collection, field->name);
        if (method == MASK_NONE)
            continue;

        g_free(field->type);
        field->type = g_strdup("text");
        g_clear_pointer(&field->expected_type, g_free);
        field->is_epoch_millis = false;

        if (field->default_json) {
            g_autoptr(FieldRules) rules = field_rules_new(collection);
            field_rules_add_mask(rules, field->name, method);
            g_autofree char *raw_default = field->default_json;
            field->default_json = field_rules_apply_to_field(rules, field->name, raw_default);
        }
    }
}

/* Fails if an entry names no column. The fields of JSON are checked once the records have been read. */
static bool check_masks_match(const Collection *collection, const Plan *plan, GError **error)
{
    if (plan_stream(plan)->format == ROWS_JSON) {
        json_each_member (entry, method, collection->masks)
            if (!check_no_wildcard("mask", entry, error))
                return false;
        return true;
    }

    json_auto_t *known_names = json_array();
    list_each (const Stream, stream, plan->streams)
        add_column_names(collection, stream, known_names);
    json_auto_t *required = collection_list_required_masks(collection);
    return settings_check_names(required, "mask", known_names, NULL, error);
}

static bool plan_masks(const Collection *collection, Plan *plan, GError **error)
{
    if (!check_one_way(collection, error))
        return false;
    if (!check_masks_match(collection, plan, error))
        return false;

    list_each (Stream, stream, plan->streams) {
        if (!check_roles(collection, stream, error))
            return false;
        if (!mask_columns(collection, stream, error))
            return false;
        mask_declarations(collection, stream);
        stream->is_masked = true;
    }

    /* The source would hash the raw rows, and the target the masked ones. */
    if (plan_stream(plan)->masked_types)
        plan->traits.can_hash_rows = false;
    return true;
}

bool field_plan_apply(const ConnectorContext *source, Plan *plan, GError **error)
{
    if (gives_excluded_fields(source) && !plan_exclusions(source->collection, plan, error))
        return false;
    if (collection_has_masks(source->collection))
        return plan_masks(source->collection, plan, error);
    return true;
}
