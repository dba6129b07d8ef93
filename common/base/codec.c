#include "common/base/codec.h"

/* What a member of each type must be in JSON, for messages. */
static const char *const TYPE_NAMES[] = {
    [MEMBER_TYPE_FLAG] = "true or false",
    [MEMBER_TYPE_INTEGER] = "an integer",
    [MEMBER_TYPE_TEXT] = "a string",
    [MEMBER_TYPE_CHOICE] = "one of its known names",
    [MEMBER_TYPE_NUMBERED_CHOICE] = "one of its known numbers",
    [MEMBER_TYPE_NAMES] = "an array of strings",
    [MEMBER_TYPE_ARRAY] = "an array",
    [MEMBER_TYPE_OBJECT] = "an object",
    [MEMBER_TYPE_STRUCT] = "an object",
    [MEMBER_TYPE_LIST] = "an array",
    [MEMBER_TYPE_MAP] = "an object",
    [MEMBER_TYPE_GROUP] = "an object",
};

static void *find_field(const Member *member, const void *value)
{
    return (char *)value + member->offset;
}

/* Gives a field that is all zeros its empty value. */
static void init_field(const Member *member, void *field)
{
    switch (member->type) {
    case MEMBER_TYPE_NAMES:
    case MEMBER_TYPE_ARRAY:
        if (member->is_never_null)
            *(json_t **)field = json_array();
        break;
    case MEMBER_TYPE_OBJECT:
        if (member->is_never_null)
            *(json_t **)field = json_object();
        break;
    case MEMBER_TYPE_LIST:
        *(GPtrArray **)field = g_ptr_array_new();
        break;
    case MEMBER_TYPE_MAP:
        *(GHashTable **)field = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        break;
    case MEMBER_TYPE_INLINE:
    case MEMBER_TYPE_GROUP:
        codec_init(member->codec, field);
        break;
    default:
        break;
    }
}

void codec_init(const Codec *codec, void *value)
{
    for (const Member *member = codec->members; member->type; member++)
        init_field(member, find_field(member, value));
}

void *codec_new(const Codec *codec)
{
    void *value = g_malloc0(codec->size);
    codec_init(codec, value);
    return value;
}

void codec_free_list(const Codec *codec, GPtrArray *list)
{
    if (!list)
        return;

    list_each (void, item, list)
        codec_free(codec, item);
    g_ptr_array_unref(list);
}

static void free_map(const Codec *codec, GHashTable *map)
{
    if (!map)
        return;

    GHashTableIter entries;
    void *item;
    g_hash_table_iter_init(&entries, map);
    while (g_hash_table_iter_next(&entries, NULL, &item))
        codec_free(codec, item);
    g_hash_table_unref(map);
}

static void clear_field(const Member *member, void *field)
{
    switch (member->type) {
    case MEMBER_TYPE_TEXT:
        g_clear_pointer((char **)field, g_free);
        break;
    case MEMBER_TYPE_NAMES:
    case MEMBER_TYPE_ARRAY:
    case MEMBER_TYPE_OBJECT:
    case MEMBER_TYPE_ANY:
        g_clear_pointer((json_t **)field, json_decref);
        break;
    case MEMBER_TYPE_STRUCT:
        codec_free(member->codec, g_steal_pointer((void **)field));
        break;
    case MEMBER_TYPE_LIST:
        codec_free_list(member->codec, g_steal_pointer((GPtrArray **)field));
        break;
    case MEMBER_TYPE_MAP:
        free_map(member->codec, g_steal_pointer((GHashTable **)field));
        break;
    case MEMBER_TYPE_INLINE:
    case MEMBER_TYPE_GROUP:
        codec_clear(member->codec, field);
        break;
    default:
        break;
    }
}

void codec_clear(const Codec *codec, void *value)
{
    for (const Member *member = codec->members; member->type; member++)
        clear_field(member, find_field(member, value));
}

void codec_free(const Codec *codec, void *value)
{
    if (!value)
        return;

    codec_clear(codec, value);
    g_free(value);
}

