#include "cli/output/verify_report.h"

#include "cli/output/print.h"
#include "common/base/json.h"
#include "common/config/setting.h"

#define KINDS SETTING_CHOICES("missing", "extra", "different", "rejected")

static const PrintColumn KEY_COLUMNS[] = {{"KEY", "key"}, {"IS", "kind"}, {"DETAIL", "detail"}, {}};

static int64_t count_real(const json_t *table)
{
    int64_t count = 0;
    for (const char *const *kind = KINDS; *kind; kind++)
        count += json_int(table, *kind);
    return count;
}

bool verdict_is_good(const json_t *run)
{
    json_each (table, json_get(json_get(run, "verification"), "tables"))
        if (count_real(table))
            return false;
    return true;
}

static void print_keys(const json_t *table)
{
    json_auto_t *rows = json_array();
    json_each (entry, json_get(table, "keys")) {
        json_auto_t *parts = json_array();
        json_each_member (name, value, json_get(entry, "key"))
            json_array_append_new(parts, json_sprintf("%s=%s", name, json_string_value(value) ?: "NULL"));
        g_autofree char *key = json_join(parts, ", ");
        json_array_append_new(rows, json_pack("{ss* so sO*}", "key", *key ? key : NULL, "kind",
                                              json_sprintf("%s%s", json_text(entry, "kind"),
                                                           json_flag(entry, "changed") ? ", until the next run" : ""),
                                              "detail", json_get(entry, "detail")));
    }
    if (json_array_size(rows))
        print_table(KEY_COLUMNS, rows);
    if (count_real(table) + json_int(table, "changed") > (int64_t)json_array_size(rows))
        puts("There are more. See --limit.");
}

void verdict_print(const json_t *run)
{
    const json_t *verification = json_get(run, "verification");
    g_autofree char *rows = format_count(json_int(verification, "rows"));
    json_each (table, json_get(verification, "tables")) {
        printf("%s: %s %s the source's %s rows", json_text(run, "collection"), json_text(table, "table"),
               count_real(table) ? "differs from" : "equals", rows);
        const char *separator = ":";
        for (const char *const *kind = KINDS; *kind; kind++) {
            g_autofree char *count = format_count(json_int(table, *kind));
            if (json_int(table, *kind) && printf("%s %s %s", separator, count, *kind))
                separator = ",";
        }
        g_autofree char *changed = format_count(json_int(table, "changed"));
        if (json_int(table, "changed"))
            printf(", apart from %s changed since the last run", changed);
        putchar('\n');
        print_keys(table);
    }
}
