#include "common/config/collection.h"

#include "common/db/sql.h"

static const Member CONNECTION_MEMBERS[] = {
    {"name", MEMBER_TEXT(Connection, name), .is_required = true},
    {"type", MEMBER_TEXT(Connection, type), .is_required = true},
    {"settings", MEMBER_OBJECT(Connection, settings)},
    {"state_key", MEMBER_TEXT(Connection, state_key)},
    {},
};
const Codec CONNECTION_CODEC = {"a connection", sizeof(Connection), CONNECTION_MEMBERS};

static const Member PARENT_MEMBERS[] = {
    {"collection", MEMBER_TEXT(ParentTable, collection), .is_required = true},
    {"schema", MEMBER_TEXT(ParentTable, schema), .is_required = true},
    {"table", MEMBER_TEXT(ParentTable, table), .is_required = true},
    {"scope", MEMBER_OBJECT(ParentTable, scope)},
    {"marks", MEMBER_FLAG(ParentTable, marks_rows)},
    {"history", MEMBER_FLAG(ParentTable, keeps_history)},
    {},
};
static const Codec PARENT_CODEC = {"a parent table", sizeof(ParentTable), PARENT_MEMBERS};

static const char *const LANDING_NAMES[] = {[LAND_TOGETHER] = "together", [LAND_EACH] = "each"};

static const char *const NAMING_NAMES[] = {[NAMES_SNAKE_CASE] = "snake_case"};

static const char *const BAD_CHARACTERS_NAMES[] = {
    [BAD_CHARACTERS_REJECT] = "reject",
    [BAD_CHARACTERS_REPLACE] = "replace",
};

static const Member SETTINGS_MEMBERS[] = {
    {"key", MEMBER_NAMES(Collection, key)},
    {"watermark", MEMBER_NAMES(Collection, watermark)},
    {"etag", MEMBER_TEXT(Collection, etag)},
    {"tables", MEMBER_NAMES(Collection, table_globs)},
    {"live", MEMBER_OBJECT(Collection, live)},
    {"mask", MEMBER_OBJECT(Collection, masks)},
    {"mask_key", MEMBER_TEXT(Collection, mask_key)},
    {"mask_optional", MEMBER_NAMES(Collection, optional_masks)},

    {"into", MEMBER_LIST(Collection, routes, ROUTE_CODEC), .is_required = true},
    {"columns", MEMBER_OBJECT(Collection, declared_columns)},
    {"land", MEMBER_CHOICE(Collection, landing, LANDING_NAMES)},
    {"names", MEMBER_CHOICE(Collection, naming, NAMING_NAMES)},
    {"bad_characters", MEMBER_CHOICE(Collection, bad_characters, BAD_CHARACTERS_NAMES)},
    {"max_rejected", MEMBER_TEXT(Collection, max_rejected), .is_required = true},
    {"freeze_schema", MEMBER_FLAG(Collection, freezes_schema)},
    {"allow_shrink", MEMBER_FLAG(Collection, allow_shrink)},
    {"before", MEMBER_NAMES(Collection, before_sql)},
    {"after", MEMBER_NAMES(Collection, after_sql)},

    {"timeout", MEMBER_INTEGER(Collection, timeout_ms), .is_required = true},
    {"retries", MEMBER_INTEGER(Collection, retries), .is_required = true},
    {"concurrency", MEMBER_INTEGER(Collection, concurrency), .is_required = true},
    {"priority", MEMBER_INTEGER(Collection, priority)},
    {"then", MEMBER_NAMES(Collection, followers)},

    /* These are filled in by decode_connector_settings(), and listed here to be freed. */
    {NULL, MEMBER_NAMES(Collection, exclude)},
    {NULL, MEMBER_NAMES(Collection, exclude_of_set)},
    {NULL, MEMBER_NAMES(Collection, read_renamed)},
    {NULL, MEMBER_ANY(Collection, resume)},
    {NULL, MEMBER_TEXT(Collection, backfill)},
    {NULL, MEMBER_STRUCT(Collection, parent, PARENT_CODEC)},
    {NULL, MEMBER_TEXT(Collection, backfill_partner)},
    {NULL, MEMBER_TEXT(Collection, write_back.connection)},
    {NULL, MEMBER_OBJECT(Collection, write_back.settings)},
    {NULL, MEMBER_TEXT(Collection, write_back.destination)},
    {NULL, MEMBER_STRUCT(Collection, two_way, TWO_WAY_PARTNER_CODEC)},
    {},
};