/* Returns the enum value that `json` stands for, or -1. */
static int find_choice(const Member *member, const json_t *json)
{
    if (member->type == MEMBER_TYPE_NUMBERED_CHOICE) {
        json_int_t number = json_integer_value(json);
        bool is_known = json_is_integer(json) && number >= 0 && number < member->choice_count;
        return is_known ? (int)number : -1;
    }

    for (int choice = 0; choice < member->choice_count; choice++)
        if (member->choices[choice] && g_strcmp0(member->choices[choice], json_string_value(json)) == 0)
            return choice;
    return -1;
}

static bool is_list_of_strings(const json_t *json)
{
    json_each (item, json)
        if (!json_is_string(item))
            return false;
    return json_is_array(json);
}

static bool has_right_type(const Member *member, const json_t *json)
{
    switch (member->type) {
    case MEMBER_TYPE_FLAG:
        return json_is_boolean(json);
    case MEMBER_TYPE_INTEGER:
        return json_is_integer(json);
    case MEMBER_TYPE_TEXT:
        return json_is_string(json);
    case MEMBER_TYPE_CHOICE:
    case MEMBER_TYPE_NUMBERED_CHOICE:
        return find_choice(member, json) >= 0;
    case MEMBER_TYPE_NAMES:
        return is_list_of_strings(json);
    case MEMBER_TYPE_ARRAY:
    case MEMBER_TYPE_LIST:
        return json_is_array(json);
    case MEMBER_TYPE_ANY:
        return true;
    default:
        return json_is_object(json);
    }
}

bool codec_read_list(const Codec *codec, GPtrArray *list, const json_t *array, GError **error)
{
    json_each (json, array) {
        void *item = codec_decode(codec, json, error);
        if (!item)
            return false;
        g_ptr_array_add(list, item);
    }
    return true;
}

static bool read_map(const Codec *codec, GHashTable *map, const json_t *object, GError **error)
{
    json_each_member (name, json, object) {
        void *item = codec_decode(codec, json, error);
        if (!item)
            return false;
        g_hash_table_insert(map, g_strdup(name), item);
    }
    return true;
}

/* Replaces a field with the value of `json`, which has the right type. */
static bool read_field(const Member *member, void *field, json_t *json, GError **error)
{
    if (member->type == MEMBER_TYPE_GROUP)
        return codec_read(member->codec, field, json, error);

    clear_field(member, field);
    switch (member->type) {
    case MEMBER_TYPE_FLAG:
        *(bool *)field = json_is_true(json);
        return true;
    case MEMBER_TYPE_INTEGER:
        *(int64_t *)field = json_integer_value(json);
        return true;
    case MEMBER_TYPE_TEXT:
        *(char **)field = g_strdup(json_string_value(json));
        return true;
    case MEMBER_TYPE_CHOICE:
    case MEMBER_TYPE_NUMBERED_CHOICE:
        *(unsigned *)field = (unsigned)find_choice(member, json);
        return true;
    case MEMBER_TYPE_STRUCT:
        *(void **)field = codec_decode(member->codec, json, error);
        return *(void **)field != NULL;
    case MEMBER_TYPE_LIST:
        init_field(member, field);
        return codec_read_list(member->codec, *(GPtrArray **)field, json, error);
    case MEMBER_TYPE_MAP:
        init_field(member, field);
        return read_map(member->codec, *(GHashTable **)field, json, error);
    default:
        *(json_t **)field = json_incref(json);
        return true;
    }
}

static bool read_member(const Codec *codec, const Member *member, void *value, const json_t *object, GError **error)
{
    void *field = find_field(member, value);
    if (member->type == MEMBER_TYPE_INLINE)
        return codec_read(member->codec, field, object, error);
    if (!member->key)
        return true;

    /* To a member that takes any JSON, null is a value like the others. */
    bool keeps_null = member->type == MEMBER_TYPE_ANY && member->is_required;
    json_t *json = keeps_null ? json_object_get(object, member->key) : json_get(object, member->key);
    if (!json && member->is_required)
        return fail(error, ERROR_PERMANENT, "%s lacks its member \"%s\"", codec->name, member->key);
    if (!json)
        return true;

    if (!has_right_type(member, json))
        return fail(error, ERROR_PERMANENT, "the member \"%s\" of %s is not %s", member->key, codec->name,
                    TYPE_NAMES[member->type]);
    return read_field(member, field, json, error);
}

