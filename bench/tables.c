/* Time to write a row of 15 numbers, compared with snprintf. */
#include "stopwatch.h"
#include <beampath/writer.h>
#include <math.h>
#include <stdio.h>

constexpr int column_count = 15;
constexpr int row_count = 2000;
constexpr int digits = 9;
constexpr int repeat_count = 20;

static double rows[row_count][column_count];

static bp_status time_format(const char *format, bp_outputs *outputs, bp_error *error) {
    bp_column columns[column_count];
    for (size_t i = 0; i < column_count; i++)
        columns[i] = (bp_column){"distance_m", BP_COLUMN_REAL, i * sizeof(double), digits, ""};
    bp_table *table = nullptr;
    BP_TRY(bp_table_open(outputs, "/dev/null", format, &(bp_columns){sizeof rows[0], column_count, columns},
                         &table, error));
    double min_seconds = INFINITY;
    for (int repeat = 0; repeat < repeat_count; repeat++) {
        double start = get_wall_seconds();
        BP_TRY(bp_table_write(table, rows, row_count, error));
        min_seconds = fmin(min_seconds, get_wall_seconds() - start);
    }
    printf("  %-8s %6.0f ns\n", format, 1e9 * min_seconds / row_count);
    return BP_OK;
}

static void time_printf() {
    double min_seconds = INFINITY;
    for (int repeat = 0; repeat < repeat_count; repeat++) {
        char text[32];
        double start = get_wall_seconds();
        for (size_t i = 0; i < (size_t)row_count * column_count; i++)
            snprintf(text, sizeof text, "%.*g,", digits, rows[i / column_count][i % column_count]);
        min_seconds = fmin(min_seconds, get_wall_seconds() - start);
    }
    printf("  %-8s %6.0f ns\n", "snprintf", 1e9 * min_seconds / row_count);
}

int main() {
    for (size_t i = 0; i < (size_t)row_count * column_count; i++)
        rows[i / column_count][i % column_count] = sin((double)(i * i)) * pow(10, (double)(i % 5) - 2);
    printf("Writing a row of %d numbers\n", column_count);
    bp_error error;
    bp_outputs *outputs = nullptr;
    bp_status status = bp_outputs_create(&outputs, &error);
    const char *const formats[] = {"csv", "jsonl", "npz"};
    for (size_t i = 0; i < sizeof formats / sizeof *formats && status == BP_OK; i++)
        status = time_format(formats[i], outputs, &error);
    time_printf();
    if (bp_outputs_finish(outputs, status, &error) == BP_OK)
        return 0;
    fprintf(stderr, "%s\n", error.message);
    return 1;
}
