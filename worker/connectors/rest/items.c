#include "worker/connectors/rest/items.h"

#include "common/base/redact.h"
#include "worker/connectors/rest/added_fields.h"
#include "worker/connectors/rest/item_names.h"
#include "worker/connectors/rest/request.h"
#include "worker/format/json/raw_json.h"

#define PARENT_PREFIX "parent."

/* A field is hidden if its own name matches the first, or it is sent under a name that matches either. A field that is
 * just called `key` is more often an id. */
static const char SECRET_NAME[] = "token|secret|passw|credential|api[-_]?key|authorization|cookie";
static const char SECRET_PARAMETER[] = "(^|[-_])(key|auth|sig|signature|pass|pwd)$";

/* A value that is sent only under such names says who is asking, and not what is asked for. These are narrower than the
 * two above, because a wrong match would let an item start from the position of another. */
static const char CREDENTIAL_HEADER[] = "(authorization|cookie|token|api[-_]?key|secret|password)$";
static const char CREDENTIAL_PARAMETER[] = "((api|access|auth|private)[-_]?token|api[-_]?key|secret|password)$";

/* Arrays of the names of an item's fields, by what the collection does with them. */
typedef struct {
    json_t *requested;   /* the request uses them */
    json_t *needed;      /* the request or `add` does */
    json_t *hidden;      /* their names, or those that they are sent under, speak of a secret */
    json_t *credentials; /* they only authenticate, so a new value leaves the item the same */
} Fields;

static void fields_clear(Fields *fields)
{
    json_decref(fields->requested);
    json_decref(fields->needed);
    json_decref(fields->hidden);
    json_decref(fields->credentials);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Fields, fields_clear)

static bool matches(const char *pattern, const char *name)
{
    return g_regex_match_simple(pattern, name, G_REGEX_CASELESS, 0);
}

/* `setting` is as "request.headers.Authorization". */
static bool is_sent_as_secret(const char *setting)
{
    const char *name = strrchr(setting, '.') + 1;
    return matches(SECRET_NAME, name) || matches(SECRET_PARAMETER, name);
}

static bool is_sent_as_credential(const json_t *collection, const char *setting)
{
    const char *name = strrchr(setting, '.') + 1;
    if (g_str_has_prefix(setting, "request.headers."))
        return matches(CREDENTIAL_HEADER, name);

    /* A position that is an address may have the old value in it, and is then of no use with a new one. */
    if (json_get(json_get(collection, "resume"), "url"))
        return false;
    return matches(CREDENTIAL_PARAMETER, name);
}

static void add_requested_field(Fields *fields, const json_t *collection, const char *variable, const json_t *added)
{
    const char *field = variable + strlen(PARENT_PREFIX);
    bool is_hidden = matches(SECRET_NAME, field);
    bool is_credential = !json_has_text(added, field);
    json_auto_t *settings = request_list_uses(collection, variable);
    json_each (setting, settings) {
        is_hidden |= is_sent_as_secret(json_string_value(setting));
        is_credential &= is_sent_as_credential(collection, json_string_value(setting));
    }

    json_array_append_new(fields->requested, json_string(field));
    json_array_append_new(fields->needed, json_string(field));
    if (is_hidden)
        json_array_append_new(fields->hidden, json_string(field));
    if (is_credential)
        json_array_append_new(fields->credentials, json_string(field));
}

/* Stored names have the fields in the order of `needed`, which therefore must not change. */
static bool fields_init(Fields *fields, const json_t *collection, GError **error)
{
    g_autoptr(Additions) additions = additions_new(collection, NULL, NULL, error);
    if (!additions)
        return false;
    json_auto_t *added = json_array();
    additions_list_parent_fields(additions, added);

    *fields = (Fields){
        .requested = json_array(), .needed = json_array(), .hidden = json_array(), .credentials = json_array()};
    json_auto_t *variables = request_list_variables(collection);
    json_each (variable, variables)
        if (g_str_has_prefix(json_string_value(variable), PARENT_PREFIX))
            add_requested_field(fields, collection, json_string_value(variable), added);
    additions_list_parent_fields(additions, fields->needed);
    return true;
}

bool items_check(const json_t *collection, GError **error)
{
    g_auto(Fields) fields = {0};
    if (!fields_init(&fields, collection, error))
        return false;

    const json_t *items = json_get(collection, "for_each");
    if (!items)
        return true;
    if (!json_is_string(items) && !json_array_size(items))
        return fail_setting(error, "for_each", "must be a collection's name, or a list of maps");
    if (!json_array_size(fields.requested))
        return fail_setting(error, "for_each", "needs \"${parent.NAME}\" somewhere in the request");

    json_each (item, items)
        json_each (field, fields.needed)
            if (!json_get(item, json_string_value(field)))
                return fail_setting(error, "for_each", "has no \"%s\" in its item %zu", json_string_value(field),
                                    item_index + 1);
    return true;
}

