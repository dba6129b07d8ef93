#include "common/config/mask.h"

MaskMethod mask_method_of(const json_t *value)
{
    const char *name = json_string_value(value);
    if (g_strcmp0(name, "hash") == 0)
        return MASK_HASH;
    if (g_strcmp0(name, "redact") == 0)
        return MASK_REDACT;
    return MASK_NONE;
}

static bool check_entry(const json_t *settings, const char *name, MaskMethod method, GError **error)
{
    if (method == MASK_NONE)
        return fail_setting(error, "mask", "must give \"%s\" one of hash and redact", name);
    if (method == MASK_HASH && !json_get(settings, "mask_key"))
        return fail_setting(error, "mask_key",
                            "is needed to hash \"%s\", since anyone could test guesses against a hash with no key",
                            name);
    if (json_has_text(json_get(settings, "exclude"), name))
        return fail_setting(error, "mask", "names \"%s\", which is also excluded. Remove it from one of the two", name);

    const char *type = json_text(json_get(json_get(settings, "columns"), name), "type");
    if (type && !g_regex_match_simple("^(text|varchar|char)", type, G_REGEX_CASELESS, 0))
        return fail_setting(error, "mask", "makes \"%s\" a text, but columns gives it the type %s. Remove that type",
                            name, type);
    return true;
}

bool mask_check_settings(const json_t *settings, GError **error)
{
    const json_t *masks = json_get(settings, "mask");
    json_each_member (name, method, masks)
        if (!check_entry(settings, name, mask_method_of(method), error))
            return false;

    json_each (name, json_get(settings, "mask_optional"))
        if (!json_get(masks, json_string_value(name)))
            return fail_setting(error, "mask_optional", "names \"%s\", which is not in mask", json_string_value(name));
    return true;
}

void mask_make_optional(json_t *settings)
{
    const json_t *masks = json_get(settings, "mask");
    if (!masks)
        return;

    Names *names = json_array();
    json_each_member (name, method, masks)
        json_array_append_new(names, json_string(name));
    json_object_set_new(settings, "mask_optional", names);
}

bool collection_has_masks(const Collection *collection)
{
    return json_object_size(collection->masks) > 0;
}

MaskMethod collection_find_mask(const Collection *collection, const char *field)
{
    if (!collection_has_masks(collection))
        return MASK_NONE;

    g_autofree char *column = collection_column_name(collection, field);
    return mask_method_of(json_get(collection->masks, field) ?: json_get(collection->masks, column));
}

Names *collection_list_required_masks(const Collection *collection)
{
    Names *required = json_array();
    json_each_member (name, method, collection->masks)
        if (!json_has_text(collection->optional_masks, name))
            json_array_append_new(required, json_string(name));
    return required;
}

bool mask_check_case(const Collection *collection, const char *field, GError **error)
{
    if (collection_find_mask(collection, field) != MASK_NONE || json_has_text(collection->read_renamed, field))
        return true;

    json_each_member (entry, method, collection->masks)
        if (g_ascii_strcasecmp(entry, field) == 0)
            return fail_setting(error, "mask",
                                "names \"%s\", but the source has \"%s\", which would not be masked. Add that name "
                                "to mask. To have it read as it is, list it in read_renamed",
                                entry, field);
    return true;
}
