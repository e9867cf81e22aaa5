#include "command.h"
#include <stdio.h>
#include <string.h>

constexpr size_t max_listed_variables = 200;

/* Whether `variable` stacks the entries of a cell or struct array, as packets{:}.csi does. */
static bool is_entry_stack(const bp_variable *variable) {
    return strstr(variable->name, "{:}") || strstr(variable->name, "(:)");
}

/* The stacks are the last variables, and must not be hidden by their own members. */
static bool is_listed(const bp_contents *contents, size_t index) {
    return index < max_listed_variables || (is_entry_stack(&contents->variables[index]) &&
                                            contents->variable_count - index <= max_listed_variables);
}

static void print_variables(const bp_contents *contents) {
    size_t omitted_count = 0;
    int width = 0;
    for (size_t i = 0; i < contents->variable_count; i++)
        if (is_listed(contents, i) && (int)strlen(contents->variables[i].name) > width)
            width = (int)strlen(contents->variables[i].name);
    for (size_t i = 0; i < contents->variable_count; i++) {
        const bp_variable *variable = &contents->variables[i];
        if (!is_listed(contents, i)) {
            omitted_count++;
            continue;
        }
        char name[BP_MESSAGE_SIZE], shape[BP_MESSAGE_SIZE];
        snprintf(name, sizeof name, "%s", variable->name);
        printf("  %-*s%s%s, %s\n", width, sanitise_text(name), width ? "  " : "",
               bp_shape_text(&variable->shape, shape), variable->type);
    }
    if (omitted_count > 0)
        printf("  and %zu more\n", omitted_count);
}

static void print_metadata(const bp_contents *contents) {
    if (contents->axes)
        printf("axes: %s\n", contents->axes);
    if (contents->freq_hz)
        printf("tones: %zu from %.10g to %.10g Hz\n", contents->freq_count, contents->freq_hz[0],
               contents->freq_hz[contents->freq_count - 1]);
    if (contents->carrier_hz > 0)
        printf("carrier: %.10g Hz\n", contents->carrier_hz);
    if (contents->sample_rate_hz > 0)
        printf("sample rate: %.10g Hz\n", contents->sample_rate_hz);
}

/* Prints a space and `word`, quoted for a POSIX shell if necessary. */
static void print_shell_word(const char *word) {
    char text[4 * BP_MESSAGE_SIZE];
    snprintf(text, sizeof text, "%s", word);
    if (!strpbrk(sanitise_text(text), " '\"\\$`(){}[]<>|&;*?!#~")) {
        printf(" %s", text);
        return;
    }
    fputs(" '", stdout);
    for (const char *character = text; *character; character++)
        printf(*character == '\'' ? "'\\'%c" : "%c", *character);
    putchar('\'');
}

static void print_command_prefix(const char *name, const invocation *call, const bp_contents *contents) {
    printf("  beampath %s", name);
    if (call->input_count > 1)
        printf(" FILES");
    else
        print_shell_word(call->inputs[0]);
    for (const bp_option *option = bp_reader_options; option->name; option++) {
        const char *text = bp_settings_text(call->options, option->name);
        if (!text && strcmp(option->name, "var") == 0 && contents->variable_count > 1)
            text = contents->selected->name;
        if (text)
            printf(" --%s", option->name);
        if (text && option->type != BP_OPTION_FLAG)
            print_shell_word(text);
    }
}

static void print_array_option(const char *option, size_t count) {
    if (count > 1)
        printf(" --%s ula:%zu", option, count);
}

/* Heuristic: at rank 4, or in a stack of entries, the first axis is frame. The frequency axis is the one that
 * matches the file's tone count, else the longest. */
static void suggest_paths_command(const invocation *call, const bp_contents *contents,
                                  const bp_shape *shape) {
    size_t first_axis = shape->rank > 3 || (shape->rank > 1 && is_entry_stack(contents->selected)),
           freq_axis = shape->rank - 1, element_counts[2] = {1, 1};
    for (size_t axis = first_axis; axis < shape->rank; axis++)
        if (shape->size[freq_axis] != contents->freq_count &&
            (shape->size[axis] == contents->freq_count || shape->size[axis] > shape->size[freq_axis]))
            freq_axis = axis;
    print_command_prefix("paths", call, contents);
    printf(" --axes %s", first_axis ? "frame," : "");
    for (size_t axis = first_axis, side = shape->rank - first_axis > 2 ? 0 : 1; axis < shape->rank; axis++) {
        printf("%s%s", axis > first_axis ? "," : "", axis == freq_axis ? "freq" : side ? "rx" : "tx");
        if (axis != freq_axis)
            element_counts[side++] = shape->size[axis];
    }
    if (shape->size[freq_axis] != contents->freq_count)
        printf(" --freq FIRST_HZ:LAST_HZ");
    print_array_option("tx", element_counts[0]);
    print_array_option("rx", element_counts[1]);
    putchar('\n');
}

