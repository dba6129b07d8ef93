#include "worker/connectors/kafka/schema_registry.h"

#include "worker/http/api.h"

enum {
    MAX_ANSWER_MIB = 16,
    MAX_KEPT_SCHEMAS = 1000,
    MAX_REFERENCES = 500,     /* that one schema has, with those that they have in turn */
    SCHEMA_NOT_FOUND = 40403, /* the registry's `error_code` */
};

const Setting SCHEMA_REGISTRY_SETTINGS[] = {
    {"url", SETTING_TEXT, .required = true, .help = "The address of a schema registry with Confluent's API."},
    {"auth", SETTING_GROUP, .members = AUTH_SETTINGS, .is_optional = true},
    {"headers", SETTING_PAIRS, .help = "Headers for every request."},
    {"tls", SETTING_GROUP, .members = TLS_SETTINGS, .is_optional = true},
    {"timeout", SETTING_DURATION, .default_value = "30s", .min = 100, .max = DAY_MS,
     .help = "The deadline of one request."},
    {},
};

/* What the registry has said about one id. */
typedef struct {
    WriterSchema schema;
    AvroSchema *avro;
    ConnectType *json;
    GError *refusal; /* why messages with this id cannot be decoded, or NULL */
} Entry;

/* What this process has fetched in the run of `fence`. */
static struct {
    Fence fence;
    GHashTable *entries; /* of Entry, by id */
    json_t *references;  /* {path: the registry's answer} */
} kept;

bool schema_registry_check(const json_t *connection, json_t *secrets, GError **error)
{
    const json_t *registry = json_get(connection, "schema_registry");
    if (!registry || api_check_connection(registry, secrets, error))
        return true;

    error_nest_setting(error, "schema_registry");
    return false;
}

bool schema_registry_needs_coordinator(const json_t *connection)
{
    const json_t *registry = json_get(connection, "schema_registry");
    return registry && api_needs_coordinator(registry);
}

static void entry_free(void *data)
{
    Entry *entry = data;
    g_clear_pointer(&entry->avro, avro_schema_free);
    g_clear_pointer(&entry->json, connect_type_free);
    g_clear_error(&entry->refusal);
    g_free(entry);
}

static json_t *parse_answer(Spill *body, GError **error)
{
    size_t size = body ? (size_t)spill_size(body) : 0;
    g_autofree char *text = g_malloc(size + 1);
    if (size > 0 && !spill_read(body, 0, text, size, error))
        return NULL;

    json_auto_t *answer = json_parse(text, size, NULL);
    if (!json_text(answer, "schema")) {
        error_set(error, ERROR_PERMANENT, "its answer has no schema in it. Check schema_registry.url");
        return NULL;
    }
    return g_steal_pointer(&answer);
}

/* Whether the registry has said that it lacks a schema. Any other 404 comes from a wrong address. */
static bool is_schema_unknown(const Http *http)
{
    const GString *body = http_body_start(http);
    json_auto_t *answer = json_parse(body->str, body->len, NULL);
    return http_status(http) == 404 && json_int(answer, "error_code") == SCHEMA_NOT_FOUND;
}

/* Returns the registry's answer for `path`, which has a `schema`. Fails with ERROR_DATA if there is no such schema. */
static json_t *fetch(const ConnectorContext *source, const char *path, GError **error)
{
    /* To api.h, the registry is a connection of its own. */
    json_auto_t *settings = json_copy(json_get(source->connection, "schema_registry"));
    json_object_set_new(settings, "max_page_mb", json_integer(MAX_ANSWER_MIB));
    ConnectorContext registry = *source;
    registry.connection = settings;
    registry.settings = NULL;
    g_autoptr(Api) api = api_new(&registry, 0);

    const char *base_url = json_text(settings, "url");
    g_autofree char *url = g_strconcat(base_url, g_str_has_suffix(base_url, "/") ? "" : "/", path, NULL);
    g_autoptr(Spill) body = NULL;
    g_autoptr(GError) problem = NULL;
    if (api_call(api, &(HttpCall){.url = url}, &(ApiReader){.text = &body, .is_patient = true}, &problem))
        return parse_answer(body, error);

    if (api_was_answered(api) && is_schema_unknown(api_http(api)))
        error_set(error, ERROR_DATA, "the registry does not have it");
    else
        g_propagate_error(error, g_steal_pointer(&problem));
    return NULL;
}

/* Returns the registry's answer for the path of a reference, borrowed. */
static const json_t *fetch_reference(const ConnectorContext *source, const char *path, GError **error)
{
    if (!json_get(kept.references, path)) {
        json_t *answer = fetch(source, path, error);
        if (!answer)
            return NULL;
        json_object_set_new(kept.references, path, answer);
    }
    return json_get(kept.references, path);
}

