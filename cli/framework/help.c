#include "framework.h"
#include <stdio.h>
#include <string.h>

constexpr int page_width = 100;
constexpr int help_column = 30;

/* Prints `text` word-wrapped with a hanging `indent`, starting at that column, then a newline. */
static void print_wrapped(const char *text, int indent) {
    for (int column = indent; *text;) {
        int length = (int)strcspn(text, " \n");
        if (column > indent && column + 1 + length > page_width)
            column = printf("\n%*s", indent, "") - 1;
        column += printf("%s%.*s", column > indent ? " " : "", length, text);
        text += length;
        if (*text == '\n')
            column = printf("\n%*s", indent, "") - 1;
        text += *text != '\0';
    }
    putchar('\n');
}

static void print_option(const bp_option *option) {
    bool has_value = option->type != BP_OPTION_FLAG && option->form;
    int column = printf("  %s--%s%s%s", strcmp(option->name, "output") == 0 ? "-o, " : "", option->name,
                        has_value ? " " : "", has_value ? option->form : "");
    if (column + 2 > help_column)
        column = printf("\n") - 1;
    printf("%*s", help_column - column, "");
    char text[2 * BP_MESSAGE_SIZE];
    const char *default_value = option->type == BP_OPTION_FLAG ? nullptr : option->fallback;
    snprintf(text, sizeof text, "%s%s%s%s%s%s", option->help, option->unit ? " [" : "",
             option->unit ? option->unit : "", option->unit ? "]" : "", default_value ? "; default " : "",
             default_value ? default_value : "");
    print_wrapped(text, help_column);
}

static void print_presets(const bp_schema *schema) {
    for (const bp_preset *preset = schema->presets; preset && preset->name; preset++) {
        char text[2 * BP_MESSAGE_SIZE];
        size_t length = (size_t)snprintf(text, sizeof text, "--preset %s expands to", preset->name);
        for (const char *const *pair = preset->values; *pair && length < sizeof text; pair += 2)
            length += (size_t)snprintf(text + length, sizeof text - length, " --%s=%s", pair[0], pair[1]);
        putchar('\n');
        print_wrapped(text, 0);
    }
}

void print_help(const command *cmd) {
    printf("beampath %s: %s\n\nUsage: beampath %s%s%s [OPTIONS]\n", cmd->name, cmd->summary, cmd->name,
           cmd->arguments ? " " : "", cmd->arguments ? cmd->arguments : "");
    if (cmd->details) {
        putchar('\n');
        print_wrapped(cmd->details, 0);
    }
    if (cmd->examples)
        puts("\nExamples:");
    for (const char *line = cmd->examples; line && *line; line += *line == '\n')
        line += printf("  %.*s\n", (int)strcspn(line, "\n"), line) - 3;
    puts("\nOptions:");
    for (size_t i = 0; get_command_option(cmd, i); i++)
        print_option(get_command_option(cmd, i));
    if (cmd->schemas[0])
        print_presets(cmd->schemas[0]());
}

void print_overview(const char *prefix) {
    puts("beampath: propagation paths and phase-only beams from antenna-array data\n\n"
         "Usage: beampath COMMAND [ARGUMENTS] [OPTIONS]\n\nCommands:");
    for (const command *const *commands = all_commands; *commands; commands++)
        if (!prefix || strncmp((*commands)->name, prefix, strlen(prefix)) == 0)
            printf("  %-18s %s\n", (*commands)->name, (*commands)->summary);
    puts("\n'beampath COMMAND --help' shows a command's options and examples; 'beampath --version' the "
         "version.\n"
         "The exit status is 0 on success, 1 for invalid data or an I/O error, and 2 for a usage error.");
}
