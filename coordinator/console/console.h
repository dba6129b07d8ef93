/* Serves the web console: the HTML, CSS, JavaScript and SVG files of coordinator/console/, which are built into the
 * program.
 *
 * The files hold no data, and so are served to anyone, with no token. All that they show comes from RPC, which the page
 * calls with the token that its user signs in with. */
#pragma once

#include "coordinator/http/server.h"

/* The headers for the console's routes. The console shows text from sources, such as rejected rows, and holds a token.
 * So these headers let its page load only its own files, talk only to its own coordinator, turn no text into markup,
 * and never be put in a frame. */
extern const HttpHeader CONSOLE_HEADERS[];

/* An HttpRoute's handler. Answers with the file that the rest of the request's path names, with index.html if there is
 * no rest, or with status 404. */
void console_serve(void *context, HttpRequest *request, const GString *body);
