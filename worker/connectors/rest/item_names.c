#include "worker/connectors/rest/item_names.h"

#include <string.h>

#include "common/base/secret.h"

enum { MAX_NAME_BYTES = 200, HASH_DIGITS = 16 };

/* In a name, a hash is a JSON string of # and the hash's first digits, as "#1f0c9be27a6d4403". */
#define HASH_OPENING "\"#"

struct ItemNames {
    const char *state_key;
    const json_t *credentials;
    const json_t *checkpoints;

    json_t *clear_names;         /* {an item's name: that name in full, with its secrets in clear} */
    json_t *secret_fingerprints; /* {a keyed hash, as it stands in a name: the fingerprint of its value} */

    /* These are NULL until an item is not found under its own name. Each maps to a name, except that an identity which
     * several names have maps to null. item_names.h says what fingerprints and identities are. */
    json_t *stored_by_fingerprint;
    json_t *stored_by_identity;
    json_t *items_by_identity;
};

ItemNames *item_names_new(const char *state_key, const json_t *credentials, const json_t *checkpoints)
{
    ItemNames *names = g_new(ItemNames, 1);
    *names = (ItemNames){
        .state_key = state_key,
        .credentials = credentials,
        .checkpoints = checkpoints,
        .clear_names = json_object(),
        .secret_fingerprints = json_object(),
    };
    return names;
}

void item_names_free(ItemNames *names)
{
    json_decref(names->clear_names);
    json_decref(names->secret_fingerprints);
    json_decref(names->stored_by_fingerprint);
    json_decref(names->stored_by_identity);
    json_decref(names->items_by_identity);
    g_free(names);
}

static char *sha256(const char *text)
{
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
}

/* Returns a name as it is stored, newly allocated. A name is a key of an index, so a long one becomes its hash. */
static char *shorten_name(const char *name)
{
    if (strlen(name) > MAX_NAME_BYTES)
        return sha256(name);
    return g_strdup(name);
}

/* Returns a hash as it stands in a name, newly allocated. */
static char *spell_hash(const char *hash)
{
    return g_strdup_printf(HASH_OPENING "%.*s\"", HASH_DIGITS, hash);
}

/* Whether a JSON string, with its quotes, has the form that spell_hash() gives. */
static bool is_spelled_hash(const char *string)
{
    if (!g_str_has_prefix(string, HASH_OPENING))
        return false;

    const char *digits = string + strlen(HASH_OPENING);
    return strspn(digits, "0123456789abcdef") == HASH_DIGITS && digits[HASH_DIGITS] == '"';
}

/* Returns the length, with both quotes, of the JSON string that `text` begins with. If the string is never closed,
 * returns the length of the whole text. */
static size_t measure_json_string(const char *text)
{
    size_t length = 1;
    while (text[length] != '\0') {
        if (text[length] == '"')
            return length + 1;

        /* The character after a backslash cannot close the string. */
        if (text[length] == '\\' && text[length + 1] != '\0')
            length++;
        length++;
    }
    return length;
}

/* Returns what one JSON string of a name becomes in the name's fingerprint, newly allocated. */
static char *fingerprint_string(const ItemNames *names, const char *string)
{
    /* The keyed hash of a present secret becomes what the secret itself would become. */
    const char *of_secret = json_text(names->secret_fingerprints, string);
    if (of_secret)
        return g_strdup(of_secret);

    /* Any other hash is from the migration, or is of a secret that no item has any longer. */
    if (is_spelled_hash(string))
        return g_strdup(string);

    g_autofree char *hash = sha256(string);
    return spell_hash(hash);
}

/* Returns `name` with each JSON string in it replaced by a hash, newly allocated. A fingerprint is only compared, and
 * must never be stored: its hashes have no key, so a weak secret could be guessed from it. */
static char *make_fingerprint(const ItemNames *names, const char *name)
{
    GString *fingerprint = g_string_new(NULL);
    const char *rest = name;
    for (const char *quote = strchr(rest, '"'); quote; quote = strchr(rest, '"')) {
        g_autofree char *string = g_strndup(quote, measure_json_string(quote));
        g_autofree char *hashed = fingerprint_string(names, string);
        g_string_append_len(fingerprint, rest, quote - rest);
        g_string_append(fingerprint, hashed);
        rest = quote + strlen(string);
    }
    g_string_append(fingerprint, rest);
    return g_string_free(fingerprint, false);
}

/* Returns `fingerprint` with stars for the digits of each credential's hash, newly allocated. */
static char *make_identity(const ItemNames *names, const char *fingerprint)
{
    /* With a space before every field, also the first, a search for `token` cannot find `page_token`. */
    char *identity = g_strconcat(" ", fingerprint, NULL);
    json_each (field, names->credentials) {
        g_autofree char *opening = g_strdup_printf(" %s=" HASH_OPENING, json_string_value(field));
        char *found = strstr(identity, opening);
        if (!found)
            continue;

        char *digits = found + strlen(opening);
        if (strlen(digits) > HASH_DIGITS)
            memset(digits, '*', HASH_DIGITS);
    }
    return identity;
}

