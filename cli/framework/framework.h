/* The framework shared by all commands: argument parsing, help and terminal output. */
#ifndef BP_CLI_FRAMEWORK_H
#define BP_CLI_FRAMEWORK_H

#include "../command.h"

extern const command *const all_commands[]; /* nullptr-terminated */

void prepare_process();
void install_signal_handlers();

/* Between these calls, an interrupt saves the finished rows of `outputs` before it terminates the process.
 * The second call does not return after an interrupt, so that the outputs are not committed. */
void enable_partial_results(bp_outputs *outputs);
void disable_partial_results();

/* Returns option `index` of the command, counting each name once, or nullptr past the last one. */
const bp_option *get_command_option(const command *cmd, size_t index);

/* Parses `arguments` into `call`, whose settings and outputs must exist and whose inputs have capacity
 * `count`. */
bp_status parse_arguments(const command *cmd, char **arguments, size_t count, invocation *call,
                          bp_error *error);

/* The valid name with the smallest edit distance to a misspelt one. */
typedef struct spelling_suggestion {
    const char *misspelt, *nearest; /* `nearest` is nullptr until a candidate is close enough */
    size_t distance;
} spelling_suggestion;

void update_suggestion(spelling_suggestion *best, const char *candidate);

/* Lists the commands whose names start with `prefix`, or all of them if it is nullptr. */
void print_overview(const char *prefix);
void print_help(const command *cmd);

/* Prints the help of every command as a man page. */
void print_manual();

bp_progress start_progress_bar();
void clear_progress_bar();

#endif
