/* The command interface. To add a command, define a `const command` and list it in commands.h. */
#ifndef BP_CLI_COMMAND_H
#define BP_CLI_COMMAND_H

#include <beampath/io.h>

constexpr size_t max_schemas = 3;
constexpr size_t max_option_groups = 8;
constexpr size_t unlimited_inputs = 1 << 20;

static inline size_t min_size(size_t a, size_t b) { return a < b ? a : b; }

/* A parsed and validated command line. An option is set in every schema that declares it. */
typedef struct invocation {
    bp_settings *settings[max_schemas]; /* for the command's `schemas` */
    bp_settings *options;               /* for its `groups` */
    const char **inputs;
    size_t input_count;
    bp_outputs *outputs;  /* committed or discarded after `run` returns */
    bp_progress progress; /* draws a progress bar if stderr is a terminal */
    bp_listener listener; /* logs warnings to stderr */
} invocation;

typedef struct command {
    const char *name;      /* one or two words */
    const char *arguments; /* for the usage line, such as "INPUT"; may be nullptr */
    const char *summary;   /* one line */
    const char *details;   /* paragraphs for --help, which wraps them; may be nullptr */
    const char *examples;  /* lines for --help; may be nullptr */
    size_t min_inputs, max_inputs;
    const bp_schema *(*schemas[max_schemas])(void);
    const bp_option *groups[max_option_groups]; /* each terminated by a nullptr name; "output" is also -o */
    bp_status (*run)(const invocation *call, bp_error *error);
} command;

#define COMMAND(name) extern const command name;
#include "commands.h"
#undef COMMAND

/* Prints a line to stderr, above the progress bar. */
[[gnu::format(printf, 1, 2)]] void log_message(const char *format, ...);
/* Adapts log_message to the library's warning callbacks. */
void log_warning(void *context, const char *message);

/* Replaces control characters in `text` with '?', so that file contents cannot emit terminal escapes. */
char *sanitise_text(char *text);

/* Returns a bp_run_files request for the job in call->settings[0] and the call's inputs. */
bp_file_run make_file_run(const invocation *call);

/* Opens the table specified by the options "output" and "format". */
bp_status open_table(const invocation *call, const bp_columns *columns, bp_table **table, bp_error *error);

#endif
