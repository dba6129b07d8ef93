/* The file formats that Tidemark can read, and how one is chosen for a file. format.h says what a format is. */
#pragma once

#include "worker/format/format.h"

/* The name of every format, and then NULL. These are the choices of the setting `format`. */
extern const char *FORMAT_TABLE_NAMES[];

/* Returns the format that has this name, or NULL. */
const Format *format_table_find(const char *name);

/* Returns the format that a file name's last ending selects, in any letter case, or NULL. The caller must first remove
 * an ending that stands for compression. */
const Format *format_table_find_by_ending(const char *file_name);
