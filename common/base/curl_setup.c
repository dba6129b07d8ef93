#include "common/base/curl_setup.h"

#include <glib.h>

/* libcurl's write callback for a handle that has no receiver. libcurl always gives 1 as `item_size`. */
static size_t discard_body(const char *data, size_t item_size, size_t size, void *context)
{
    return size;
}

/* libcurl's write callback for a handle that has a receiver. Taking fewer than `size` bytes ends the transfer. */
static size_t pass_body_to_receiver(const char *data, size_t item_size, size_t size, void *context)
{
    const CurlReceiver *receiver = context;
    if (!receiver->receive(receiver->context, data, size))
        return 0;
    return size;
}

CURL *curl_setup_new(const CurlSetup *setup)
{
    CURL *curl = curl_easy_init();
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, discard_body);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, setup->error_buffer);
    if (!setup->omits_user_agent)
        curl_easy_setopt(curl, CURLOPT_USERAGENT, "tidemark/" TIDEMARK_VERSION);

    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)setup->timeout_ms);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long)setup->connect_timeout_ms);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, (long)setup->keeps_alive);

    /* libcurl has no timeout for silence, so silence is stated as a speed of under one byte a second. */
    if (setup->silence_s) {
        curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
        curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)setup->silence_s);
    }
    return curl;
}

void curl_setup_set_receiver(CURL *curl, const CurlReceiver *receiver)
{
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, pass_body_to_receiver);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, receiver);
}

struct curl_slist *curl_setup_add_header(struct curl_slist *headers, const char *name, const char *value)
{
    g_autofree char *line = g_strconcat(name, ": ", value, NULL);
    return curl_slist_append(headers, line);
}

CURLcode curl_setup_perform(CURL *curl, const CurlRequest *request)
{
    /* A handle remembers its last request, so each part is set even where this request has none. */
    curl_easy_setopt(curl, CURLOPT_URL, request->url);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, request->headers);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
    if (request->body)
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->body);
    else
        curl_easy_setopt(curl, CURLOPT_HTTPGET, 1L);

    CURLcode code = curl_easy_perform(curl);
    curl_slist_free_all(request->headers);
    return code;
}

long curl_setup_status(CURL *curl)
{
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

bool curl_setup_is_success(long status)
{
    return status / 100 == 2;
}
