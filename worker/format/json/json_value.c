#include "worker/format/json/json_value.h"

void json_value_clear(JsonValue *value)
{
    g_free(value->text);
    g_free(value->json);
    *value = (JsonValue){.wants_json = value->wants_json};
}

json_t *json_value_to_variable(const JsonValue *value)
{
    if (!value->text)
        return NULL;
    if (value->kind == KIND_INTEGER)
        return json_integer(g_ascii_strtoll(value->text, NULL, 10));
    return json_string(value->text);
}
