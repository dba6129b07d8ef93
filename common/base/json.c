#include "common/base/json.h"

#include <float.h>

#include "common/base/error.h"

json_t *json_get(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    if (json_is_null(value))
        return NULL;
    return value;
}

const char *json_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

int64_t json_int(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

bool json_flag(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

bool json_text_is(const json_t *object, const char *key, const char *expected)
{
    return g_strcmp0(json_text(object, key), expected) == 0;
}

bool json_has_text(const json_t *array, const char *text)
{
    json_each (item, array) {
        if (g_strcmp0(json_string_value(item), text) == 0)
            return true;
    }
    return false;
}

bool json_has_all_texts(const json_t *array, const json_t *texts)
{
    json_each (text, texts) {
        if (!json_has_text(array, json_string_value(text)))
            return false;
    }
    return true;
}

void json_add_text(json_t *array, const char *text)
{
    if (!json_has_text(array, text))
        json_array_append_new(array, json_string(text));
}

void json_remove_text(json_t *array, const char *text)
{
    json_each (item, array) {
        if (g_strcmp0(json_string_value(item), text) == 0) {
            json_array_remove(array, item_index);
            return;
        }
    }
}

void json_replace(json_t **holder, json_t *value)
{
    json_decref(*holder);
    *holder = value;
}

char *json_scalar_text(const json_t *value)
{
    if (json_is_number(value) || json_is_boolean(value))
        return json_format(value);
    if (json_is_string(value))
        return g_strdup(json_string_value(value));
    return NULL;
}

char *json_join(const json_t *array, const char *separator)
{
    GString *joined = g_string_new(NULL);
    json_each (item, array) {
        if (item_index > 0)
            g_string_append(joined, separator);
        g_string_append_printf(joined, "%s", json_string_value(item));
    }
    return g_string_free(joined, false);
}

char *json_format(const json_t *value)
{
    /* With jansson's default of 17 digits, a setting of 0.1 would be written as 0.10000000000000001. */
    return json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(DBL_DIG));
}

char *json_quote(const char *text)
{
    json_auto_t *string = json_string(text);
    return json_format(string);
}

json_t *json_parse(const char *text, size_t size, GError **error)
{
    json_error_t problem;
    json_t *value = json_loadb(text, size, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &problem);
    if (!value)
        error_set(error, ERROR_PERMANENT, "invalid JSON at byte %d: %s", problem.position, problem.text);
    return value;
}
