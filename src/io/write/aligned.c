/* Writes a human-readable table. Rows are buffered one page at a time to determine the column widths. */
#include "core/numeric.h"
#include "io/write/table.h"
#include <sys/ioctl.h>
#include <unistd.h>

constexpr size_t page_bytes = 16 << 10;
constexpr size_t column_gap = 2;

typedef struct aligned_writer {
    bp_buffer page, text;
    size_t terminal_width; /* 0 if unlimited */
    bool has_header;
    size_t *widths;
} aligned_writer;

bp_status bp_aligned_open(bp_table *table, bp_error *error) {
    bp_arena *arena = table->output->arena;
    aligned_writer *state = table->state = BP_NEW(arena, aligned_writer, 1);
    if (!state || !(state->widths = BP_NEW(arena, size_t, table->columns.count)))
        return bp_out_of_memory(error);
    bp_arena_adopt(arena, &state->page, bp_buffer_free);
    bp_arena_adopt(arena, &state->text, bp_buffer_free);
    for (size_t i = 0; i < table->columns.count; i++)
        state->widths[i] = strlen(table->columns.column[i].name);
    struct winsize terminal;
    if (ioctl(table->output->descriptor, TIOCGWINSZ, &terminal) == 0)
        state->terminal_width = terminal.ws_col;
    return bp_arena_status(arena, error);
}

/* Returns whether any width increased. */
static bool update_widths(aligned_writer *state, size_t column_count) {
    bool has_grown = false;
    for (size_t offset = 0, cell = 0, length = 0; offset < state->page.size; offset += length + 1, cell++) {
        length = strlen(state->page.data + offset);
        has_grown |= length > state->widths[cell % column_count];
        state->widths[cell % column_count] = bp_max_size(length, state->widths[cell % column_count]);
    }
    return has_grown;
}

static void append_spaces(bp_buffer *text, size_t count) {
    while (count-- > 0)
        bp_buffer_append(text, " ", 1);
}

/* Emits only column 0 and columns [first, end). Text is left-aligned, and numbers are right-aligned. */
static void add_cell(bp_table *table, size_t column, size_t first, size_t end, const char *cell) {
    aligned_writer *state = table->state;
    if (column > 0 && (column < first || column >= end))
        return;
    bool is_number = bp_is_numeric_column(&table->columns.column[column]), is_last = column + 1 == end;
    size_t padding = state->widths[column] - strlen(cell);
    append_spaces(&state->text, is_number ? padding : 0);
    bp_buffer_append_text(&state->text, cell);
    append_spaces(&state->text, is_last ? 0 : column_gap + (is_number ? 0 : padding));
    bp_buffer_append(&state->text, "\n", is_last);
}

/* Returns the end of the widest column range from `first` that fits the terminal. */
static size_t find_panel_end(const aligned_writer *state, size_t first, size_t column_count) {
    size_t end = first, width = state->widths[0];
    for (; end < column_count; end++) {
        width += column_gap + state->widths[end];
        if (end > first && state->terminal_width && width > state->terminal_width)
            break;
    }
    return end;
}

/* Columns that exceed the terminal width continue in further panels, because wrapped lines are unreadable. */
bp_status bp_aligned_flush(bp_table *table, bp_error *error) {
    aligned_writer *state = table->state;
    size_t count = table->columns.count, first = 1;
    if (state->page.size == 0 && state->has_header)
        return BP_OK;
    bool needs_header =
        update_widths(state, count) || !state->has_header || find_panel_end(state, 1, count) < count;
    state->text.size = 0;
    if (isatty(table->output->descriptor) && isatty(STDERR_FILENO)) /* Erase any progress bar on the line. */
        bp_buffer_append_text(&state->text, "\033[K");
    do {
        size_t end = find_panel_end(state, first, count);
        bp_buffer_append(&state->text, "\n", needs_header && state->has_header);
        for (size_t column = 0; needs_header && column < count; column++)
            add_cell(table, column, first, end, table->columns.column[column].name);
        for (size_t offset = 0, cell = 0; offset < state->page.size;
             offset += strlen(state->page.data + offset) + 1)
            add_cell(table, cell++ % count, first, end, state->page.data + offset);
        state->has_header = true;
        first = end;
    } while (first < count);
    state->page.size = 0;
    BP_TRY(bp_buffer_check(&state->text, error));
    return bp_output_write(table->output, state->text.data, state->text.size, error);
}

bp_status bp_aligned_add(bp_table *table, const bp_buffer *cells, bp_error *error) {
    aligned_writer *state = table->state;
    bp_buffer_append(&state->page, cells->data, cells->size);
    BP_TRY(bp_buffer_check(&state->page, error));
    return state->page.size < page_bytes ? BP_OK : bp_aligned_flush(table, error);
}
