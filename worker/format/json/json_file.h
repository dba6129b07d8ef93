/* The JSON format: a file that is one document, with its records in a list. The collection's setting `records` is the
 * path to that list. Such a file cannot be split, since no part of it can be parsed without what comes before. */
#pragma once

#include "worker/format/format.h"

extern const Format JSON_FORMAT;