/* Returns [{field: JSON text}], with the fields that are needed. */
static json_t *list_parents(const ConnectorContext *source, const Fields *fields, GError **error)
{
    const json_t *given = json_get(source->settings, "for_each");
    if (json_is_string(given))
        return source->read_parents(source, fields->needed, error);

    json_t *parents = json_array();
    json_each (item, given) {
        json_t *parent = json_object();
        json_each (field, fields->needed) {
            g_autofree char *json = json_format(json_get(item, json_string_value(field)));
            json_object_set_new(parent, json_string_value(field), json_string(json));
        }
        json_array_append_new(parents, parent);
    }
    return parents;
}

/* A variable with no value would be left out of the request, which would then ask for everything. */
static bool has_requested_fields(const json_t *parent, const Fields *fields)
{
    json_each (field, fields->requested) {
        const char *json = json_text(parent, json_string_value(field));
        if (!json || strcmp(json, "null") == 0)
            return false;
    }
    return true;
}

static bool may_be_secret(const ConnectorContext *source, const Fields *fields, const char *field, const char *json)
{
    if (!json)
        return false;
    if (json_has_text(fields->hidden, field))
        return true;

    g_autofree char *redacted = redact(json);
    if (strcmp(redacted, json) != 0)
        return true;

    /* As in request.path itself, a value in the settings that looks like a token is taken for one. */
    bool is_in_settings = json_is_array(json_get(source->settings, "for_each"));
    return is_in_settings && json_has_text(fields->requested, field) && redact_looks_like_token(json);
}

/* Returns the item's spec, or NULL if an earlier item has the same values. */
static json_t *add_item(const ConnectorContext *source, const Fields *fields, const json_t *parent, ItemNames *names)
{
    json_auto_t *plain = json_object();
    json_auto_t *secret = json_object();
    json_each_member (field, json, parent) {
        bool is_secret = may_be_secret(source, fields, field, json_string_value(json));
        json_object_set(is_secret ? secret : plain, field, json);
    }

    const char *name = item_names_add(names, parent, secret);
    if (!name)
        return NULL;

    json_t *spec = json_pack("{ss sO}", "item", name, "parent", plain);
    if (json_object_size(secret)) {
        g_autofree char *text = json_format(secret);
        json_object_set_new(spec, "sealed_fields", source_seal(source, text, true));
    }
    return spec;
}

/* Returns whether the item had another credential when its position was stored. */
static bool give_position(const ConnectorContext *source, ItemNames *names, json_t *spec)
{
    bool is_rotated;
    json_t *position = item_names_find_position(names, json_text(spec, "item"), &is_rotated);

    /* An older release did not know that these fields are secret, and may have stored an address with one in it. */
    const char *resume = json_text(position, "resume");
    if (resume && json_get(spec, "sealed_fields"))
        json_object_set_new(position, "resume", source_seal(source, resume, true));

    if (position)
        json_object_set_new(spec, "position", position);
    return is_rotated;
}

json_t *items_list(const ConnectorContext *source, const json_t *positions, json_t *notices, GError **error)
{
    if (!json_get(source->settings, "for_each"))
        return json_pack("[{}]");

    g_auto(Fields) fields = {0};
    if (!fields_init(&fields, source->settings, error))
        return NULL;
    json_auto_t *parents = list_parents(source, &fields, error);
    if (!parents)
        return NULL;

    /* An item that has nothing but credentials cannot be known again once they change. */
    bool has_other_fields = json_array_size(fields.needed) > json_array_size(fields.credentials);
    g_autoptr(ItemNames) names =
        item_names_new(source->state_key, has_other_fields ? fields.credentials : NULL, positions);
    json_t *specs = json_array();
    json_each (parent, parents) {
        json_t *spec = has_requested_fields(parent, &fields) ? add_item(source, &fields, parent, names) : NULL;
        if (spec)
            json_array_append_new(specs, spec);
    }

    int rotated = 0;
    json_each (spec, specs)
        rotated += give_position(source, names, spec);
    if (rotated && notices)
        json_array_append_new(notices, json_sprintf("Items of for_each that have a new credential, and kept their "
                                                    "positions: %d. If one is of another account, run with --full.",
                                                    rotated));
    return specs;
}

json_t *items_open(const ConnectorContext *source, const json_t *spec, GError **error)
{
    json_auto_t *parent = json_object();
    json_object_update(parent, json_get(spec, "parent"));
    if (!json_get(spec, "sealed_fields"))
        return g_steal_pointer(&parent);

    g_autofree char *text = source_unseal(source, json_get(spec, "sealed_fields"), error);
    if (!text)
        return NULL;
    json_auto_t *secret = json_parse(text, strlen(text), error);
    if (!secret)
        return NULL;

    json_each_member (field, json, secret) {
        g_autofree char *value = raw_json_unquote(json_string_value(json));
        redact_add(value);

        /* A server may echo "Bearer abcd" as just "abcd". */
        const char *last_space = value ? strrchr(value, ' ') : NULL;
        if (last_space)
            redact_add(last_space + 1);
    }
    json_object_update(parent, secret);
    return g_steal_pointer(&parent);
}