/* Decodes what write_settings.h and two_way_link.h add to a collection that writes back. */
static bool decode_write_back(Collection *collection, const json_t *settings, GError **error)
{
    collection->write_back = (WriteBack){
        .creates = json_get(json_get(settings, "outlet"), "create") || json_flag(settings, "creates"),
        .wants_changed_fields = json_flag(settings, "wants_changed_fields"),
        .connection = g_strdup(json_text(settings, "sink")),
        .settings = json_incref(json_get(settings, "outlet")),
        .destination = g_strdup(json_text(settings, "destination")),
        .removes = json_flag(settings, "removes"),
    };

    if (!json_is_object(json_get(settings, "twin")))
        return true;
    collection->two_way = codec_decode(&TWO_WAY_PARTNER_CODEC, json_get(settings, "twin"), error);
    return collection->two_way != NULL;
}

/* Returns a new reference to the setting `name` if it is a list, and otherwise NULL. */
static Names *take_if_list(const json_t *settings, const char *name)
{
    json_t *value = json_get(settings, name);
    if (!json_is_array(value))
        return NULL;
    return json_incref(value);
}

/* Decodes the settings that only some built-in connectors have, and those that Tidemark adds to some collections. An
 * installed connector may use the same names for settings of its own, with other types, and those are no error. */
static bool decode_connector_settings(void *value, const json_t *settings, GError **error)
{
    Collection *collection = value;
    collection->exclude = take_if_list(settings, "exclude");
    collection->exclude_of_set = take_if_list(settings, "exclude_of_set");
    collection->read_renamed = take_if_list(settings, "read_renamed");
    collection->resume = json_incref(json_get(settings, "resume"));
    collection->backfill = g_strdup(json_text(settings, "backfill"));
    collection->backfill_partner = g_strdup(json_text(settings, "partner"));

    if (json_text(settings, "sink") && !decode_write_back(collection, settings, error))
        return false;

    if (!json_text(settings, "for_each") || !json_get(settings, "parent"))
        return true;
    collection->parent = codec_decode(&PARENT_CODEC, json_get(settings, "parent"), error);
    return collection->parent != NULL;
}

static const Codec SETTINGS_CODEC = {"a collection's settings", sizeof(Collection), SETTINGS_MEMBERS,
                                     .finish_decoding = decode_connector_settings};

static const Member COLLECTION_MEMBERS[] = {
    {"name", MEMBER_TEXT(Collection, name), .is_required = true},
    {"first_name", MEMBER_TEXT(Collection, first_name), .is_required = true},
    {"state_key", MEMBER_TEXT(Collection, state_key)},
    {"settings", MEMBER_OBJECT(Collection, settings), .is_required = true},
    {"settings", MEMBER_GROUP(SETTINGS_CODEC), .is_read_only = true},
    {},
};
const Codec COLLECTION_CODEC = {"a collection", sizeof(Collection), COLLECTION_MEMBERS};

bool connection_is_local(const Connection *connection)
{
    return connection && strcmp(connection->name, "local") == 0;
}

Collection *collection_with_settings(const Collection *collection, json_t *settings, GError **error)
{
    json_auto_t *entry = collection_to_json(collection);
    json_object_set(entry, "settings", settings);
    return collection_from_json(entry, error);
}

/* Whether `watermark: log` would mean the source's log in these settings. */
static bool can_follow_log(const json_t *settings)
{
    /* This setting has a default. So only other connectors lack it, and what release 0.1.0 has stored. */
    bool knows_log = json_get(settings, "log_alert_bytes") != NULL;
    return knows_log && json_get(settings, "table") && !json_get(settings, "scan");
}

bool settings_name_log(const json_t *settings)
{
    const Names *watermark = json_get(settings, "watermark");
    return json_array_size(watermark) == 1 && json_has_text(watermark, "log");
}

bool settings_ask_for_log(const json_t *settings)
{
    return settings_name_log(settings) && can_follow_log(settings);
}

void settings_equate_log_with_xmin(const json_t *settings, json_t *identity)
{
    if (settings_ask_for_log(settings))
        json_object_set_new(identity, "watermark", json_pack("[s]", "xmin"));
}

bool collection_writes_back(const Collection *collection)
{
    return collection->write_back.connection != NULL;
}