bool codec_read(const Codec *codec, void *value, const json_t *json, GError **error)
{
    if (!json_is_object(json))
        return fail(error, ERROR_PERMANENT, "%s is not a JSON object", codec->name);

    for (const Member *member = codec->members; member->type; member++)
        if (!read_member(codec, member, value, json, error))
            return false;

    if (codec->finish_decoding)
        return codec->finish_decoding(value, json, error);
    return true;
}

void *codec_decode(const Codec *codec, const json_t *json, GError **error)
{
    void *value = codec_new(codec);
    if (codec_read(codec, value, json, error))
        return value;

    codec_free(codec, value);
    return NULL;
}

json_t *codec_encode_list(const Codec *codec, const GPtrArray *list)
{
    json_t *array = json_array();
    list_each (void, item, list)
        json_array_append_new(array, codec_encode(codec, item));
    return array;
}

static json_t *encode_map(const Codec *codec, GHashTable *map)
{
    json_t *object = json_object();
    GHashTableIter entries;
    void *name;
    void *item;
    g_hash_table_iter_init(&entries, map);
    while (g_hash_table_iter_next(&entries, &name, &item))
        json_object_set_new(object, name, codec_encode(codec, item));
    return object;
}

/* Returns NULL for a field that is NULL. */
static json_t *encode_field(const Member *member, void *field)
{
    switch (member->type) {
    case MEMBER_TYPE_FLAG:
        return json_boolean(*(bool *)field);
    case MEMBER_TYPE_INTEGER:
        return json_integer(*(int64_t *)field);
    case MEMBER_TYPE_TEXT:
        return json_string(*(char **)field);
    case MEMBER_TYPE_CHOICE:
        return json_string(member->choices[*(unsigned *)field]);
    case MEMBER_TYPE_NUMBERED_CHOICE:
        return json_integer(*(unsigned *)field);
    case MEMBER_TYPE_STRUCT:
        return *(void **)field ? codec_encode(member->codec, *(void **)field) : NULL;
    case MEMBER_TYPE_LIST:
        return codec_encode_list(member->codec, *(GPtrArray **)field);
    case MEMBER_TYPE_MAP:
        return encode_map(member->codec, *(GHashTable **)field);
    case MEMBER_TYPE_INLINE:
    case MEMBER_TYPE_GROUP:
        return codec_encode(member->codec, field);
    default:
        return json_incref(*(json_t **)field);
    }
}

/* Whether `json` is the value that the member decodes to when it is absent. */
static bool is_default(const Member *member, const json_t *json)
{
    bool is_empty = json_array_size(json) == 0 && json_object_size(json) == 0;
    switch (member->type) {
    case MEMBER_TYPE_FLAG:
        return json_is_false(json);
    case MEMBER_TYPE_INTEGER:
    case MEMBER_TYPE_NUMBERED_CHOICE:
        return json_integer_value(json) == 0;
    case MEMBER_TYPE_LIST:
    case MEMBER_TYPE_MAP:
    case MEMBER_TYPE_GROUP:
        return is_empty;
    default:
        return member->is_never_null && is_empty;
    }
}

static void encode_member(const Member *member, const void *value, json_t *object)
{
    bool is_inline = member->type == MEMBER_TYPE_INLINE;
    if (member->is_read_only || (!member->key && !is_inline))
        return;

    json_auto_t *json = encode_field(member, find_field(member, value));
    if (is_inline)
        json_object_update(object, json);
    else if (json && (member->is_required || !is_default(member, json)))
        json_object_set(object, member->key, json);
}

json_t *codec_encode(const Codec *codec, const void *value)
{
    json_t *object = json_object();
    for (const Member *member = codec->members; member->type; member++)
        encode_member(member, value, object);

    if (codec->finish_encoding)
        codec->finish_encoding(value, object);
    return object;
}
