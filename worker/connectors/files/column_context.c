#include "worker/connectors/files/column_context.h"

#include "worker/connectors/files/batch_spec.h"
#include "worker/connectors/files/content.h"

/* Each header costs a fetch while the run waits for its plan. */
enum { MAX_HEADERS_READ = 50 };

/* A string literal, a quoted identifier, or a bare word. The literal is matched only so that its words are skipped. */
static const char SQL_TOKEN[] = "'[^']*'|\"(?<quoted>[^\"]+)\"|(?<bare>\\w+)";

/* Adds the strings of a JSON array, which may be NULL. */
static void add_names(KnownColumns *known, const json_t *names)
{
    json_each (name, names)
        known_columns_add_name(known, json_string_value(name));
}

static void add_names_from_settings(KnownColumns *known, const Collection *collection)
{
    json_each_member (field, declaration, collection->declared_columns)
        known_columns_add_name(known, field);

    add_names(known, collection_source_key(collection));
    add_names(known, collection->watermark);
}

static bool add_columns_from_target(KnownColumns *known, const ConnectorContext *source, GError **error)
{
    json_auto_t *columns = source->read_names(source, error);
    if (!columns)
        return false;

    json_each (column, columns) {
        const char *name = json_text(column, "name");
        const char *type = json_text(column, "type");
        known_columns_add_name(known, name);
        if (type)
            known_columns_add_type(known, name, type);
    }
    return true;
}

/* Adds every word of an SQL expression as PostgreSQL would spell it: a quoted one as it is, and a bare one in lower
 * case. Keywords and the names of functions are among them, and do no harm. */
static void add_words_of_sql(KnownColumns *known, const char *sql)
{
    g_autoptr(GRegex) token = g_regex_new(SQL_TOKEN, 0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;

    g_regex_match(token, sql, 0, &match);
    while (g_match_info_matches(match)) {
        /* A group that took no part in the match is NULL or empty. */
        g_autofree char *quoted = g_match_info_fetch_named(match, "quoted");
        g_autofree char *bare = g_match_info_fetch_named(match, "bare");
        if (quoted && *quoted) {
            known_columns_add_name(known, quoted);
        } else if (bare && *bare) {
            g_autofree char *lower_case = g_ascii_strdown(bare, -1);
            known_columns_add_name(known, lower_case);
        }

        g_match_info_next(match, NULL);
    }
}

/* Adds the words in the SQL of each route's first stage, which is the only stage that sees the source's own fields. */
static void add_names_from_routes(KnownColumns *known, const json_t *collection)
{
    /* With the setting `names`, the SQL has the names of columns, which say nothing of how the fields are spelled. */
    if (json_get(collection, "names"))
        return;

    json_each (route, json_get(collection, "into")) {
        const json_t *stage = json_array_get(json_get(route, "stages"), 0);
        const char *condition = json_text(stage, "condition");
        if (condition)
            add_words_of_sql(known, condition);

        json_each_member (column, expression, json_get(stage, "projection")) {
            if (json_is_string(expression))
                add_words_of_sql(known, json_string_value(expression));
        }
    }
}

/* Adds the names in a file's header, if its format has headers and this one can be read. */
static void add_names_from_header(KnownColumns *known, FileContent *content)
{
    const Format *format = content_choose_format(content, NULL);
    if (!format || !format->read_column_names)
        return;

    FormatInput input = content_as_input(content);
    g_autoptr(GPtrArray) names = format->read_column_names(&input);
    if (!names)
        return;

    for (unsigned i = 0; i < names->len; i++)
        known_columns_add_name(known, names->pdata[i]);
}

bool column_context_gather(const ConnectorContext *source, const FileStore *store, const FilesSettings *settings,
                           const GArray *files, Plan *plan, GError **error)
{
    json_object_set_new(plan->context, "types", json_object());
    json_object_set_new(plan->context, "spellings", json_object());
    KnownColumns known = column_context_decode(plan->context);

    add_names_from_settings(&known, source->collection);
    if (!add_columns_from_target(&known, source, error))
        return false;
    add_names_from_routes(&known, settings->json);

    for (unsigned i = 0; i < files->len && i < MAX_HEADERS_READ; i++) {
        const BatchFile *file = &g_array_index(files, BatchFile, i);
        FileContent content = {.store = store, .settings = settings, .file = &file->info};
        add_names_from_header(&known, &content);
    }
    return true;
}

KnownColumns column_context_decode(const json_t *context)
{
    return (KnownColumns){.spellings = json_get(context, "spellings"), .types = json_get(context, "types")};
}
