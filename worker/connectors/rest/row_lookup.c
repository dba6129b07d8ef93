#include "worker/connectors/rest/row_lookup.h"

#include <string.h>

#include "worker/connectors/rest/echoed_value.h"
#include "worker/connectors/rest/template.h"
#include "worker/connectors/rest/write_answer.h"
#include "worker/connectors/rest/write_complaint.h"
#include "worker/connectors/rest/write_request.h"
#include "worker/connectors/rest/write_send.h"
#include "worker/format/json/raw_json.h"

enum {
    MAX_PAGES = 1000,
    ENVELOPE_DEPTH = 3, /* as far as GraphQL's data.tasks.pageInfo */
};

/* The members by which an answer usually says that a list goes on. */
#define NEXT_PAGE_NAMES                                                                                                \
    "^(next([-_]?(page|url|link|cursor|token|page[-_]?token))?|"                                                       \
    "has[-_]?(more|next([-_]?page)?)|@odata\\.nextLink)\\z"
#define TOTAL_NAMES "^(count|total([-_]?count)?)\\z"

/* One search for one row. */
typedef struct {
    RowWriter *writer;
    const TargetRequest *request;
    const LookupSettings *settings; /* all NULL for a read of the row's own address */
    const json_t *wanted;           /* {bare path: text} for what the row's record has */
    RemoteRow *remote;
    size_t records_seen; /* in all pages so far */
} Search;

void remote_row_clear(RemoteRow *remote)
{
    g_free(remote->problem);
    g_free(remote->record);
    g_free(remote->id);
    g_free(remote->version);
    *remote = (RemoteRow){0};
}

/* Returns the JSON text at `steps` in a JSON text, newly allocated, or NULL if that is absent or null. */
static char *pick_json(const char *json, char *const *steps)
{
    g_auto(JsonValue) value = {.wants_json = true};
    json_value_pick(&value, json, strlen(json), steps);
    return g_steal_pointer(&value.json);
}

/* Whether a JSON text has a null at `steps`, as opposed to nothing at all. */
static bool has_null_at(const char *json, char *const *steps)
{
    if (!steps[0])
        return strcmp(json, "null") == 0;

    json_auto_t *members = raw_json_split(json);
    const char *member = json_text(members, steps[0]);
    return member && has_null_at(member, steps + 1);
}

bool remote_row_has_values(const RemoteRow *remote, const RestTarget *target, const char *record)
{
    if (echoed_value_has_fields(record, remote->record))
        return true;
    if (!target->wrap)
        return false;

    /* An API that takes a row inside a map mostly shows it there too. */
    g_autofree char *unwrapped = pick_json(remote->record, target->wrap->steps);
    return echoed_value_has_fields(record, unwrapped);
}

bool remote_row_has_earlier_values(const RemoteRow *remote, const RestTarget *target, const OutgoingRow *outgoing)
{
    json_auto_t *records = raw_json_split(outgoing->earlier_records);
    json_each (quoted, records) {
        g_autofree char *record = raw_json_unquote(json_string_value(quoted));
        if (remote_row_has_values(remote, target, record))
            return true;
    }
    return false;
}

bool remote_row_contradicts(const RemoteRow *remote, const char *record)
{
    json_auto_t *fields = raw_json_split(record);
    json_auto_t *shown_fields = raw_json_split(remote->record);
    json_each_member (name, json, fields) {
        const char *shown = json_text(shown_fields, name);
        if (shown && !echoed_value_is_same(json_string_value(json), shown))
            return true;
    }
    return false;
}

/* Sets an error that names the request and quotes its answer, and returns false. */
static bool fail_lookup(const Search *search, const char *problem, GError **error)
{
    error_set(error, ERROR_PERMANENT, "%s", problem);
    http_add_error_context(api_http(search->writer->api), true, error);
    return false;
}

/* Returns a new object of what a record must have to be the row's, as Search.wanted. */
static json_t *list_wanted_values(const TargetRequest *request, const LookupSettings *settings, const TargetRow *row)
{
    json_auto_t *variables = write_request_variables(row);
    json_t *wanted = json_object();
    json_each_member (path, template, settings->match) {
        g_autofree char *text = template_fill_text(json_string_value(template), variables);
        json_object_set_new(wanted, path, json_string(text ?: ""));
    }
    if (settings->match)
        return wanted;

    json_each_member (variable, using_settings, request->uses) {
        if (!g_str_has_prefix(variable, "row."))
            continue;
        g_autofree char *path = g_strdup_printf("[\"%s\"]", variable + strlen("row."));
        json_object_set(wanted, path, json_get(variables, variable));
    }
    return wanted;
}

typedef enum {
    RECORD_IS_ROW,
    RECORD_IS_OTHER,
    RECORD_LACKS_FIELD,
} Comparison;

