#include "worker/connectors/rest/echoed_value.h"

#include <string.h>

#include "worker/format/json/raw_json.h"

/* Cuts the zeros off the end of a decimal number's fraction, and then its point. Leaves any other text alone. */
static void trim_fraction(char *text)
{
    size_t length = strlen(text);
    if (!strchr(text, '.') || strspn(text, "-.0123456789") != length)
        return;

    while (text[length - 1] == '0')
        length--;
    if (text[length - 1] == '.')
        length--;
    text[length] = '\0';
}

static bool is_same_instant(const char *a, const char *b)
{
    /* With no default zone, only a time that has its own offset is parsed. */
    g_autoptr(GDateTime) a_time = g_date_time_new_from_iso8601(a, NULL);
    g_autoptr(GDateTime) b_time = g_date_time_new_from_iso8601(b, NULL);
    return a_time && b_time && g_date_time_equal(a_time, b_time);
}

static bool is_same_scalar(const char *sent, const char *shown)
{
    g_autofree char *sent_text = raw_json_unquote(sent);
    g_autofree char *shown_text = raw_json_unquote(shown);
    if (!sent_text || !shown_text)
        return false;

    /* Only a number may lose its zeros. As text, "1.10" is not "1.1". */
    if (*sent != '"') {
        trim_fraction(sent_text);
        trim_fraction(shown_text);
    }
    return strcmp(sent_text, shown_text) == 0 || is_same_instant(sent_text, shown_text);
}

static bool has_same_entries(const char *sent, const char *shown)
{
    json_auto_t *sent_entries = raw_json_split(sent);
    json_auto_t *shown_entries = raw_json_split(shown);
    if (!json_is_array(shown_entries) || json_array_size(sent_entries) != json_array_size(shown_entries))
        return false;

    json_each (entry, sent_entries) {
        const char *shown_entry = json_string_value(json_array_get(shown_entries, entry_index));
        if (!echoed_value_is_same(json_string_value(entry), shown_entry))
            return false;
    }
    return true;
}

bool echoed_value_has_fields(const char *sent, const char *shown)
{
    json_auto_t *sent_fields = raw_json_split(sent);
    json_auto_t *shown_fields = raw_json_split(shown);
    if (!json_is_object(sent_fields) || !json_is_object(shown_fields))
        return false;

    json_each_member (name, json, sent_fields) {
        if (!echoed_value_is_same(json_string_value(json), json_text(shown_fields, name) ?: "null"))
            return false;
    }
    return true;
}

static size_t count_members(const char *object)
{
    json_auto_t *members = raw_json_split(object);
    return json_object_size(members);
}

bool echoed_value_is_same(const char *sent, const char *shown)
{
    if (!sent || !shown)
        return false;
    if (strcmp(sent, shown) == 0)
        return true;

    if (*sent == '{')
        return count_members(shown) <= count_members(sent) && echoed_value_has_fields(sent, shown);
    if (*sent == '[')
        return has_same_entries(sent, shown);
    return is_same_scalar(sent, shown);
}
