#include "worker/load/core/source_hash.h"

/* Finds the credentials in an address: all between :// and @ in a URL, and password=... or pwd=... in a connection
 * string, where the value may stand in braces or in single quotes. */
static const char CREDENTIALS_PATTERN[] = "(?<=://)[^/]*@|(password|pwd)\\s*=\\s*(\\{.*\\}|'.*'|[^\\s;&]*)";

/* Returns what says where the collection's source is: its URL, or else its command. Newly allocated. */
static char *find_source_address(const TableLoad *load)
{
    /* The connection `local` has no settings, and is another database in each installation. */
    const json_t *settings = load->run->source->settings;
    if (!settings)
        return g_strdup(load->session->installation);

    const char *url = json_text(settings, "url");
    if (url)
        return g_strdup(url);
    return json_join(json_get(settings, "command"), " ");
}

char *source_hash_compute(const TableLoad *load)
{
    static GRegex *credentials;
    if (!credentials)
        credentials = g_regex_new(CREDENTIALS_PATTERN, G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);

    g_autofree char *address = find_source_address(load);
    g_autofree char *bare_address = g_regex_replace_literal(credentials, address, -1, 0, "", 0, NULL);
    g_autofree char *source = g_strconcat(load->run->source->type, " ", bare_address, NULL);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, source, -1);
}
