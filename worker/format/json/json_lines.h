/* The JSON lines format: a file with one JSON object on each line. A blank line is skipped, and any other line that is
 * not an object costs only its own row. */
#pragma once

#include "worker/format/format.h"

extern const Format JSON_LINES_FORMAT;
