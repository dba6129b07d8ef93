/* A bucket of S3, or of any service like it. libcurl signs the path and the query as they are given, so both are
 * encoded and sorted here. */
#include "common/base/error.h"
#include "worker/connectors/files/file_store.h"
#include "worker/http/transfer.h"

enum { SILENCE_S = 60, MAX_XML_BYTES = 16 << 20 };

static const char EMPTY_HASH[] =
    "x-amz-content-sha256: e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";

typedef struct {
    FileStore shelf;
    const json_t *connection;
    CURL *curl;
    char *bucket, *prefix, *base;

    /* Of the response that is arriving. */
    GString *xml;
    ByteSink sink;
    void *context;
    int64_t received;
    bool is_stopped;
    GError *problem;
    char failure[CURL_ERROR_SIZE];
} Bucket;

static long status_of(const Bucket *bucket)
{
    long status = 0;
    curl_easy_getinfo(bucket->curl, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static size_t receive(const char *data, size_t one, size_t size, void *context)
{
    Bucket *bucket = context;
    if (!bucket->sink || status_of(bucket) / 100 != 2)
        return g_string_append_len(bucket->xml, data, (gssize)size)->len <= MAX_XML_BYTES ? size : 0;
    bucket->received += (int64_t)size;
    bucket->is_stopped = !bucket->sink(bucket->context, data, size, &bucket->problem);
    return bucket->is_stopped ? 0 : size;
}

static char *find_element(const Bucket *bucket, const char *name)
{
    g_autofree char *pattern = g_strdup_printf("<%s>([^<]{0,200})", name);
    g_auto(GStrv) parts = g_regex_split_simple(pattern, bucket->xml->str, G_REGEX_RAW, 0);
    return parts[0] && parts[1] ? g_strdup(parts[1]) : NULL;
}

static ErrorClass classify(long status, const char *code)
{
    if (status == 412 || strcmp(code, "NoSuchKey") == 0)
        return ERROR_STALE_PLAN;
    if (status == 401 || g_regex_match_simple("InvalidAccessKey|Signature|Token", code, 0, 0))
        return ERROR_AUTH;
    return status / 100 == 2 || transfer_status_may_pass(status) ? ERROR_TRANSIENT : ERROR_PERMANENT;
}

/* A copy can fail after its 200. */
static bool judge(const Bucket *bucket, GError **error)
{
    long status = status_of(bucket);
    g_autofree char *code = strstr(bucket->xml->str, "<Error>") ? find_element(bucket, "Code") : NULL;
    if (status / 100 == 2 && !code)
        return true;
    g_autofree char *message = find_element(bucket, "Message");
    return fail(error, classify(status, code ?: ""), "HTTP %ld, %s: %s", status, code ?: "with no code",
                message ?: "no reason given");
}

/* Takes over `headers`. */
static bool request(Bucket *bucket, const char *method, const char *path, struct curl_slist *headers, GError **error)
{
    const char *session = json_text(bucket->connection, "session_token");
    g_autofree char *token = session ? g_strconcat("x-amz-security-token: ", session, NULL) : NULL;
    g_autofree char *url = g_strconcat(bucket->base, path, NULL);
    headers = curl_slist_append(token ? curl_slist_append(headers, token) : headers, EMPTY_HASH);
    curl_easy_setopt(bucket->curl, CURLOPT_URL, url);
    curl_easy_setopt(bucket->curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(bucket->curl, CURLOPT_CUSTOMREQUEST, method);
    g_string_truncate(bucket->xml, 0);
    bucket->received = bucket->is_stopped = false;
    CURLcode code = curl_easy_perform(bucket->curl);
    curl_slist_free_all(headers);
    bucket->sink = NULL;
    if (bucket->problem) {
        g_propagate_error(error, g_steal_pointer(&bucket->problem));
        return false;
    }
    bool is_sound =
        code == CURLE_OK || bucket->is_stopped ? judge(bucket, error) : transfer_fail(code, bucket->failure, error);
    return is_sound || fail_while(error, "%s %s", method, url);
}

static char *path_of(const Bucket *bucket, const char *name)
{
    g_autofree char *key = g_strconcat("/", bucket->prefix, name, NULL);
    return g_uri_escape_string(key, "/", false);
}

/* One page of a listing, as it is parsed. */
typedef struct {
    json_t *objects, *fields;
    json_t *page;
} Listing;

static void on_text(GMarkupParseContext *parser, const char *text, size_t size, void *context, GError **error)
{
    const Listing *listing = context;
    const GSList *stack = g_markup_parse_context_get_element_stack(parser);
    const char *parent = stack && stack->next ? stack->next->data : "";
    if (strcmp(parent, "Contents") == 0 || strcmp(parent, "ListBucketResult") == 0)
        json_object_set_new(*parent == 'C' ? listing->fields : listing->page, stack->data, json_stringn(text, size));
}

static void on_end(GMarkupParseContext *parser, const char *name, void *context, GError **error)
{
    const Listing *listing = context;
    if (strcmp(name, "Contents") == 0 && json_array_append_new(listing->objects, json_copy(listing->fields)) == 0)
        json_object_clear(listing->fields);
}

/* Returns the page's own elements, and its `objects`. */
static json_t *fetch_page(Bucket *bucket, const char *prefix, const char *token, GError **error)
{
    g_autofree char *whole = g_strconcat(bucket->prefix, prefix, NULL);
    g_autoptr(GString) query = g_string_new("/?");
    if (token)
        g_string_append_c(
            g_string_append_uri_escaped(g_string_append(query, "continuation-token="), token, NULL, false), '&');
    g_string_append_uri_escaped(g_string_append(query, "encoding-type=url&list-type=2&prefix="), whole, NULL, false);
    if (!request(bucket, "GET", query->str, NULL, error))
        return NULL;
    json_auto_t *page = json_pack("{s[]}", "objects");
    json_auto_t *fields = json_object();
    Listing listing = {json_get(page, "objects"), fields, page};
    g_autoptr(GMarkupParseContext) parser =
        g_markup_parse_context_new(&(GMarkupParser){.end_element = on_end, .text = on_text}, 0, &listing, NULL);
    bool is_xml = g_markup_parse_context_parse(parser, bucket->xml->str, (gssize)bucket->xml->len, NULL) &&
                  g_markup_parse_context_end_parse(parser, NULL);
    const char *next = json_text(page, "NextContinuationToken");
    bool advances = next && *next && g_strcmp0(next, token) != 0;
    if (is_xml && (advances || json_text_is(page, "IsTruncated", "false")))
        return g_steal_pointer(&page);
    error_set(error, ERROR_TRANSIENT, "the listing of %s is no XML that says where it ends", bucket->bucket);
    return NULL;
}

static bool list(FileStore *shelf, const char *prefix, int depth, void (*visit)(void *, const FileInfo *),
                 void *context, GError **error)
{
    Bucket *bucket = (Bucket *)shelf;
    for (g_autofree char *token = NULL;;) {
        json_auto_t *page = fetch_page(bucket, prefix, token, error);
        json_each (object, json_get(page, "objects")) {
            g_autofree char *given = g_strdup(json_text(object, "Key") ?: "");
            g_autofree char *key = json_text_is(page, "EncodingType", "url")
                                       ? g_uri_unescape_string(g_strdelimit(given, "+", ' '), NULL)
                                       : g_strdup(given);
            if (key && g_str_has_prefix(key, bucket->prefix) && !g_str_has_suffix(key, "/"))
                visit(context, &(FileInfo){key + strlen(bucket->prefix),
                                           g_ascii_strtoll(json_text(object, "Size") ?: "", NULL, 10),
                                           json_text(object, "ETag") ?: "", INT64_MAX});
        }
        if (!page || json_text_is(page, "IsTruncated", "false"))
            return page != NULL;
        g_free(token);
        token = g_strdup(json_text(page, "NextContinuationToken"));
    }
}

static struct curl_slist *add_header(struct curl_slist *headers, const char *name, const char *value)
{
    g_autofree char *line = g_strdelimit(g_strconcat(name, ": ", value, NULL), "\r\n", ' ');
    return curl_slist_append(headers, line);
}

static bool fetch(FileStore *shelf, const json_t *file, int64_t from, int64_t to, ByteSink sink, void *context,
                  GError **error)
{
    Bucket *bucket = (Bucket *)shelf;
    g_autofree char *path = path_of(bucket, json_text(file, "name"));
    g_autofree char *range = g_strdup_printf("bytes=%" G_GINT64_FORMAT "-%" G_GINT64_FORMAT, from, to - 1);
    bucket->sink = sink;
    bucket->context = context;
    return request(bucket, "GET", path,
                   add_header(add_header(NULL, "If-Match", json_text(file, "identity")), "Range", range), error) &&
           (bucket->is_stopped || bucket->received == to - from ||
            fail(error, ERROR_TRANSIENT, "the server sent %" G_GINT64_FORMAT " bytes for the range %s",
                 bucket->received, range));
}

static bool copy(Bucket *bucket, const json_t *file, const char *path, const char *name, GError **error)
{
    /* S3 cannot refuse to overwrite, so a name has its content's mark in it. */
    g_autofree char *mark = g_compute_checksum_for_string(G_CHECKSUM_SHA256, json_text(file, "identity"), -1);
    g_autofree char *marked = g_strdup_printf("%s.%.12s", name, mark);
    g_autoptr(GError) absence = NULL;
    g_autofree char *plain = path_of(bucket, name);
    bool is_free = !request(bucket, "GET", plain, add_header(NULL, "Range", "bytes=0-0"), &absence) &&
                   error_is(absence, ERROR_STALE_PLAN);
    g_autofree char *place = path_of(bucket, is_free ? name : marked);
    g_autofree char *origin = g_strconcat("/", bucket->bucket, path, NULL);
    struct curl_slist *headers = add_header(add_header(NULL, "x-amz-copy-source", origin), "Content-Length", "0");
    return request(bucket, "PUT", place, headers, error);
}

static bool ignore(void *context, const char *data, size_t size, GError **error)
{
    return true;
}

/* The object is looked at once more, since not every service heeds a condition on DELETE, and libcurl 7.88 cannot sign
 * one on a copy: it sorts a header after another whose name begins with its own. */
static bool move(FileStore *shelf, const json_t *file, const char *name, GError **error)
{
    Bucket *bucket = (Bucket *)shelf;
    g_autofree char *path = path_of(bucket, json_text(file, "name"));
    return (!name || copy(bucket, file, path, name, error)) && fetch(shelf, file, 0, 1, ignore, NULL, error) &&
           request(bucket, "DELETE", path, add_header(NULL, "If-Match", json_text(file, "identity")), error);
}

static void bucket_free(FileStore *shelf)
{
    Bucket *bucket = (Bucket *)shelf;
    curl_easy_cleanup(bucket->curl);
    g_free(bucket->bucket);
    g_free(bucket->prefix);
    g_free(bucket->base);
    g_string_free(bucket->xml, true);
    g_free(bucket);
}

FileStore *s3_open(const json_t *connection)
{
    g_auto(GStrv) parts = g_strsplit(json_text(connection, "url") + strlen("s3://"), "/", 2);
    const char *endpoint = json_text(connection, "endpoint"), *region = json_text(connection, "region"),
               *prefix = parts[1] ?: "";
    Bucket *bucket = g_new(Bucket, 1);
    *bucket = (Bucket){{list, fetch, move, NULL, bucket_free},
                       connection,
                       NULL,
                       g_strdup(parts[0]),
                       g_strconcat(prefix, !*prefix || g_str_has_suffix(prefix, "/") ? "" : "/", NULL),
                       endpoint                ? g_build_path("/", endpoint, parts[0], NULL)
                       : strchr(parts[0], '.') ? g_strdup_printf("https://s3.%s.amazonaws.com/%s", region, parts[0])
                                               : g_strdup_printf("https://%s.s3.%s.amazonaws.com", parts[0], region),
                       g_string_new(NULL)};
    CURL *curl = bucket->curl = transfer_open(SILENCE_S, bucket->failure);
    g_autofree char *scope = g_strdup_printf("aws:amz:%s:s3", region);
    if (json_get(connection, "access_key")) {
        curl_easy_setopt(curl, CURLOPT_AWS_SIGV4, scope);
        curl_easy_setopt(curl, CURLOPT_USERNAME, json_text(connection, "access_key"));
        curl_easy_setopt(curl, CURLOPT_PASSWORD, json_text(connection, "secret_key"));
    }
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, bucket);
    return &bucket->shelf;
}
