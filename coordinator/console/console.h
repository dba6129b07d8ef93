/* The web console: the files of coordinator/console/, which are built into the program.
 *
 * They hold no data, and so are served with no token. All that they show comes from RPC. */
#pragma once

#include "coordinator/http/server.h"

/* They let a page load only its own files, talk only to its coordinator, make no markup of text, and never be framed.
 */
extern const HttpHeader CONSOLE_HEADERS[];

/* A route's handler. The rest of the path names the file, and none means the page itself. */
void console_serve(void *context, HttpRequest *request, const GString *body);
