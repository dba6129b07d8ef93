#include "worker/http/transfer.h"

enum { CONNECT_TIMEOUT_MS = 10 * 1000 };

CURL *transfer_open(int silence_s, char *problem)
{
    CURL *curl = curl_easy_init();
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "tidemark/" TIDEMARK_VERSION);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_TIMEOUT_MS);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)silence_s);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, problem);
    return curl;
}

bool transfer_fail(CURLcode code, const char *problem, GError **error)
{
    bool lasts = code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_URL_MALFORMAT;
    return fail(error, lasts ? ERROR_PERMANENT : ERROR_TRANSIENT, "%s", *problem ? problem : curl_easy_strerror(code));
}

bool transfer_status_may_pass(long status)
{
    return status >= 500 || status == 408 || status == 429;
}