static Comparison compare_record(const Search *search, const char *record)
{
    json_each_member (path_text, text, search->wanted) {
        g_autoptr(Path) path = path_parse(path_text, PATH_BARE, "", NULL);
        if (!path)
            return RECORD_LACKS_FIELD;

        /* The fields of `match` are taken to exist, since a record that someone else has made may well have none. */
        json_auto_t *members = raw_json_split(record);
        if (!search->settings->match && !json_get(members, path->steps[0]))
            return RECORD_LACKS_FIELD;

        g_autofree char *shown = pick_json(record, path->steps);
        g_autofree char *wanted = json_format(text);
        if (!echoed_value_is_same(wanted, shown))
            return RECORD_IS_OTHER;
    }
    return RECORD_IS_ROW;
}

/* Returns a record's id or version, newly allocated, or NULL. `in_record` is the lookup's own path to it, if any.
 *
 * Otherwise it is sought where the answer to a write has it, at `in_answer`. A record may lack that answer's envelope,
 * so for body.data.id it is also sought as `id`, and then as `_id`, which is CouchDB's way. */
static char *pick_from_record(const Search *search, const char *record, const Path *in_record, const Path *in_answer)
{
    if (in_record)
        return write_answer_pick(search->writer, in_record, record);
    if (!in_answer || in_answer->root == PATH_HEADER || !in_answer->steps[0])
        return NULL;

    char *found = write_answer_pick(search->writer, in_answer, record);
    if (found)
        return found;

    json_auto_t *members = raw_json_split(record);
    const char *name = in_answer->steps[g_strv_length(in_answer->steps) - 1];
    g_autofree char *underscored = g_strconcat("_", name, NULL);
    return raw_json_unquote(json_text(members, name) ?: json_text(members, underscored));
}

static bool take_record(const Search *search, const char *record, GError **error)
{
    const RestTarget *target = search->writer->target;
    RemoteRow *remote = search->remote;
    remote->presence = PRESENCE_FOUND;
    remote->record = g_strdup(record);
    remote->id = pick_from_record(search, record, search->settings->remote_id, target->remote_id);
    remote->version = pick_from_record(search, record, search->settings->remote_version, target->remote_version);

    if (search->request == target->lookup && target->remote_id && !remote->id)
        return fail_lookup(search, "the row's record has no id. Set into.lookup.records or into.lookup.remote_id",
                           error);
    return true;
}

/* Reads an answer that is one record, as from the row's own address. */
static bool read_record(const Search *search, const char *record, GError **error)
{
    /* With no `match`, the record may lack the field that named it, or it may be an envelope that hides the list. */
    Comparison comparison = compare_record(search, record);
    const char *path = search->request->settings.path;
    bool is_named_by_path = path && strstr(path, "${") && !strchr(path, '?');
    if (comparison == RECORD_LACKS_FIELD && !is_named_by_path)
        return fail_lookup(search, "the answer is not the row's record. Set into.lookup.records or into.lookup.match",
                           error);
    if (comparison == RECORD_IS_OTHER) {
        search->remote->problem = g_strdup("into.lookup gives one record, which does not match it");
        return true;
    }

    if (!take_record(search, record, error))
        return false;

    /* Only here is a header about the row. That of a list is about the list. */
    const Path *version = search->writer->target->remote_version;
    if (!search->remote->version && version && version->root == PATH_HEADER)
        search->remote->version = write_answer_pick(search->writer, version, record);
    return true;
}

/* Looks for the row among `records`, which are the parts of one page of a list. */
static bool read_list(const Search *search, const json_t *records, GError **error)
{
    const char *found = NULL;
    json_each (record, records) {
        Comparison comparison = compare_record(search, json_string_value(record));
        if (comparison == RECORD_LACKS_FIELD)
            return fail_lookup(search, "a record lacks the field that the lookup asks by. Set into.lookup.match",
                               error);
        if (comparison == RECORD_IS_OTHER)
            continue;

        if (found) {
            search->remote->problem = g_strdup("into.lookup finds several records that match it");
            return true;
        }
        found = json_string_value(record);
    }

    if (found)
        return take_record(search, found, error);
    search->remote->presence = PRESENCE_ABSENT;
    return true;
}

/* What the envelope of a list says about the rest of it. */
typedef struct {
    char *next_url;
    bool has_more; /* it has a cursor or a flag for a further page */
    uint64_t total;
} PageMarks;

/* Adds what the JSON text `envelope`, and the maps up to `depth` deep in it, say about further pages. */
static void collect_page_marks(const char *envelope, int depth, PageMarks *marks)
{
    static const char *const NO_MORE[] = {"null", "false", "\"\"", "0", "{}", NULL};

    json_auto_t *members = raw_json_split(envelope);
    json_each_member (name, member, members) {
        const char *json = json_string_value(member);
        if (g_strv_contains(NO_MORE, json))
            continue;

        if (g_regex_match_simple(NEXT_PAGE_NAMES, name, G_REGEX_CASELESS, 0)) {
            g_autofree char *text = raw_json_unquote(json);
            marks->has_more = true;
            if (!marks->next_url && g_regex_match_simple("^(https?:/)?/", text, 0, 0))
                marks->next_url = g_steal_pointer(&text);
        } else if (g_regex_match_simple(TOTAL_NAMES, name, G_REGEX_CASELESS, 0)) {
            g_ascii_string_to_unsigned(json, 10, 0, UINT64_MAX, &marks->total, NULL);
        } else if (*json == '{' && depth > 0) {
            collect_page_marks(json, depth - 1, marks);
        }
    }
}

