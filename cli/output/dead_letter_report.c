#include "cli/output/dead_letter_report.h"

#include "cli/output/print.h"
#include "common/base/json.h"

static const PrintColumn STORED_COLUMNS[] = {
    {.heading = "ID", .key = "id"},
    {.heading = "RUN", .key = "run_id"},
    {.heading = "TABLE", .key = "table"},
    {.heading = "PLACE", .key = "place"},
    {.heading = "REASON", .key = "reason"},
    {.heading = "RECORD", .key = "record"},
    {},
};

static const PrintColumn PREVIEWED_COLUMNS[] = {
    {.heading = "PLACE", .key = "place"},
    {.heading = "REASON", .key = "reason"},
    {.heading = "RECORD", .key = "record"},
    {},
};

void dead_letter_report_print_stored(const json_t *dead_letters)
{
    print_table(STORED_COLUMNS, dead_letters);
}

void dead_letter_report_print_previewed(const json_t *dead_letters)
{
    print_table(PREVIEWED_COLUMNS, dead_letters);
}

/* Prints one dead letter as a JSON object. The text of its record is spliced in, so that its numbers stay exact. */
static void print_as_json_object(json_t *dead_letter)
{
    json_auto_t *other_members = json_copy(dead_letter);
    json_object_del(other_members, "record");

    /* Without its opening brace, the text of the other members continues and closes the object. */
    g_autofree char *other_text = json_format(other_members);
    printf("{\"record\":%s,%s", json_text(dead_letter, "record"), other_text + strlen("{"));
}

void dead_letter_report_print_json(const json_t *dead_letters)
{
    const char *separator = "\n";

    putchar('[');
    json_each (dead_letter, dead_letters) {
        fputs(separator, stdout);
        print_as_json_object(dead_letter);
        separator = ",\n";
    }
    putchar(']');
}