/* Returns the keyed hash that stands for a secret in a name, newly allocated, and notes the secret's fingerprint.
 * `json` is a JSON string that holds the secret's JSON text. */
static char *hide_secret(ItemNames *names, const json_t *json)
{
    g_autofree char *digest = secret_digest(names->state_key, json);
    char *keyed_hash = spell_hash(digest);

    g_autofree char *fingerprint = make_fingerprint(names, json_string_value(json));
    json_object_set_new(names->secret_fingerprints, keyed_hash, json_string(fingerprint));
    return keyed_hash;
}

/* Appends field=value to a name, after a space unless it is the first. */
static void append_field(GString *name, const char *field, const char *value)
{
    if (name->len > 0)
        g_string_append_c(name, ' ');
    g_string_append_printf(name, "%s=%s", field, value);
}

char *item_names_add(ItemNames *names, const json_t *values, const json_t *secret_values)
{
    g_autoptr(GString) clear_name = g_string_new(NULL);
    g_autoptr(GString) masked_name = g_string_new(NULL);
    json_each_member (field, json, values) {
        const char *value = json_string_value(json) ?: "null";
        append_field(clear_name, field, value);

        if (json_get(secret_values, field)) {
            g_autofree char *keyed_hash = hide_secret(names, json);
            append_field(masked_name, field, keyed_hash);
        } else {
            append_field(masked_name, field, value);
        }
    }

    g_autofree char *name = shorten_name(masked_name->str);
    if (json_get(names->clear_names, name))
        return NULL;
    json_object_set_new(names->clear_names, name, json_string(clear_name->str));
    return g_steal_pointer(&name);
}

/* Enters `name` in `by_identity` under the identity of `fingerprint`. If another name has that identity, it is
 * ambiguous, and maps to null from then on. */
static void index_by_identity(const ItemNames *names, json_t *by_identity, const char *fingerprint, const char *name)
{
    g_autofree char *identity = make_identity(names, fingerprint);
    if (json_object_get(by_identity, identity))
        json_object_set_new(by_identity, identity, json_null());
    else
        json_object_set_new(by_identity, identity, json_string(name));
}

/* Indexes the stored names by fingerprint and by identity, and the present items by identity. */
static void build_indexes(ItemNames *names)
{
    names->stored_by_fingerprint = json_object();
    names->stored_by_identity = json_object();
    json_each_member (stored_name, checkpoint, names->checkpoints) {
        g_autofree char *fingerprint = make_fingerprint(names, stored_name);
        json_object_set_new(names->stored_by_fingerprint, fingerprint, json_string(stored_name));
        index_by_identity(names, names->stored_by_identity, fingerprint, stored_name);
    }

    names->items_by_identity = json_object();
    json_each_member (name, clear_name, names->clear_names) {
        g_autofree char *fingerprint = make_fingerprint(names, json_string_value(clear_name));
        index_by_identity(names, names->items_by_identity, fingerprint, name);
    }
}

/* Returns the other name that the checkpoint of the item `name` is stored under, borrowed, or NULL. Sets `*is_rotated`
 * if that name has another credential. */
static const char *find_former_name(ItemNames *names, const char *name, bool *is_rotated)
{
    if (!names->stored_by_fingerprint)
        build_indexes(names);

    const char *clear_name = json_text(names->clear_names, name);
    g_autofree char *fingerprint = make_fingerprint(names, clear_name);
    const char *former_name = json_text(names->stored_by_fingerprint, fingerprint);
    if (former_name)
        return former_name;

    /* A name that was too long in clear was stored as one hash, which has no string, so is its own fingerprint. */
    g_autofree char *shortened = shorten_name(clear_name);
    former_name = json_text(names->stored_by_fingerprint, shortened);
    if (former_name)
        return former_name;

    /* The credentials may have changed. Both indexes give NULL for an identity that several names have. */
    g_autofree char *identity = make_identity(names, fingerprint);
    if (!json_text(names->items_by_identity, identity))
        return NULL;
    former_name = json_text(names->stored_by_identity, identity);
    *is_rotated = former_name != NULL;
    return former_name;
}

json_t *item_names_find_checkpoint(ItemNames *names, const char *name, bool *is_rotated)
{
    *is_rotated = false;
    json_t *own_checkpoint = json_get(names->checkpoints, name);
    if (own_checkpoint)
        return json_copy(own_checkpoint);

    const char *former_name = find_former_name(names, name, is_rotated);
    if (!former_name)
        return NULL;

    json_t *checkpoint = json_copy(json_get(names->checkpoints, former_name));
    g_autofree char *former_name_hash = sha256(former_name);
    json_object_set_new(checkpoint, "replaces", json_string(former_name_hash));
    return checkpoint;
}