/* Sets `*next_url` to the newly allocated address of the list's next page, if it has one. Fails if the list goes on in
 * some other way, since the row may be in the rest of it. */
static bool find_next_page(const Search *search, const char *body, char **next_url, GError **error)
{
    PageMarks marks = {.next_url = http_link(api_http(search->writer->api), "next")};
    collect_page_marks(body, ENVELOPE_DEPTH, &marks);

    *next_url = marks.next_url;
    if (!marks.next_url && (marks.has_more || marks.total > search->records_seen))
        return fail_lookup(search, "the row is not on the first page of the answer. Make into.lookup ask for less",
                           error);
    return true;
}

/* Reads one 2xx answer, and sets `*next_url` if the search must go on there. */
static bool read_answer(Search *search, const char *body, char **next_url, GError **error)
{
    json_auto_t *whole = raw_json_split(body);
    if (!whole && strcmp(body, "null") != 0)
        return fail_lookup(search, "the answer is not JSON, so it does not say whether the row exists", error);

    const Path *path = search->settings->records;
    bool has_envelope = path && path->steps[0];
    g_autofree char *found = has_envelope ? pick_json(body, path->steps) : g_strdup(body);
    json_auto_t *parts = raw_json_split(found);

    /* What is left of a list after a failure is no proof that the row is absent. */
    if (has_envelope && !json_object_size(parts) && !json_array_size(parts) &&
        write_complaint_is_in_json(body, &(SentRow){0}))
        return fail_lookup(search, "the answer reports a failure, so it does not say whether the row exists", error);

    if (json_is_object(parts))
        return read_record(search, found, error);
    if (!parts && has_envelope && !has_null_at(body, path->steps))
        return fail_lookup(search, "the answer has nothing where into.lookup.records points", error);

    search->records_seen += json_array_size(parts);
    if (!read_list(search, parts, error))
        return false;
    if (search->remote->presence == PRESENCE_ABSENT && json_array_size(parts) > 0)
        return find_next_page(search, body, next_url, error);
    return true;
}

/* Sends `built`, and then asks for further pages until the row is found or the list ends. */
static bool search_pages(Search *search, RestRequest *built, GError **error)
{
    for (int page = 1; page <= MAX_PAGES; page++) {
        g_autoptr(GError) cause = NULL;
        g_autofree char *body = write_answer_fetch(search->writer, built, &cause);

        /* A 404 is about the row only where the address is. Elsewhere it is more likely a mistake in the settings. */
        const char *path = search->request->settings.path;
        if (!body && page == 1 && path && strstr(path, "${") && write_send_found_nothing(search->writer)) {
            search->remote->presence = PRESENCE_ABSENT;
            return true;
        }
        if (!body) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return false;
        }

        char *next_url = NULL;
        if (!read_answer(search, body, &next_url, error))
            return false;
        if (!next_url)
            return true;

        remote_row_clear(search->remote);
        g_free(built->url);
        built->url = next_url;
        built->call.url = next_url;
    }
    return fail(error, ERROR_PERMANENT, "the answer has over %d pages. Make into.lookup ask for less", MAX_PAGES);
}

bool row_lookup(RowWriter *writer, const TargetRequest *request, TargetRow *row, RemoteRow *remote, GError **error)
{
    const RestTarget *target = writer->target;
    g_autofree char *base_url = api_base_url(writer->api, error);
    if (!base_url)
        return false;

    /* A read of the row's own address must not be conditional on the version that we have. */
    TargetRow unversioned = *row;
    unversioned.version = NULL;
    RowGroup group = {.rows = &(TargetRow *){&unversioned}, .count = 1};

    g_auto(RestRequest) built = {0};
    g_autoptr(GError) problem = NULL;
    if (write_request_check_row(request, row, &problem))
        write_request_build(&built, target, request, group, base_url, &problem);
    if (problem) {
        remote->problem = g_strdup_printf("it cannot be looked up: %s", problem->message);
        return true;
    }

    Search search = {.writer = writer, .request = request, .settings = &(LookupSettings){0}, .remote = remote};
    json_auto_t *wanted = NULL;
    if (request == target->lookup) {
        wanted = list_wanted_values(request, &target->lookup_settings, row);
        search.settings = &target->lookup_settings;
        search.wanted = wanted;
    }

    if (!search_pages(&search, &built, error))
        return fail_while(error, "looking up a row");
    return true;
}
