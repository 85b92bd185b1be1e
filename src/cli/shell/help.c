/* --help */
#include "cli/shell/help.h"

#include "report/page.h"

#include <string.h>

static const int WIDTH = 80, HELP_COLUMN = 23;

gw_phrase gw_option_synopsis(const gw_option *option)
{
    gw_phrase synopsis = {""};
    if (option->id < GW_OPTION_JSON)
        GW_APPENDF(synopsis.text, "-%c, ", option->id);
    GW_APPENDF(synopsis.text, "--%s", option->name);
    if (option->value && option->value[0] == '[')
        GW_APPENDF(synopsis.text, "[=%s", option->value + 1);
    else if (option->value)
        GW_APPENDF(synopsis.text, option->value[0] == '=' ? "%s" : " %s", option->value);
    return synopsis;
}

static void print_option(const gw_option *option)
{
    gw_page page = {.out = stdout, .width = WIDTH};
    gw_page_line(&page, 2, HELP_COLUMN);
    gw_page_item(&page, GW_PLAIN, 0, gw_option_synopsis(option).text);
    if (page.column >= HELP_COLUMN)
        gw_page_end(&page);
    gw_page_words(&page, GW_PLAIN, HELP_COLUMN - page.column, option->help);
    gw_page_end(&page);
}

void gw_print_help(const gw_command *command)
{
    if (command->name)
        printf("Usage: gpuwhy %s %s\n", command->name, command->usage);
    else
        printf("Usage: gpuwhy %s\n       gpuwhy COMMAND [OPTION...]\n", command->usage);
    printf("\n%s\n\n", command->purpose);
    if (command->about)
        printf("%s\n", command->about);
    const gw_option *option;
    for (size_t i = 0; (option = gw_option_at(command, i)); i++)
        if (option->help)
            print_option(option);
    if (!command->name) {
        puts("\nCommands:");
        for (const gw_command *const *other = gw_commands; *other; other++)
            printf("  %-8s %s\n", (*other)->name, (*other)->purpose);
    }
    if (command->notes)
        printf("\n%s", command->notes);
    puts("\nExamples:");
    for (const char *line = command->examples; *line; line += strcspn(line, "\n") + 1)
        printf("  %.*s\n", (int)strcspn(line, "\n"), line);
}
