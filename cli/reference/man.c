/* The roff that is used here: .SH begins a section and .SS a subsection. .TP begins an entry, whose first line is its
 * term and whose other lines are indented. \fB switches to bold, \fI to italics, and \fR back to the regular font. */
#include "cli/reference/man.h"

#include "cli/commands/commands.h"
#include "cli/option.h"

enum { LAST_ASCII_CHARACTER = 0x7F };

typedef struct {
    const char *term;
    const char *meaning;
} Definition;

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

static const Definition VARIABLES[] = {
    {.term = "TIDEMARK_DATABASE_URL",
     .meaning = "Tidemark's database, and the connection `local`. By default, a private PostgreSQL under "
                "`TIDEMARK_HOME`."},
    {.term = "TIDEMARK_HOME",
     .meaning = "Local state, closed to other users. By default, `.tidemark` beside the configuration file."},
    {.term = "TIDEMARK_URL",
     .meaning = "The coordinators' RPC addresses, with commas between. By default, the local one."},
    {.term = "TIDEMARK_TOKEN",
     .meaning = "Admits RPC clients. By default it is generated into `TIDEMARK_HOME`, as are the next two."},
    {.term = "TIDEMARK_CLUSTER_KEY", .meaning = "Admits workers."},
    {.term = "TIDEMARK_SECRET_KEY", .meaning = "Encrypts stored credentials."},
    {},
};

static const Definition EXIT_STATUSES[] = {
    {.term = "0", .meaning = "Done."},
    {.term = "1", .meaning = "Failed."},
    {.term = "2", .meaning = "Wrong usage or configuration."},
    {.term = "3", .meaning = "The collection's lease is held."},
    {},
};

/* Prints one character so that roff shows it as it is. roff would read a backslash as an escape, and would turn hyphens
 * and quotes into typographic ones, which cannot be pasted into a shell. */
static void print_character(gunichar character)
{
    switch (character) {
    case '-':
        fputs("\\-", stdout);
        break;
    case '\\':
        fputs("\\e", stdout);
        break;
    case '"':
        fputs("\\(dq", stdout);
        break;
    case '\'':
        fputs("\\(aq", stdout);
        break;
    case u'…':
        fputs("...", stdout);
        break;
    default:
        if (character <= LAST_ASCII_CHARACTER)
            putchar((int)character);
        else
            printf("\\[u%04X]", character);
    }
}

/* Prints help text as roff, with no line end. What stands between `backticks` is set in bold. */
static void print_text(const char *text)
{
    /* A line that begins with a dot would be a request to roff, unless the empty character \& comes first. */
    if (text[0] == '.')
        fputs("\\&", stdout);

    bool is_bold = false;
    for (const char *at = text; *at; at = g_utf8_next_char(at)) {
        if (*at == '`') {
            is_bold = !is_bold;
            fputs(is_bold ? "\\fB" : "\\fR", stdout);
        } else {
            print_character(g_utf8_get_char(at));
        }
    }
}

static void print_definition(const char *term, const char *meaning)
{
    puts(".TP");
    print_text(term);
    putchar('\n');
    print_text(meaning);
    putchar('\n');
}

/* Prints an option under a term such as "--json", "--limit=N", "--lang=c|python|js" or "-f, --file=VALUE". */
static void print_option(const Setting *option)
{
    g_autoptr(GString) term = g_string_new(NULL);
    if (option_is_file(option))
        g_string_append(term, "`-f`, ");
    g_string_append_printf(term, "`--%s`", option->name);

    if (option->choices) {
        g_autofree char *choices = g_strjoinv("|", (char **)option->choices);
        g_string_append_printf(term, "=%s", choices);
    } else if (option_takes_value(option)) {
        g_string_append_printf(term, "=%s", option_placeholder(option));
    }

    g_autofree char *meaning = option_describe(option);
    print_definition(term->str, meaning);
}

static void print_command(const Command *command)
{
    fputs(".SS \"tidemark ", stdout);
    print_text(command->name);
    if (command->usage) {
        putchar(' ');
        print_text(command->usage);
    }
    fputs("\"\n", stdout);

    print_text(command->help);
    putchar('\n');

    for (const Setting *option = command->options; option->name; option++)
        if (option_is_public(option))
            print_option(option);
}

/* Prints a section that is a list of definitions, with their terms in bold. `definitions` ends with an empty one. */
static void print_section(const char *heading, const Definition *definitions)
{
    printf(".SH %s\n", heading);
    for (const Definition *definition = definitions; definition->term; definition++) {
        g_autofree char *bold_term = g_strdup_printf("`%s`", definition->term);
        print_definition(bold_term, definition->meaning);
    }
}

void man_print(void)
{
    fputs(OPENING, stdout);

    puts(".SH COMMANDS");
    for (const Command *const *entry = COMMANDS; *entry; entry++)
        if (command_is_public(*entry))
            print_command(*entry);

    print_section("EXIT STATUS", EXIT_STATUSES);
    print_section("ENVIRONMENT", VARIABLES);
    fputs(CLOSING, stdout);
}