bool collection_sql_mentions(const Collection *collection, const char *name)
{
    json_each (sql, collection->before_sql)
        if (sql_mentions(json_string_value(sql), name))
            return true;
    json_each (sql, collection->after_sql)
        if (sql_mentions(json_string_value(sql), name))
            return true;
    return false;
}

bool collection_removes_missing(const Collection *collection)
{
    list_each (const Route, route, collection->routes)
        if (route_removes_missing(route))
            return true;
    return false;
}

int64_t collection_max_rejected(const Collection *collection, int64_t row_count)
{
    char *unit;
    double limit = g_ascii_strtod(collection->max_rejected, &unit);
    bool is_share = *unit != '\0';
    if (!is_share || limit == 0)
        return (int64_t)limit;
    if (row_count == ROW_COUNT_UNKNOWN)
        return INT64_MAX;

    /* A share such as 0.1% has no exact binary form, and must not come out just short of a whole row. */
    const double rounding_margin = 1e-9;
    return (int64_t)(limit * (double)row_count / 100 + rounding_margin);
}

bool collection_replaces_table(const Collection *collection)
{
    list_each (const Route, route, collection->routes)
        if (route->mode == MODE_REPLACE)
            return true;
    return false;
}

bool collection_keeps_history(const Collection *collection)
{
    list_each (const Route, route, collection->routes)
        if (route_keeps_history(route))
            return true;
    return false;
}

/* Puts an underscore between the words of a name, and the name in lower case: "HTTPStatus code" is http_status_code. */
static char *to_snake_case(const char *field)
{
    /* Words are divided by anything but letters and digits, by a capital after a small letter or a digit, and by the
     * last capital of an acronym that a word follows. */
    g_autoptr(GRegex) gaps = g_regex_new("[^\\p{L}\\p{M}\\p{N}]+"
                                         "|(?<=[\\p{Ll}\\p{N}])(?=\\p{Lu})"
                                         "|(?<=\\p{Lu})(?=\\p{Lu}\\p{Ll}{2})",
                                         0, 0, NULL);
    g_autofree char *spaced = g_regex_replace_literal(gaps, field, -1, 0, " ", 0, NULL);
    g_strstrip(spaced);
    if (!*spaced)
        return g_strdup(field);

    char *lower = g_utf8_strdown(spaced, -1);
    return g_strdelimit(lower, " ", '_');
}

static char *choose_name(const Collection *collection, const char *field)
{
    if (!collection)
        return g_strdup(field);

    const char *declared_name = json_text(json_get(collection->declared_columns, field), "name");
    if (declared_name)
        return g_strdup(declared_name);
    if (collection->naming == NAMES_SNAKE_CASE)
        return to_snake_case(field);
    return g_strdup(field);
}

char *collection_column_name(const Collection *collection, const char *field)
{
    g_autofree char *name = choose_name(collection, field);
    return sql_fit_column_name(name, field);
}

bool collection_excludes(const Collection *collection, const char *field)
{
    if (json_array_size(collection->exclude) == 0)
        return false;

    g_autofree char *column = collection_column_name(collection, field);
    return json_has_text(collection->exclude, field) || json_has_text(collection->exclude, column);
}

const Names *collection_source_key(const Collection *collection)
{
    if (collection->key)
        return collection->key;
    if (collection->routes->len == 0)
        return NULL;

    /* A route's key names the table's columns. Those are the source's fields only if nothing renames them. */
    const Route *first = collection->routes->pdata[0];
    if (route_changes_columns(first) || collection->declared_columns || collection->naming != NAMES_AS_SOURCE)
        return NULL;
    return first->key;
}

bool collection_has_in_key(const Collection *collection, const char *field)
{
    g_autofree char *column = collection_column_name(collection, field);
    if (json_has_text(collection->key, field) || json_has_text(collection->key, column))
        return true;

    list_each (const Route, route, collection->routes)
        if (json_has_text(route->key, field) || json_has_text(route->key, column))
            return true;
    return false;
}

bool collection_is_keyed(const Collection *collection, bool source_has_key)
{
    list_each (const Route, route, collection->routes) {
        bool inherits_key = (source_has_key || collection->key) && !route_changes_columns(route);
        if (route->mode == MODE_APPEND || !(route->key || inherits_key))
            return false;
    }
    return true;
}
