#include "framework.h"
#include <stdio.h>
#include <string.h>

static const bp_option common_options[] = {
    {"setup", BP_OPTION_TEXT, "FILE", .help = "a JSON configuration file; command-line options override it"},
    {},
};

/* Returns option `index` of all the command's schemas and groups, including duplicates, or nullptr. */
static const bp_option *get_declared_option(const command *cmd, size_t index) {
    const bp_option *option = nullptr;
    for (size_t i = 0; i < max_schemas && cmd->schemas[i]; i++)
        for (size_t position = 0; (option = bp_schema_option(cmd->schemas[i](), position)); position++)
            if (index-- == 0)
                return option;
    const bp_schema group_schema = {.groups = cmd->groups};
    for (size_t position = 0; (option = bp_schema_option(&group_schema, position)); position++)
        if (index-- == 0)
            return option;
    return index == 0 ? common_options : nullptr;
}

static const bp_option *find_option(const command *cmd, const char *name) {
    const bp_option *option = nullptr;
    for (size_t i = 0; i < max_schemas && cmd->schemas[i] && !option; i++)
        option = bp_schema_find(cmd->schemas[i](), name);
    option = option ? option : bp_schema_find(&(bp_schema){.groups = cmd->groups}, name);
    return option || strcmp(name, common_options->name) != 0 ? option : common_options;
}

const bp_option *get_command_option(const command *cmd, size_t index) {
    const bp_option *option = nullptr;
    for (size_t position = 0; (option = get_declared_option(cmd, position)); position++) {
        size_t first_position = 0;
        while (strcmp(get_declared_option(cmd, first_position)->name, option->name) != 0)
            first_position++;
        if (first_position == position && index-- == 0)
            break;
    }
    return option;
}

static bp_status report_unknown_option(const command *cmd, const char *spelling, const char *name,
                                       bp_error *error) {
    spelling_suggestion best = {.misspelt = name};
    for (size_t i = 0; get_declared_option(cmd, i); i++)
        update_suggestion(&best, get_declared_option(cmd, i)->name);
    if (best.nearest)
        return bp_fail(error, BP_ERROR_USAGE, "%s has no option %s; did you mean --%s?", cmd->name, spelling,
                       best.nearest);
    return bp_fail(error, BP_ERROR_USAGE, "%s has no option %s; see 'beampath %s --help'", cmd->name,
                   spelling, cmd->name);
}

static bp_status set_option(const invocation *call, const char *name, const char *text, bp_error *error) {
    for (size_t i = 0; i <= max_schemas; i++) {
        bp_settings *settings = i < max_schemas ? call->settings[i] : call->options;
        const bp_option *option = settings ? bp_schema_find(bp_settings_schema(settings), name) : nullptr;
        if (option) {
            bp_outputs_protect_option(call->outputs, option, text);
            BP_TRY(bp_settings_load(settings, name, text, error));
        }
    }
    return BP_OK;
}

/* Parses the option at arguments[*next], and its value if that follows, and advances `*next` past them. */
static bp_status parse_option(const command *cmd, char **arguments, size_t count, size_t *next,
                              invocation *call, bp_error *error) {
    const char *argument = arguments[(*next)++], *equals = strchr(argument, '=');
    char spelling[64];
    snprintf(spelling, sizeof spelling, "%.*s", (int)strcspn(argument, "="), argument);
    const char *name = strcmp(spelling, "-o") == 0 ? "output" : spelling + strspn(spelling, "-");
    const bp_option *option = spelling[1] == '-' || spelling[1] == 'o' ? find_option(cmd, name) : nullptr;
    if (!option)
        return report_unknown_option(cmd, spelling, name, error);
    if (equals || option->type == BP_OPTION_FLAG)
        return set_option(call, option->name, equals ? equals + 1 : "true", error);
    if (*next == count || strncmp(arguments[*next], "--", 2) == 0)
        return bp_fail(error, BP_ERROR_USAGE, "%s requires a value: %s", spelling,
                       option->form ? option->form : "");
    return set_option(call, option->name, arguments[(*next)++], error);
}

/* Commands share a configuration file, so it may contain the options and sections of any command. */
static bp_status check_foreign_name(const char *name, bool is_section, bp_error *error) {
    spelling_suggestion best = {.misspelt = name};
    for (const command *const *cmd = all_commands; *cmd; cmd++) {
        if (is_section ? strcmp((*cmd)->name, name) == 0 : find_option(*cmd, name) != nullptr)
            return BP_OK;
        if (is_section)
            update_suggestion(&best, (*cmd)->name);
        for (size_t i = 0; !is_section && get_declared_option(*cmd, i); i++)
            update_suggestion(&best, get_declared_option(*cmd, i)->name);
    }
    return bp_fail(error, BP_ERROR_USAGE, "unknown %s \"%s\"%s%s%s", is_section ? "command" : "option", name,
                   best.nearest ? "; did you mean \"" : "", best.nearest ? best.nearest : "",
                   best.nearest ? "\"?" : "");
}

/* Loads all --setup files before the other options, which therefore override them at any position. */
static bp_status load_configuration_files(const command *cmd, char **arguments, size_t count,
                                          const invocation *call, bp_error *error) {
    bp_settings *settings[max_schemas + 1] = {call->options};
    memcpy(settings + 1, call->settings, sizeof call->settings);
    const bp_setup setup = {settings, max_schemas + 1, cmd->name, call->outputs, check_foreign_name};
    for (size_t i = 0; i < count && strcmp(arguments[i], "--") != 0; i++)
        if (strncmp(arguments[i], "--setup=", strlen("--setup=")) == 0)
            BP_TRY(bp_setup_load(strchr(arguments[i], '=') + 1, &setup, error));
        else if (strcmp(arguments[i], "--setup") == 0 && i + 1 < count)
            BP_TRY(bp_setup_load(arguments[i + 1], &setup, error));
    return BP_OK;
}

bp_status parse_arguments(const command *cmd, char **arguments, size_t count, invocation *call,
                          bp_error *error) {
    BP_TRY(load_configuration_files(cmd, arguments, count, call, error));
    bool accepts_options = true;
    for (size_t next = 0; next < count;) {
        const char *argument = arguments[next];
        if (accepts_options && strcmp(argument, "--") == 0) {
            accepts_options = false;
            next++;
        } else if (accepts_options && argument[0] == '-' && argument[1])
            BP_TRY(parse_option(cmd, arguments, count, &next, call, error));
        else
            bp_outputs_protect(call->outputs, call->inputs[call->input_count++] = arguments[next++]);
    }
    if (call->input_count < cmd->min_inputs)
        return bp_fail(error, BP_ERROR_USAGE, "%s requires %s; see 'beampath %s --help'", cmd->name,
                       cmd->arguments, cmd->name);
    if (call->input_count > cmd->max_inputs)
        return bp_fail(error, BP_ERROR_USAGE, "%s: unexpected argument '%s'; see 'beampath %s --help'",
                       cmd->name, call->inputs[cmd->max_inputs], cmd->name);
    return BP_OK;
}
