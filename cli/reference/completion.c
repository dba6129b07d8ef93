#include "cli/reference/completion.h"

#include "cli/commands/commands.h"
#include "cli/option.h"

/* The bash script is BASH_OPENING, a case for each command, and BASH_CLOSING. A command's case sets three variables:
 *
 *     verbs    the words that may be its first argument
 *     options  its options
 *     valued   a map from each option that takes a value to the words to offer for it, or to FILE for file names
 *
 * BASH_CLOSING then walks over the words before the cursor, to learn whether an option is waiting for its value and
 * whether an argument has been given. Bash makes a word of the = in --name=value, and that word is skipped. */
static const char BASH_OPENING[] = "# Completion of tidemark for bash, from `tidemark reference bash`.\n"
                                   "_tidemark() {\n"
                                   "    local current=$2 word pending='' arguments=0 verbs='' options='' offers\n"
                                   "    local -A valued=()\n"
                                   "    case ${COMP_WORDS[1]} in\n";

static const char BASH_CLOSING[] = "    for word in \"${COMP_WORDS[@]:2:COMP_CWORD>2?COMP_CWORD-2:0}\"; do\n"
                                   "        if [[ -z $word || $word == = ]]; then continue\n"
                                   "        elif [[ -n $pending ]]; then pending=''\n"
                                   "        elif [[ -n ${valued[$word]+set} ]]; then pending=$word\n"
                                   "        elif [[ $word != -* ]]; then arguments=$((arguments + 1))\n"
                                   "        fi\n"
                                   "    done\n"
                                   "    if ((COMP_CWORD == 1)); then offers=$commands\n"
                                   "    elif [[ -n $pending ]]; then offers=${valued[$pending]}\n"
                                   "    elif [[ $current == -* ]]; then offers=\"$options --help\"\n"
                                   "    elif ((arguments == 0)); then offers=$verbs\n"
                                   "    fi\n"
                                   "    [[ ${offers-} != FILE ]] || { compopt -o default; offers=''; }\n"
                                   "    mapfile -t COMPREPLY < <(compgen -W \"${offers-}\" -- \"$current\")\n"
                                   "}\n"
                                   "complete -F _tidemark tidemark\n";

/* The zsh script is ZSH_OPENING, a line "name:help" for each command, ZSH_MIDDLE, and a case for each command. A case
 * describes the command's options to zsh's function _arguments, which does the rest. */
static const char ZSH_OPENING[] = "#compdef tidemark\n"
                                  "# Completion of tidemark for zsh, from `tidemark reference zsh`.\n"
                                  "if ((CURRENT == 2)); then\n"
                                  "    local -a commands=(\n";

static const char ZSH_MIDDLE[] = "    )\n"
                                 "    _describe command commands\n"
                                 "    return\n"
                                 "fi\n"
                                 "shift words\n"
                                 "((CURRENT--))\n"
                                 "case $words[1] in\n";

/* Returns the words that may be a command's first argument, with spaces between. They are read from its usage, where
 * verbs are in small letters and placeholders in capitals. So "list|describe NAME|new NAME" gives "list describe new",
 * and "COLLECTION 'CRON'|INTERVAL|off" gives nothing, because it does not begin with a verb. */
static char *list_verbs(const Command *command)
{
    if (!command->usage)
        return g_strdup("");

    GString *verbs = g_string_new(NULL);
    g_auto(GStrv) forms = g_strsplit(command->usage, "|", -1);
    for (char **form = forms; *form; form++) {
        if (!g_ascii_islower(**form))
            break;

        if (verbs->len > 0)
            g_string_append_c(verbs, ' ');
        size_t verb_length = strcspn(*form, " ");
        g_string_append_len(verbs, *form, (gssize)verb_length);
    }
    return g_string_free(verbs, false);
}

/* Whether to offer file names as an option's value. Any text that has no fixed choices may be a path. */
static bool may_be_path(const Setting *option)
{
    if (option->choices)
        return false;
    return option->type == SETTING_TEXT || option->type == SETTING_NAMES;
}

/* Returns an option's choices with spaces between, or an empty text if it has none. */
static char *list_choices(const Setting *option)
{
    if (!option->choices)
        return g_strdup("");
    return g_strjoinv(" ", (char **)option->choices);
}

/* Appends the entries of the bash map `valued` for an option that takes a value, such as [--lang]='c python js'. */
static void append_bash_value_offers(GString *valued, const Setting *option)
{
    if (may_be_path(option)) {
        g_string_append_printf(valued, " [--%s]='FILE'", option->name);
    } else {
        g_autofree char *choices = list_choices(option);
        g_string_append_printf(valued, " [--%s]='%s'", option->name, choices);
    }

    if (option_is_file(option))
        g_string_append(valued, " [-f]='FILE'");
}

