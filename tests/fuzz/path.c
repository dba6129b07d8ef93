#include "common/config/path.h"

#include "common/db/sql.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size || !g_utf8_validate_len((const char *)data, size, NULL))
        return 0; /* settings are always UTF-8 */
    g_autofree char *text = g_strndup((const char *)data, size);
    for (unsigned roots = PATH_BARE; roots <= PATH_IN_RESPONSE; roots += PATH_IN_RESPONSE) {
        g_autoptr(GError) error = NULL;
        g_autoptr(Path) path = path_parse(text, roots, "records", &error);
        g_assert(!path != !error);
    }

    g_autofree char *schema = NULL;
    g_autofree char *table = NULL;
    if (sql_split_table(text, &schema, &table))
        g_assert(*table);
    return 0;
}
