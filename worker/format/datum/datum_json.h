/* Decodes JSON into a tree of datums. Numbers keep their spelling. */
#pragma once

#include "worker/format/datum/datum.h"

/* Adds the one JSON value in `text` to the tree. Fails with ERROR_DATA, worded as by datum_tree_check_limits(), if the
 * text is no JSON or is past a limit. It does not look for the escapes of worker/format/json/json_escape.h. */
bool datum_json_parse(DatumTree *tree, const char *text, size_t size, GError **error);
