/* The man page, generated from the same tables as the help. */
#include "framework.h"
#include <stdio.h>
#include <string.h>

/* Prints `text` escaped for roff. A blank line starts a new paragraph. */
static void print_escaped(const char *text) {
    for (const char *character = text; character && *character; character++) {
        if (character == text || character[-1] == '\n')
            fputs(*character == '\n' ? ".PP" : "\\&", stdout);
        const char *escape = *character == '\\'   ? "\\e"
                             : *character == '-'  ? "\\-"
                             : *character == '\'' ? "\\(aq"
                             : *character == '^'  ? "\\(ha"
                             : *character == '|'  ? "|\\:"
                                                  : nullptr;
        if (escape)
            fputs(escape, stdout);
        else
            putchar(*character);
    }
}

static void print_delimited(const char *prefix, const char *text, const char *suffix) {
    if (!text)
        return;
    fputs(prefix, stdout);
    print_escaped(text);
    fputs(suffix, stdout);
}

static void print_option(const bp_option *option) {
    bool is_flag = option->type == BP_OPTION_FLAG;
    print_delimited(strcmp(option->name, "output") == 0 ? ".TP\n\\fB\\-o\\fR, \\fB\\-\\-" : ".TP\n\\fB\\-\\-",
                    option->name, "\\fR");
    print_delimited(" \\fI", is_flag ? nullptr : option->form, "\\fR");
    print_delimited("\n", option->help, "");
    print_delimited(" [", option->unit, "]");
    print_delimited("; default ", is_flag ? nullptr : option->fallback, "");
    putchar('\n');
}

static void print_presets(const bp_schema *schema) {
    for (const bp_preset *preset = schema->presets; preset && preset->name; preset++) {
        print_delimited(".PP\n\\fB\\-\\-preset ", preset->name, "\\fR expands to\n");
        for (const char *const *pair = preset->values; *pair; pair += 2) {
            print_delimited("\\-\\-", pair[0], "=");
            print_delimited("", pair[1], "\n");
        }
    }
}

static void print_command(const command *cmd) {
    print_delimited(".SS \"beampath ", cmd->name, "");
    print_delimited(" ", cmd->arguments, "");
    print_delimited("\"\n", cmd->summary, "\n");
    print_delimited(".PP\n", cmd->details, "\n");
    print_delimited(".PP\n.EX\n", cmd->examples, "\n.EE\n");
    for (size_t i = 0; get_command_option(cmd, i); i++)
        print_option(get_command_option(cmd, i));
    if (cmd->schemas[0])
        print_presets(cmd->schemas[0]());
}

void print_manual() {
    printf(".TH BEAMPATH 1 \"\" \"beampath %s\"\n.ad l\n.nh\n", bp_version());
    puts(".SH NAME\nbeampath \\- propagation paths and phase-only beams from antenna-array data\n"
         ".SH SYNOPSIS\n.B beampath\n\\fICOMMAND\\fR [\\fIARGUMENTS\\fR] [\\fIOPTIONS\\fR]\n"
         ".SH DESCRIPTION\nData goes to standard output or to the file after \\fB\\-o\\fR, and messages to "
         "standard error.\nA failed run leaves an existing output file unchanged.\n"
         ".SH COMMANDS");
    for (const command *const *cmd = all_commands; *cmd; cmd++)
        print_command(*cmd);
    puts(".SH ENVIRONMENT\n.TP\n.B BEAMPATH_ISA\nlimits the instruction set to baseline, avx2 or avx512\n"
         ".SH EXIT STATUS\n0 on success, 1 for invalid data or an I/O error, and 2 for a usage error.");
}