/* Parses the Avro schema in `answer`, after those that it refers to. `parsed` has the paths of the references that need
 * no parsing any more. */
static const AvroType *parse_avro(const ConnectorContext *source, AvroSchema *schema, const json_t *answer,
                                  json_t *parsed, GError **error)
{
    json_each (reference, json_get(answer, "references")) {
        g_autofree char *subject = g_uri_escape_string(json_text(reference, "subject") ?: "", NULL, false);
        g_autofree char *path = g_strdup_printf("subjects/%s/versions/%" G_GINT64_FORMAT "?deleted=true", subject,
                                                json_int(reference, "version"));
        if (json_get(parsed, path))
            continue;
        if (json_object_size(parsed) == MAX_REFERENCES) {
            error_set(error, ERROR_DATA, "it refers to more than %d other schemas", MAX_REFERENCES);
            return NULL;
        }

        json_object_set_new(parsed, path, json_true());
        const json_t *referred = fetch_reference(source, path, error);
        if (!referred || !parse_avro(source, schema, referred, parsed, error))
            return NULL;
    }

    const json_t *text = json_get(answer, "schema");
    return avro_schema_parse(schema, json_string_value(text), json_string_length(text), error);
}

static bool load_entry(const ConnectorContext *source, uint32_t id, Entry *entry, GError **error)
{
    g_autofree char *path = g_strdup_printf("schemas/ids/%u", id);
    json_auto_t *answer = fetch(source, path, error);
    if (!answer)
        return false;

    const char *type = json_text(answer, "schemaType") ?: "AVRO";
    if (strcmp(type, "JSON") == 0) {
        entry->json = connect_type_from_json_schema(json_text(answer, "schema"));
        entry->schema.json = entry->json;
        return true;
    }
    if (strcmp(type, "AVRO") != 0)
        return fail(error, ERROR_DATA,
                    "its type is %s, and Tidemark decodes only Avro and JSON. To store such messages as they are, set "
                    "format: bytes",
                    type);

    json_auto_t *parsed = json_object();
    entry->avro = avro_schema_new();
    entry->schema.avro = parse_avro(source, entry->avro, answer, parsed, error);
    return entry->schema.avro != NULL;
}

/* Returns a new entry for `id`, which has a refusal if the message is to blame. Fails if the registry is. */
static Entry *fetch_entry(const ConnectorContext *source, uint32_t id, GError **error)
{
    Entry *entry = g_new0(Entry, 1);
    g_autoptr(GError) problem = NULL;
    if (load_entry(source, id, entry, &problem))
        return entry;

    if (problem && error_is(problem, ERROR_DATA)) {
        error_set(&entry->refusal, ERROR_DATA, "was written with schema %u, which cannot be used: %s", id,
                  problem->message);
        return entry;
    }

    entry_free(entry);
    g_propagate_error(error, g_steal_pointer(&problem));
    error_add_context(error, "asking the schema registry of %s for schema %u", source->name, id);
    return NULL;
}

static void forget_schemas(void)
{
    if (!kept.entries)
        kept.entries = g_hash_table_new_full(NULL, NULL, NULL, entry_free);
    g_hash_table_remove_all(kept.entries);
    json_replace(&kept.references, json_object());
}

void schema_registry_begin_task(const ConnectorContext *source)
{
    const Fence *fence = &source->fence;
    bool is_same_run =
        fence->token != 0 && fence->token == kept.fence.token && strcmp(fence->scope, kept.fence.scope) == 0;
    if (!is_same_run)
        forget_schemas();
    kept.fence = *fence;
}

const WriterSchema *schema_registry_find(const ConnectorContext *source, uint32_t id, GError **error)
{
    if (!json_get(source->connection, "schema_registry")) {
        error_set(error, ERROR_DATA,
                  "begins with a zero byte and the id %u, as a message for a schema registry does. Set schema_registry "
                  "in the connection %s",
                  id, source->name);
        return NULL;
    }

    Entry *entry = g_hash_table_lookup(kept.entries, GUINT_TO_POINTER(id));
    if (!entry) {
        if (g_hash_table_size(kept.entries) >= MAX_KEPT_SCHEMAS)
            forget_schemas();
        entry = fetch_entry(source, id, error);
        if (!entry)
            return NULL;
        g_hash_table_insert(kept.entries, GUINT_TO_POINTER(id), entry);
    }

    if (entry->refusal) {
        error_set(error, ERROR_DATA, "%s", entry->refusal->message);
        return NULL;
    }
    return &entry->schema;
}
