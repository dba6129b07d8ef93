#include "cli/output/verify_report.h"

#include "cli/output/humanize.h"
#include "cli/output/print.h"
#include "common/base/json.h"

/* The kinds of real difference. Each is both the name of a count in the findings, and the word that the report uses. */
static const char *const DIFFERENCE_KINDS[] = {"missing", "extra", "different", "rejected"};
enum { DIFFERENCE_KIND_COUNT = G_N_ELEMENTS(DIFFERENCE_KINDS) };

static const PrintColumn KEY_COLUMNS[] = {
    {.heading = "KEY", .key = "key"},
    {.heading = "IS", .key = "kind"},
    {.heading = "DETAIL", .key = "detail"},
    {},
};

/* What a verification found in one table. The pointers are borrowed from the run. */
typedef struct {
    const char *collection; /* in a table set, that of the table */
    const char *table;
    int64_t source_rows;
    int64_t rows_by_kind[DIFFERENCE_KIND_COUNT]; /* in the order of DIFFERENCE_KINDS */
    int64_t differing_rows;                      /* the sum of `rows_by_kind` */
    int64_t changed_rows;                        /* rows that differ because the source changed after the last run */
    const json_t *listed_rows;                   /* an array of {key, kind, changed, detail}, cut at --limit */
} TableFindings;

static TableFindings decode_findings(const RunSummary *run, const json_t *encoded)
{
    TableFindings findings = {
        .collection = json_text(encoded, "collection") ?: run->collection,
        .source_rows = run->is_of_set ? json_int(encoded, "rows") : run->verified_rows,
        .table = json_text(encoded, "table"),
        .changed_rows = json_int(encoded, "changed"),
        .listed_rows = json_get(encoded, "keys"),
    };

    for (size_t kind = 0; kind < DIFFERENCE_KIND_COUNT; kind++) {
        findings.rows_by_kind[kind] = json_int(encoded, DIFFERENCE_KINDS[kind]);
        findings.differing_rows += findings.rows_by_kind[kind];
    }
    return findings;
}

bool verify_report_has_differences(const RunSummary *run)
{
    json_each (encoded, run->verified_tables) {
        TableFindings findings = decode_findings(run, encoded);
        if (findings.differing_rows > 0)
            return true;
    }
    return false;
}

/* Prints the line that says whether one table equals the source, and by how many rows of each kind it does not. */
static void print_verdict(const TableFindings *findings)
{
    const char *verdict = findings->differing_rows > 0 ? "differs from" : "equals";
    g_autofree char *source_rows = humanize_count(findings->source_rows);
    printf("%s: %s %s the source's %s rows", findings->collection, findings->table, verdict, source_rows);

    const char *separator = ":";
    for (size_t kind = 0; kind < DIFFERENCE_KIND_COUNT; kind++) {
        if (findings->rows_by_kind[kind] == 0)
            continue;

        g_autofree char *count = humanize_count(findings->rows_by_kind[kind]);
        printf("%s %s %s", separator, count, DIFFERENCE_KINDS[kind]);
        separator = ",";
    }

    if (findings->changed_rows > 0) {
        g_autofree char *count = humanize_count(findings->changed_rows);
        printf(", apart from %s changed since the last run", count);
    }
    putchar('\n');
}

/* Returns a key, which is an object of columns' values, as "region=eu, id=7". Empty for a table that has no key. */
static char *format_key(const json_t *key)
{
    json_auto_t *pairs = json_array();
    json_each_member (column, value, key) {
        const char *text = json_string_value(value) ?: "NULL";
        json_array_append_new(pairs, json_sprintf("%s=%s", column, text));
    }
    return json_join(pairs, ", ");
}

/* Returns a new row for KEY_COLUMNS, from one of the findings' listed rows. */
static json_t *format_listed_row(const json_t *listed)
{
    json_t *row = json_object();

    g_autofree char *key = format_key(json_get(listed, "key"));
    if (*key)
        json_object_set_new(row, "key", json_string(key));

    const char *kind = json_text(listed, "kind");
    if (json_flag(listed, "changed"))
        json_object_set_new(row, "kind", json_sprintf("%s, until the next run", kind));
    else
        json_object_set_new(row, "kind", json_string(kind));

    json_t *detail = json_get(listed, "detail");
    if (detail)
        json_object_set(row, "detail", detail);
    return row;
}

/* Prints the keys of the rows that differ in one table, and says if --limit has left some out. */
static void print_listed_rows(const TableFindings *findings)
{
    json_auto_t *rows = json_array();
    json_each (listed, findings->listed_rows)
        json_array_append_new(rows, format_listed_row(listed));

    int64_t listed_count = (int64_t)json_array_size(rows);
    if (listed_count > 0)
        print_table(KEY_COLUMNS, rows);

    if (findings->differing_rows + findings->changed_rows > listed_count)
        puts("There are more. See --limit.");
}

/* Prints the findings of only those tables of a set that really differ, and then one line about all of them. */
static void print_set_findings(const RunSummary *run)
{
    int64_t differing_tables = 0;
    int64_t changed_rows = 0;
    json_each (encoded, run->verified_tables) {
        TableFindings findings = decode_findings(run, encoded);
        changed_rows += findings.changed_rows;
        if (findings.differing_rows == 0)
            continue;

        differing_tables++;
        print_verdict(&findings);
        print_listed_rows(&findings);
    }

    g_autofree char *tables = humanize_count_of((int64_t)json_array_size(run->verified_tables), "table");
    g_autofree char *rows = humanize_count_of(run->verified_rows, "row");
    printf("%s: compared %s with %s, and found ", run->collection, tables, rows);
    if (differing_tables > 0) {
        g_autofree char *differing = humanize_count_of(differing_tables, "table");
        printf("differences in %s", differing);
    } else {
        fputs("no difference", stdout);
    }

    if (changed_rows > 0) {
        g_autofree char *changed = humanize_count_of(changed_rows, "row");
        printf(", apart from %s changed since the last run", changed);
    }
    putchar('\n');
}

void verify_report_print(const RunSummary *run)
{
    if (run->is_of_set) {
        print_set_findings(run);
        return;
    }

    json_each (encoded, run->verified_tables) {
        TableFindings findings = decode_findings(run, encoded);
        print_verdict(&findings);
        print_listed_rows(&findings);
    }
}