static void suggest_beam_command(const invocation *call, const bp_contents *contents, const bp_shape *shape) {
    size_t row_count = shape->size[shape->rank - 2], column_count = shape->size[shape->rank - 1];
    print_command_prefix("beam", call, contents);
    if (row_count == column_count)
        printf(" --covariance");
    else if (column_count < row_count && !contents->axes)
        printf(" --axes %ssample,element", shape->rank > 2 ? "frame," : "");
    print_array_option("array", column_count < row_count ? column_count : row_count);
    puts(" --look 0");
}

static void suggest_touchstone_command(const invocation *call, const bp_contents *contents) {
    const bp_shape *shape = &contents->selected->shape;
    size_t rx_count = shape->size[shape->rank - 2], tx_count = shape->size[shape->rank - 1];
    print_command_prefix("paths", call, contents);
    if (!bp_settings_has(call->options, "tx-ports") && !bp_settings_has(call->options, "rx-ports")) {
        if (rx_count > 2)
            printf(" --tx-ports 1 --rx-ports 2-%zu", rx_count);
        rx_count -= rx_count > 1;
        tx_count = 1;
    }
    print_array_option("tx", tx_count);
    print_array_option("rx", rx_count == 1 ? call->input_count : rx_count);
    putchar('\n');
}

static void suggest_commands(const invocation *call, const bp_contents *contents) {
    bp_shape shape = {};
    for (size_t axis = 0; axis < contents->selected->shape.rank; axis++)
        if (contents->selected->shape.size[axis] != 1)
            shape.size[shape.rank++] = contents->selected->shape.size[axis];
    bool is_touchstone = strcmp(contents->format, "Touchstone") == 0;
    bool may_be_paths = !contents->axes && shape.rank >= 1 && shape.rank <= 4;
    bool may_be_beam = !contents->freq_hz && (shape.rank == 2 || shape.rank == 3);
    if (!contents->selected->is_complex)
        puts("\nThe values are real. Both jobs require complex data; see --imag and --iq-pairs if the "
             "imaginary parts are stored separately.");
    if (!contents->selected->is_complex || !(is_touchstone || may_be_paths || may_be_beam))
        return;
    puts("\nThe array geometries and the axis order are guesses. Try:");
    if (is_touchstone)
        suggest_touchstone_command(call, contents);
    if (may_be_paths)
        suggest_paths_command(call, contents, &shape);
    if (may_be_beam)
        suggest_beam_command(call, contents, &shape);
}

/* Returns the name of the largest complex array, the most likely to be the data, or nullptr if it has no
 * name. */
static const char *find_largest_complex_array(const bp_contents *contents, bool includes_stacks) {
    const bp_variable *largest = nullptr;
    double max_count = -1;
    for (const bp_variable *variable = contents->variables;
         variable < contents->variables + contents->variable_count; variable++) {
        double count = variable->is_complex && (includes_stacks || !is_entry_stack(variable));
        for (size_t axis = 0; axis < variable->shape.rank; axis++)
            count *= (double)variable->shape.size[axis];
        largest = count > max_count ? variable : largest;
        max_count = count > max_count ? count : max_count;
    }
    return largest && *largest->name ? largest->name : nullptr;
}

static bp_status run_info(const invocation *call, bp_error *error) {
    bp_reader *reader = nullptr;
    BP_TRY(bp_reader_open(call->inputs, call->input_count, call->options, &reader, error));
    const bp_contents *contents = bp_reader_contents(reader);
    printf("%s: %s\n", contents->name, contents->format);
    print_variables(contents);
    print_metadata(contents);
    bool has_name = bp_settings_has(call->options, "var");
    bp_status status =
        bp_reader_select(reader, has_name ? nullptr : find_largest_complex_array(contents, true), error);
    if (status == BP_ERROR_DATA && !has_name) /* Entries of unequal size cannot be stacked. */
        status = bp_reader_select(reader, find_largest_complex_array(contents, false), error);
    if (status == BP_OK)
        suggest_commands(call, contents);
    bp_reader_report(reader, &call->listener);
    bp_reader_close(reader);
    return status;
}

const command info_command = {
    .name = "info",
    .arguments = "INPUT...",
    .summary = "list the contents of a file, and suggest a command for it",
    .examples = "beampath info capture.mat\n"
                "beampath info position*.s2p",
    .min_inputs = 1,
    .max_inputs = unlimited_inputs,
    .groups = {bp_reader_options},
    .run = run_info,
};
