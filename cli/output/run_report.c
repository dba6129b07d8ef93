#include "cli/output/run_report.h"

#include "cli/output/humanize.h"
#include "common/base/json.h"

/* A set's report has a line for this many of the tables that have changed. */
enum { MAX_LISTED_TABLES = 20 };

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

static int64_t count_changed_rows(const json_t *table)
{
    return json_int(table, "rows_written") + json_int(table, "rows_deleted") + json_int(table, "rows_rejected");
}

static int put_most_changed_first(const void *a, const void *b)
{
    int64_t rows_of_a = count_changed_rows(*(json_t *const *)a);
    int64_t rows_of_b = count_changed_rows(*(json_t *const *)b);
    return (rows_of_a < rows_of_b) - (rows_of_a > rows_of_b);
}

/* Continues the line with a set's totals, and adds a line for each of the tables that have changed the most. */
static void print_set_counts(const RunSummary *run)
{
    g_autoptr(GPtrArray) changed = g_ptr_array_new();
    json_each (table, run->tables)
        if (count_changed_rows(table) > 0)
            g_ptr_array_add(changed, table);
    g_ptr_array_sort(changed, put_most_changed_first);

    g_autofree char *covered = humanize_count_of(run->tables_covered, "table");
    g_autofree char *changed_count = humanize_count(changed->len);
    printf(", and changed %s of %s", changed_count, covered);
    print_counts(run->description);

    for (unsigned i = 0; i < MIN(changed->len, MAX_LISTED_TABLES); i++) {
        printf("\n  %s", json_text(changed->pdata[i], "target_table"));
        print_counts(changed->pdata[i]);
    }
    if (changed->len > MAX_LISTED_TABLES) {
        g_autofree char *others = humanize_count(changed->len - MAX_LISTED_TABLES);
        printf("\n  and %s more, which are in tidemark.run_table", others);
    }
}

static void print_table_counts(const RunSummary *run)
{
    bool has_several_tables = json_array_size(run->tables) > 1;
    json_each (table, run->tables) {
        if (has_several_tables)
            printf("\n  %s", json_text(table, "target_table"));
        print_counts(table);
    }
}

void run_report_print(const RunSummary *run)
{
    g_autofree char *elapsed = humanize_elapsed(run->elapsed_ms);
    printf("%s: run %" G_GINT64_FORMAT " %s in %s", run->collection, run->id, run->state_name, elapsed);

    if (run->is_of_set && run->state == RUN_STATE_SUCCEEDED)
        print_set_counts(run);
    else if (!run->is_of_set)
        print_table_counts(run);
    putchar('\n');

    /* The command may go on waiting for other runs, and a pipe is to get this report now. */
    fflush(stdout);
}

void run_report_print_notices(const RunSummary *run)
{
    json_each (notice, run->notices)
        fprintf(stderr, "%s: %s\n", run->collection, json_string_value(notice));
}

/* Continues the line with the collections whose last run is in `state`, as ", 2 failed (a, b)", if there are any. */
static void print_collections_in_state(const json_t *states, const char *state)
{
    json_auto_t *names = json_array();
    json_each_member (name, last_state, states)
        if (strcmp(json_string_value(last_state), state) == 0)
            json_array_append_new(names, json_string(name));
    if (json_array_size(names) == 0)
        return;

    printf(", %zu %s", json_array_size(names), state);
    if (strcmp(state, "succeeded") != 0) {
        g_autofree char *list = json_join(names, ", ");
        printf(" (%s)", list);
    }
}

void run_report_print_summary(const json_t *runs, const json_t *wanted, int64_t elapsed_ms)
{
    json_auto_t *states = json_object(); /* {collection: the state of its last run} */
    json_each (name, wanted)
        json_object_set_new(states, json_string_value(name), json_string("not run"));

    json_auto_t *totals = json_object();
    json_each (run, runs) {
        json_object_set(states, json_text(run, "collection"), json_get(run, "state"));
        for (size_t i = 0; i < G_N_ELEMENTS(ROW_COUNTS); i++) {
            const char *key = ROW_COUNTS[i].key;
            json_object_set_new(totals, key, json_integer(json_int(totals, key) + json_int(run, key)));
        }
    }
    if (json_object_size(states) < 2)
        return;

    g_autofree char *elapsed = humanize_elapsed(elapsed_ms);
    printf("%zu collections in %s", json_object_size(states), elapsed);
    print_collections_in_state(states, "succeeded");
    print_collections_in_state(states, "failed");
    print_collections_in_state(states, "cancelled");
    print_collections_in_state(states, "not run");
    print_counts(totals);
    putchar('\n');
}
