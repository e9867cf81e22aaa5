#include "framework.h"
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

constexpr int exit_data_error = 1;
constexpr int exit_usage_error = 2;

const command *const all_commands[] = {
#define COMMAND(name) &(name),
#include "../commands.h"
    nullptr};

static bp_status parse_and_run(const command *cmd, const bp_schema *group_schema, char **arguments,
                               size_t count, invocation *call, bp_error *error) {
    for (size_t i = 0; i < max_schemas && cmd->schemas[i]; i++)
        BP_TRY(bp_settings_create(cmd->schemas[i](), &call->settings[i], error));
    BP_TRY(bp_settings_create(group_schema, &call->options, error));
    BP_TRY(bp_outputs_create(&call->outputs, error));
    if (!(call->inputs = calloc(count + 1, sizeof *call->inputs)))
        return bp_fail(error, BP_ERROR_MEMORY, "out of memory");
    BP_TRY(parse_arguments(cmd, arguments, count, call, error));
    enable_partial_results(call->outputs);
    bp_status status = cmd->run(call, error);
    disable_partial_results();
    return status;
}

static bp_status run_command(const command *cmd, char **arguments, size_t count, bp_error *error) {
    const bp_schema group_schema = {.name = cmd->name, .groups = cmd->groups};
    invocation call = {.progress = start_progress_bar(), .listener = {.tell = log_warning}};
    bp_status status = parse_and_run(cmd, &group_schema, arguments, count, &call, error);
    clear_progress_bar();
    status = bp_outputs_finish(call.outputs, status, error);
    for (size_t i = 0; i < max_schemas; i++)
        bp_settings_destroy(call.settings[i]);
    bp_settings_destroy(call.options);
    free(call.inputs);
    return status;
}

static bool has_help_flag(char **arguments) {
    for (; *arguments && strcmp(*arguments, "--") != 0; arguments++)
        if (strcmp(*arguments, "--help") == 0 || strcmp(*arguments, "-h") == 0)
            return true;
    return false;
}

/* Returns how many words of the command `name` (0, 1 or 2) match the leading `arguments`. */
static size_t count_matching_words(const char *name, char **arguments) {
    size_t length = strcspn(name, " ");
    if (strlen(arguments[0]) != length || strncmp(name, arguments[0], length) != 0)
        return 0;
    return name[length] && arguments[1] && strcmp(name + length + 1, arguments[1]) == 0 ? 2 : 1;
}

static bp_status report_unknown_command(char **arguments, bool is_help_requested, bp_error *error) {
    char subcommands[BP_MESSAGE_SIZE] = "";
    spelling_suggestion best = {.misspelt = arguments[0]};
    for (const command *const *cmd = all_commands; *cmd; cmd++) {
        update_suggestion(&best, (*cmd)->name);
        if (count_matching_words((*cmd)->name, arguments))
            snprintf(subcommands + strlen(subcommands), sizeof subcommands - strlen(subcommands), " %s",
                     strchr((*cmd)->name, ' ') + 1);
    }
    if (*subcommands && is_help_requested) {
        print_overview(arguments[0]);
        return BP_OK;
    }
    if (*subcommands)
        return bp_fail(error, BP_ERROR_USAGE, "%s must be followed by one of:%s", arguments[0], subcommands);
    if (best.nearest)
        return bp_fail(error, BP_ERROR_USAGE, "unknown command '%s'; did you mean '%s'?", arguments[0],
                       best.nearest);
    return bp_fail(error, BP_ERROR_USAGE, "unknown command '%s'; see 'beampath --help'", arguments[0]);
}

static bp_status dispatch_command(char **arguments, size_t count, bp_error *error) {
    if (count == 0)
        return bp_fail(error, BP_ERROR_USAGE, "a command is required; see 'beampath --help'");
    if (strcmp(arguments[0], "--version") == 0) {
        printf("beampath %s (%s)\n", bp_version(), bp_instruction_set());
        return BP_OK;
    }
    if (strcmp(arguments[0], "--man-page") == 0) {
        print_manual();
        return BP_OK;
    }
    bool is_help_command = strcmp(arguments[0], "help") == 0,
         is_help_requested = is_help_command || has_help_flag(arguments);
    arguments += is_help_command;
    if (is_help_requested && (!arguments[0] || arguments[0][0] == '-')) {
        print_overview(nullptr);
        return BP_OK;
    }
    for (const command *const *cmd = all_commands; *cmd; cmd++) {
        size_t word_count = strchr((*cmd)->name, ' ') ? 2 : 1;
        if (count_matching_words((*cmd)->name, arguments) != word_count)
            continue;
        if (!is_help_requested)
            return run_command(*cmd, arguments + word_count, count - word_count, error);
        print_help(*cmd);
        return BP_OK;
    }
    return report_unknown_command(arguments, is_help_requested, error);
}

int main(int argc, char **argv) {
    prepare_process();
    bp_error error = {};
    bp_status status = dispatch_command(argv + 1, argc > 1 ? (size_t)argc - 1 : 0, &error);
    if (status == BP_OK && (fflush(stdout) != 0 || ferror(stdout)))
        status = bp_fail(&error, BP_ERROR_IO, "standard output: cannot write: %s", strerror(errno));
    if (status == BP_OK)
        return EXIT_SUCCESS;
    log_message("%s", error.message);
    return status == BP_ERROR_USAGE ? exit_usage_error : exit_data_error;
}
