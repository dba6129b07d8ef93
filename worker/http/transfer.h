/* What every use of libcurl in a worker has in common. */
#pragma once

#include <curl/curl.h>

#include "common/base/error.h"

/* A handle for HTTP alone, with deadlines. It explains failures in `problem`, of CURL_ERROR_SIZE bytes. */
CURL *transfer_open(int silence_s, char *problem);

/* Always false. */
bool transfer_fail(CURLcode code, const char *problem, GError **error);

bool transfer_status_may_pass(long status);
