/* What every HTTP client in Tidemark needs from libcurl: a handle with safe defaults, and a way to send one request.
 *
 * Left to itself, libcurl speaks any protocol that an address names, including file://, and prints each response on
 * standard output. A handle from here speaks only HTTP and HTTPS, follows no redirect, and discards the response's body
 * until it is given a receiver.
 *
 * The handle is a plain CURL, so a caller sets any further option with curl_easy_setopt(). The caller also decides what
 * a failure means, since that differs between an API, a coordinator and a webhook. */
#pragma once

#include <curl/curl.h>
#include <stdbool.h>
#include <stdint.h>

/* The HTTP statuses that a client of ours tells apart. */
enum {
    HTTP_STATUS_OK = 200,
    HTTP_STATUS_SEE_OTHER = 303,
    HTTP_STATUS_UNAUTHORIZED = 401,
    HTTP_STATUS_REQUEST_TIMEOUT = 408,
    HTTP_STATUS_TOO_MANY_REQUESTS = 429,
    HTTP_STATUS_FIRST_SERVER_ERROR = 500,
};

/* How the clients differ. A member that is left out keeps libcurl's default. */
typedef struct {
    int64_t timeout_ms;         /* the deadline of each request, from connecting to its last byte */
    int64_t connect_timeout_ms; /* the deadline of connecting alone */
    int silence_s;              /* how long the server may send nothing before a request is given up */
    bool keeps_alive;           /* TCP probes a connection that is idle */
    bool omits_user_agent;      /* requests do not say "User-Agent: tidemark/VERSION" */
    char *error_buffer;         /* CURL_ERROR_SIZE bytes, for libcurl to explain failures; must outlive the handle */
} CurlSetup;

/* Returns a new handle, which the caller frees with curl_easy_cleanup(). */
CURL *curl_setup_new(const CurlSetup *setup);

/* Takes the next `size` bytes of a response's body, and returns false to end the transfer. curl_easy_perform() then
 * returns CURLE_WRITE_ERROR. */
typedef struct {
    bool (*receive)(void *context, const char *data, size_t size);
    void *context;
} CurlReceiver;

/* Passes the body of each response, of any status, to `receiver`, which is borrowed and must outlive the handle. */
void curl_setup_set_receiver(CURL *curl, const CurlReceiver *receiver);

/* Appends "name: value" to the list `headers`, which is NULL while it is empty, and returns the list. With an empty
 * value, libcurl leaves the header out, even one that it would otherwise add by itself. */
struct curl_slist *curl_setup_add_header(struct curl_slist *headers, const char *name, const char *value);

typedef struct {
    const char *method; /* NULL for POST if there is a body, and for GET if there is none */
    const char *url;
    struct curl_slist *headers; /* NULL for none */
    const char *body;           /* NULL for none */
} CurlRequest;

/* Sends `request`, waits for the end of its response, and frees `request->headers`. Any status counts as CURLE_OK. */
CURLcode curl_setup_perform(CURL *curl, const CurlRequest *request);

/* The status of the response that is arriving or arrived last, or 0 if there was none. */
long curl_setup_status(CURL *curl);

/* Whether `status` is one of 200 to 299. */
bool curl_setup_is_success(long status);
