#include "cli/output/run_report.h"

#include "cli/output/humanize.h"
#include "common/base/json.h"

/* One of the counts that a run keeps for each table. */
typedef struct {
    const char *key;
    const char *label;
    bool is_shown_if_zero;
} RowCount;

static const RowCount ROW_COUNTS[] = {
    {.key = "rows_read", .label = "read", .is_shown_if_zero = true},
    {.key = "rows_written", .label = "written", .is_shown_if_zero = true},
    {.key = "rows_unchanged", .label = "unchanged"},
    {.key = "rows_skipped", .label = "skipped"},
    {.key = "rows_superseded", .label = "superseded"},
    {.key = "rows_rejected", .label = "rejected"},
    {.key = "rows_deleted", .label = "deleted"},
};

/* Continues the line with one table's counts, as ": 3 read, 2 written, 1 rejected". */
static void print_counts(const json_t *table)
{
    const char *separator = ":";
    for (size_t i = 0; i < G_N_ELEMENTS(ROW_COUNTS); i++) {
        const RowCount *row_count = &ROW_COUNTS[i];
        int64_t rows = json_int(table, row_count->key);
        if (rows == 0 && !row_count->is_shown_if_zero)
            continue;

        g_autofree char *count = humanize_count(rows);
        printf("%s %s %s", separator, count, row_count->label);
        separator = ",";
    }
}

void run_report_print(const RunSummary *run)
{
    g_autofree char *elapsed = humanize_elapsed(run->elapsed_ms);
    printf("%s: run %" G_GINT64_FORMAT " %s in %s", run->collection, run->id, run->state_name, elapsed);

    bool has_several_tables = json_array_size(run->tables) > 1;
    json_each (table, run->tables) {
        if (has_several_tables)
            printf("\n  %s", json_text(table, "target_table"));
        print_counts(table);
    }
    putchar('\n');

    /* The command may go on waiting for other runs, and a pipe is to get this report now. */
    fflush(stdout);
}

void run_report_print_notices(const RunSummary *run)
{
    json_each (notice, run->notices)
        fprintf(stderr, "%s: %s\n", run->collection, json_string_value(notice));
}
