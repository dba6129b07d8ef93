/* The man page, in roff. */
#include "cli/commands/commands.h"
#include "cli/reference/reference.h"

typedef struct {
    const char *term, *meaning;
} Entry;

static const char OPENING[] =
    ".TH TIDEMARK 1 \"\" \"Tidemark " TIDEMARK_VERSION "\" \"User Commands\"\n"
    ".nh\n"
    ".ad l\n"
    ".SH NAME\n"
    "tidemark \\- keep PostgreSQL tables in step with databases, APIs, files and streams\n"
    ".SH SYNOPSIS\n"
    "\\fBtidemark\\fR \\fICOMMAND\\fR [\\fIOPTION\\fR...] [\\fIARGUMENT\\fR...]\n"
    ".SH DESCRIPTION\n"
    "Tidemark copies the collections that \\fBtidemark.yaml\\fR describes, and then what changes in them.\n"
    "It splits a read across any number of workers, and a run lands whole or not at all.\n"
    "To begin, run \\fBtidemark init\\fR and then \\fBtidemark sync\\fR.\n"
    ".PP\n"
    "Data goes to standard output; progress and logs go to standard error.\n"
    "A collection's name may be a glob.\n"
    "Every command has \\fB\\-\\-help\\fR.\n";

static const char CLOSING[] = ".SH SEE ALSO\n"
                              ".BR psql (1)\n"
                              ".PP\n"
                              "The manual is \\fIdocs/\\fR in the source, and \\fI/usr/share/doc/tidemark/docs/\\fR in "
                              "the Debian package.\n";

static const Entry VARIABLES[] = {
    {"TIDEMARK_DATABASE_URL", "Tidemark's database, and the connection `local`. By default, a private PostgreSQL "
                              "under `TIDEMARK_HOME`."},
    {"TIDEMARK_HOME", "Local state, closed to other users. By default, `.tidemark` beside the configuration file."},
    {"TIDEMARK_URL", "The coordinators' RPC addresses, with commas between. By default, the local one."},
    {"TIDEMARK_TOKEN", "Admits RPC clients. By default it is generated into `TIDEMARK_HOME`, as are the next two."},
    {"TIDEMARK_CLUSTER_KEY", "Admits workers."},
    {"TIDEMARK_SECRET_KEY", "Encrypts stored credentials."},
    {},
};

static const Entry STATUSES[] = {
    {"0", "Done."},
    {"1", "Failed."},
    {"2", "Wrong usage or configuration."},
    {"3", "The collection's lease is held."},
    {},
};

/* Escapes what roff would read or restyle, and sets `code` in bold. */
static void print_text(const char *text)
{
    bool in_code = false;
    if (*text == '.')
        fputs("\\&", stdout);
    for (const char *at = text; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        if (character == '`') {
            in_code = !in_code;
            fputs(in_code ? "\\fB" : "\\fR", stdout);
        } else if (character == '-') {
            fputs("\\-", stdout);
        } else if (character == '\\' || character == '\'' || character == '"') {
            fputs(character == '\\' ? "\\e" : character == '"' ? "\\(dq" : "\\(aq", stdout);
        } else if (character == u'…') {
            fputs("...", stdout);
        } else {
            printf(character < 0x80 ? "%c" : "\\[u%04X]", character);
        }
    }
}

static void print_entry(const char *term, const char *meaning)
{
    fputs(".TP\n", stdout);
    print_text(term);
    putchar('\n');
    print_text(meaning);
    putchar('\n');
}

static void print_option(const Setting *option)
{
    g_autofree char *choices = option->choices ? g_strjoinv("|", (char **)option->choices) : NULL;
    const char *value = choices ?: option_placeholder(option);
    g_autofree char *term = g_strdup_printf("%s`--%s`%s%s", option_is_file(option) ? "`-f`, " : "", option->name,
                                            value ? "=" : "", value ?: "");
    g_autofree char *meaning = option->default_value
                                   ? g_strdup_printf("%s Default: %s", option->help, option->default_value)
                                   : g_strdup(option->help);
    print_entry(term, meaning);
}

static void print_command(const Command *command)
{
    g_autofree char *heading = g_strjoin(" ", "tidemark", command->name, command->usage, NULL);
    fputs(".SS \"", stdout);
    print_text(heading);
    fputs("\"\n", stdout);
    print_text(command->help);
    putchar('\n');
    for (const Setting *option = command->options; option->name; option++)
        if (option->help)
            print_option(option);
}

static void print_section(const char *heading, const Entry *entries)
{
    printf(".SH %s\n", heading);
    for (const Entry *entry = entries; entry->term; entry++) {
        g_autofree char *term = g_strdup_printf("`%s`", entry->term);
        print_entry(term, entry->meaning);
    }
}

void man_print(void)
{
    fputs(OPENING, stdout);
    puts(".SH COMMANDS");
    for (const Command *const *command = COMMANDS; *command; command++)
        if ((*command)->help)
            print_command(*command);
    print_section("EXIT STATUS", STATUSES);
    print_section("ENVIRONMENT", VARIABLES);
    fputs(CLOSING, stdout);
}