/* Prints a command's case of the bash script, which sets the variables that BASH_CLOSING reads. */
static void print_bash_case(const Command *command)
{
    g_autoptr(GString) options = g_string_new(NULL);
    g_autoptr(GString) valued = g_string_new(NULL);
    for (const Setting *option = command->options; option->name; option++) {
        if (!option_is_public(option))
            continue;

        g_string_append_printf(options, " --%s", option->name);
        if (option_takes_value(option))
            append_bash_value_offers(valued, option);
    }

    g_autofree char *verbs = list_verbs(command);
    printf("    %s)\n", command->name);
    printf("        verbs='%s' options='%s'\n", verbs, options->str);
    printf("        valued=(%s ) ;;\n", valued->str);
}

void completion_print_bash(void)
{
    fputs(BASH_OPENING, stdout);

    g_autoptr(GString) names = g_string_new(NULL);
    for (const Command *const *entry = COMMANDS; *entry; entry++) {
        const Command *command = *entry;
        if (!command_is_public(command))
            continue;

        print_bash_case(command);
        g_string_append_printf(names, "%s ", command->name);
    }
    puts("    esac");

    printf("    local commands='%s--help --version'\n", names->str);
    fputs(BASH_CLOSING, stdout);
}

/* Returns what zsh is to offer as an option's value: a list of words, file names, or with a single space nothing. */
static char *zsh_value_action(const Setting *option)
{
    if (option->choices) {
        g_autofree char *choices = list_choices(option);
        return g_strdup_printf("(%s)", choices);
    }

    if (may_be_path(option))
        return g_strdup("_files");
    return g_strdup(" ");
}

/* Prints the argument of _arguments that describes an option under the name `spelling`. Its form is
 * *SPELLING[HELP]:NAME:ACTION. The star says that the option may repeat, and a flag ends after its help. */
static void print_zsh_option(const Setting *option, const char *spelling)
{
    g_autoptr(GString) help = g_string_new(option->help);
    g_string_replace(help, "\\", "\\\\", 0);
    g_string_replace(help, "]", "\\]", 0);

    g_autoptr(GString) argument = g_string_new(NULL);
    if (option_repeats(option))
        g_string_append_c(argument, '*');
    g_string_append_printf(argument, "%s[%s]", spelling, help->str);

    if (option_takes_value(option)) {
        g_autofree char *action = zsh_value_action(option);
        g_string_append_printf(argument, ":%s:%s", option->name, action);
    }

    g_autofree char *quoted = g_shell_quote(argument->str);
    printf("        %s \\\n", quoted);
}

/* Returns an option's name as _arguments wants it. A final = says that the value may follow an = or a space. */
static char *zsh_long_spelling(const Setting *option)
{
    if (option_takes_value(option))
        return g_strdup_printf("--%s=", option->name);
    return g_strdup_printf("--%s", option->name);
}

/* Prints a command's case of the zsh script: one call of _arguments, with its options, its verbs and its arguments. */
static void print_zsh_case(const Command *command)
{
    printf("%s)\n    _arguments \\\n", command->name);

    for (const Setting *option = command->options; option->name; option++) {
        if (!option_is_public(option))
            continue;

        g_autofree char *spelling = zsh_long_spelling(option);
        print_zsh_option(option, spelling);
        if (option_is_file(option))
            print_zsh_option(option, "-f");
    }

    g_autofree char *verbs = list_verbs(command);
    if (*verbs)
        printf("        '1:verb:(%s)' \\\n", verbs);

    /* Nothing is offered for other arguments, but zsh must know that they may come. */
    fputs("        '--help[Show the options.]'", stdout);
    if (command->max_args != 0)
        fputs(" '*:argument:()'", stdout);
    puts(" ;;");
}

/* Prints a command's line in the list from which zsh offers commands. */
static void print_zsh_command_entry(const Command *command)
{
    g_autofree char *entry = g_strdup_printf("%s:%s", command->name, command->help);
    g_autofree char *quoted = g_shell_quote(entry);
    printf("        %s\n", quoted);
}

void completion_print_zsh(void)
{
    fputs(ZSH_OPENING, stdout);
    for (const Command *const *entry = COMMANDS; *entry; entry++)
        if (command_is_public(*entry))
            print_zsh_command_entry(*entry);

    fputs(ZSH_MIDDLE, stdout);
    for (const Command *const *entry = COMMANDS; *entry; entry++)
        if (command_is_public(*entry))
            print_zsh_case(*entry);
    puts("esac");
}
