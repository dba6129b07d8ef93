#include "worker/connectors/rest/item_fields.h"

#include <string.h>

#include "worker/connectors/rest/added_fields.h"
#include "worker/connectors/rest/template.h"

#define PARENT_PREFIX "parent."

/* A field is secret if its own name matches SECRET_NAME, or if it is sent under a name that matches either pattern. The
 * second is not tried on the field's own name, because a field that is just called `key` is more often an id. */
static const char SECRET_NAME[] = "token|secret|passw|credential|api[-_]?key|authorization|cookie";
static const char SECRET_PARAMETER[] = "(^|[-_])(key|auth|sig|signature|pass|pwd)$";

/* A value that is sent only under such names says who is asking, and not what is asked for. These patterns are narrower
 * than those for secrets, because a wrong match would let an item start from the checkpoint of another. */
static const char CREDENTIAL_HEADER[] = "(authorization|cookie|token|api[-_]?key|secret|password)$";
static const char CREDENTIAL_PARAMETER[] = "((api|access|auth|private)[-_]?token|api[-_]?key|secret|password)$";

static bool name_matches(const char *name, const char *pattern)
{
    return g_regex_match_simple(pattern, name, G_REGEX_CASELESS, 0);
}

/* Returns the name that a setting's value is sent under: "Authorization" for "request.headers.Authorization". */
static const char *last_name_of(const char *setting)
{
    return strrchr(setting, '.') + 1;
}

/* Whether a field may be secret, by its name or by that of any of the array of `using_settings` that send it. */
static bool is_named_like_secret(const char *field, const json_t *using_settings)
{
    if (name_matches(field, SECRET_NAME))
        return true;

    json_each (setting, using_settings) {
        const char *sent_name = last_name_of(json_string_value(setting));
        if (name_matches(sent_name, SECRET_NAME) || name_matches(sent_name, SECRET_PARAMETER))
            return true;
    }
    return false;
}

/* Whether `setting`, as "request.query.api_key", is one that carries a credential which may be rotated. */
static bool carries_credential(const RestSettings *settings, const char *setting)
{
    if (g_str_has_prefix(setting, "request.headers."))
        return name_matches(last_name_of(setting), CREDENTIAL_HEADER);

    /* A stored address to resume at may have the old value in it, and is then of no use with a new one. */
    if (settings->resume.url)
        return false;
    return name_matches(last_name_of(setting), CREDENTIAL_PARAMETER);
}

/* Whether every one of the array of `using_settings` carries a credential. */
static bool is_sent_only_as_credential(const RestSettings *settings, const json_t *using_settings)
{
    json_each (setting, using_settings) {
        if (!carries_credential(settings, json_string_value(setting)))
            return false;
    }
    return true;
}

bool item_fields_init(ItemFields *fields, const RestSettings *settings, GError **error)
{
    const ListingSpec no_spec = {0};
    g_autoptr(AddedFields) added_fields = added_fields_new(settings, &no_spec, NULL, error);
    if (!added_fields)
        return false;
    json_auto_t *added_to_records = added_fields_list_item_fields(added_fields);

    *fields = (ItemFields){
        .requested = json_array(),
        .needed = json_array(),
        .secret = json_array(),
        .credentials = json_array(),
    };

    json_auto_t *uses = template_find_uses(settings->request.json, settings->page.first);
    json_each_member (variable, using_settings, uses) {
        if (!g_str_has_prefix(variable, PARENT_PREFIX))
            continue;

        const char *field = variable + strlen(PARENT_PREFIX);
        json_add_text(fields->requested, field);
        json_add_text(fields->needed, field);
        if (is_named_like_secret(field, using_settings))
            json_add_text(fields->secret, field);

        /* A field that `add` puts in the records is data, whatever else it is used for. */
        if (!json_has_text(added_to_records, field) && is_sent_only_as_credential(settings, using_settings))
            json_add_text(fields->credentials, field);
    }

    json_each (field, added_to_records)
        json_add_text(fields->needed, json_string_value(field));
    return true;
}

void item_fields_clear(ItemFields *fields)
{
    json_decref(fields->requested);
    json_decref(fields->needed);
    json_decref(fields->secret);
    json_decref(fields->credentials);
}
