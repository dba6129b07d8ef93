#include "worker/connectors/rest/item_names.h"

#include "common/base/secret.h"

#include <string.h>

enum { MAX_NAME_BYTES = 200, HASH_DIGITS = 16 };

struct ItemNames {
    const char *state_key;
    const json_t *credentials;
    const json_t *positions;
    json_t *clear_names; /* {an item's name: that name with its secrets in clear} */
    json_t *secrets;     /* {a keyed hash, as it stands in a name: the fingerprint of its value} */

    /* Made when an item is first not found under its own name. An identity is a fingerprint without its credentials.
     * Where several names have one identity, it maps to null. */
    json_t *stored_by_fingerprint;
    json_t *stored_by_identity;
    json_t *items_by_identity;
};

ItemNames *item_names_new(const char *state_key, const json_t *credentials, const json_t *positions)
{
    ItemNames *names = g_new(ItemNames, 1);
    *names = (ItemNames){.state_key = state_key,
                         .credentials = credentials,
                         .positions = positions,
                         .clear_names = json_object(),
                         .secrets = json_object()};
    return names;
}

void item_names_free(ItemNames *names)
{
    json_decref(names->clear_names);
    json_decref(names->secrets);
    json_decref(names->stored_by_fingerprint);
    json_decref(names->stored_by_identity);
    json_decref(names->items_by_identity);
    g_free(names);
}

static char *sha256(const char *text)
{
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
}

/* A name is a key of an index, so a long one is replaced by its hash. */
static char *shorten(const char *name)
{
    return strlen(name) > MAX_NAME_BYTES ? sha256(name) : g_strdup(name);
}

/* A hash as it stands in a name: a JSON string of # and its first digits. */
static char *spell_hash(const char *hash)
{
    return g_strdup_printf("\"#%.*s\"", HASH_DIGITS, hash);
}

static bool is_hash(const char *string)
{
    if (!g_str_has_prefix(string, "\"#"))
        return false;
    const char *digits = string + strlen("\"#");
    return strspn(digits, "0123456789abcdef") == HASH_DIGITS && digits[HASH_DIGITS] == '"';
}

/* The length of the JSON string at `text`, with its quotes. */
static size_t measure_string(const char *text)
{
    size_t length = 1;
    while (text[length] && text[length] != '"')
        length += text[length] == '\\' && text[length + 1] ? 2 : 1;
    return text[length] ? length + 1 : length;
}

static char *fingerprint_string(const ItemNames *names, const char *string)
{
    const char *known = json_text(names->secrets, string);
    if (known)
        return g_strdup(known);
    if (is_hash(string))
        return g_strdup(string);

    g_autofree char *hash = sha256(string);
    return spell_hash(hash);
}

/* A fingerprint is only compared, and never stored: its hashes have no key, so a weak secret could be guessed. */
static char *fingerprint(const ItemNames *names, const char *name)
{
    GString *print = g_string_new(NULL);
    const char *rest = name;
    for (const char *quote = strchr(rest, '"'); quote; quote = strchr(rest, '"')) {
        g_autofree char *string = g_strndup(quote, measure_string(quote));
        g_autofree char *hashed = fingerprint_string(names, string);
        g_string_append_len(print, rest, quote - rest);
        g_string_append(print, hashed);
        rest = quote + strlen(string);
    }
    g_string_append(print, rest);
    return g_string_free(print, false);
}

/* Blanks the credentials in a fingerprint. */
static char *find_identity(const ItemNames *names, const char *print)
{
    char *identity = g_strconcat(" ", print, NULL);
    json_each (field, names->credentials) {
        g_autofree char *opening = g_strdup_printf(" %s=\"#", json_string_value(field));
        char *found = strstr(identity, opening);
        if (found && strlen(found) > strlen(opening) + HASH_DIGITS)
            memset(found + strlen(opening), '*', HASH_DIGITS);
    }
    return identity;
}

/* Returns the keyed hash that stands for a secret value, newly allocated. */
static char *hide(ItemNames *names, const json_t *json)
{
    g_autofree char *digest = secret_digest(names->state_key, json);
    char *hidden = spell_hash(digest);
    g_autofree char *print = fingerprint(names, json_string_value(json));
    json_object_set_new(names->secrets, hidden, json_string(print));
    return hidden;
}

const char *item_names_add(ItemNames *names, const json_t *fields, const json_t *secret)
{
    g_autoptr(GString) clear = g_string_new(NULL);
    g_autoptr(GString) masked = g_string_new(NULL);
    json_each_member (field, json, fields) {
        const char *separator = clear->len ? " " : "";
        const char *value = json_string_value(json) ?: "null";
        g_autofree char *shown = json_get(secret, field) ? hide(names, json) : g_strdup(value);
        g_string_append_printf(clear, "%s%s=%s", separator, field, value);
        g_string_append_printf(masked, "%s%s=%s", separator, field, shown);
    }

    g_autofree char *name = shorten(masked->str);
    if (json_get(names->clear_names, name))
        return NULL;
    json_object_set_new(names->clear_names, name, json_string(clear->str));
    return json_object_iter_key(json_object_iter_at(names->clear_names, name));
}

static void note_identity(const ItemNames *names, json_t *by_identity, const char *print, const char *name)
{
    g_autofree char *identity = find_identity(names, print);
    bool is_taken = json_object_get(by_identity, identity) != NULL;
    json_object_set_new(by_identity, identity, is_taken ? json_null() : json_string(name));
}

static void index_names(ItemNames *names)
{
    names->stored_by_fingerprint = json_object();
    names->stored_by_identity = json_object();
    json_each_member (stored, position, names->positions) {
        g_autofree char *print = fingerprint(names, stored);
        json_object_set_new(names->stored_by_fingerprint, print, json_string(stored));
        note_identity(names, names->stored_by_identity, print, stored);
    }

    names->items_by_identity = json_object();
    json_each_member (name, clear, names->clear_names) {
        g_autofree char *print = fingerprint(names, json_string_value(clear));
        note_identity(names, names->items_by_identity, print, name);
    }
}

/* Returns the other name that an item's position is stored under, borrowed, or NULL. */
static const char *find_former_name(ItemNames *names, const char *name, bool *is_rotated)
{
    if (!names->stored_by_fingerprint)
        index_names(names);

    const char *clear = json_text(names->clear_names, name);
    g_autofree char *print = fingerprint(names, clear);
    const char *former = json_text(names->stored_by_fingerprint, print);
    if (former)
        return former;

    /* A name that was too long in clear was stored as one hash, which is its own fingerprint. */
    g_autofree char *shortened = shorten(clear);
    former = json_text(names->stored_by_fingerprint, shortened);
    if (former)
        return former;

    g_autofree char *identity = find_identity(names, print);
    if (!json_text(names->items_by_identity, identity))
        return NULL;
    former = json_text(names->stored_by_identity, identity);
    *is_rotated = former != NULL;
    return former;
}

json_t *item_names_find_position(ItemNames *names, const char *name, bool *is_rotated)
{
    *is_rotated = false;
    if (json_get(names->positions, name))
        return json_copy(json_get(names->positions, name));

    const char *former = find_former_name(names, name, is_rotated);
    if (!former)
        return NULL;

    json_t *position = json_copy(json_get(names->positions, former));
    g_autofree char *replaced = sha256(former);
    json_object_set_new(position, "replaces", json_string(replaced));
    return position;
}
