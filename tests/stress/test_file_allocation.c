/* Reading, running and writing handle any allocation failure, and leave the previous output unchanged. */
#include "check.h"

#include "core/echo_job.h"
#include "core/numeric.h"
#include "fault_injection.h"
#include <beampath/memory.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

constexpr int frame_count = 20;
constexpr int tone_count = 3;

static const char previous_contents[] = "earlier";
static const bp_schema option_schema = {
    "test", .groups = (const bp_option *[]){bp_file_run_options, bp_table_options, nullptr}};
static const bp_complex samples[tone_count * frame_count] = {};

typedef bp_status file_operation(bp_outputs *outputs, const char *argument, const char *output);

static void write_text(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    if (!file)
        abort();
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

static void fail_each_allocation(file_operation *run_operation, const char *argument, const char *output) {
    write_text(output, previous_contents);
    bp_status status = BP_ERROR_MEMORY;
    for (size_t index = 1; status != BP_OK; index++) {
        allocation_count = 0;
        failing_allocation = index;
        bp_outputs *outputs = nullptr;
        status = bp_outputs_create(&outputs, &test_error);
        status = bp_outputs_finish(
            outputs, status == BP_OK ? run_operation(outputs, argument, output) : status, &test_error);
        failing_allocation = 0;
        assert_fails(status, allocation_count >= index ? BP_ERROR_MEMORY : BP_OK, "out of memory");
        struct stat file_status;
        assert_int_equal(stat(output, &file_status), 0);
        assert_true(((size_t)file_status.st_size == strlen(previous_contents)) == (status != BP_OK));
    }
}

static bp_status convert_to_npy(bp_outputs *outputs, const char *input, const char *output) {
    bp_reader *reader = nullptr;
    BP_TRY(bp_reader_open(&input, 1, nullptr, &reader, &test_error));
    const char *first = bp_reader_contents(reader)->variables->name;
    bp_status status = bp_reader_select(reader, *first ? first : nullptr, &test_error);
    if (status == BP_OK)
        status = bp_npy_copy(outputs, output, reader, nullptr, &test_error);
    bp_reader_close(reader);
    return status;
}

static void conversion_handles_allocation_failure(UNUSED void **state) {
    write_text("allocation.s1p", "# GHz S RI\n1 0 1\n2 1 0\n");
    fail_each_allocation(convert_to_npy, "allocation.s1p", "allocation.npy");
}

static bp_status write_frames(bp_outputs *outputs, UNUSED const char *argument, const char *output) {
    bp_npy *npy = nullptr;
    BP_TRY(bp_npy_open(outputs, output, BP_COMPLEX_FLOAT, &(bp_shape){2, {tone_count, frame_count}}, &npy,
                       &test_error));
    return bp_npy_write(npy, samples, BP_COUNT(samples), &test_error);
}

static bp_status run_with_configuration(bp_outputs *outputs, const char *setup, const char *output,
                                        bp_settings *settings[2]) {
    BP_TRY(bp_settings_create(&echo_schema, &settings[0], &test_error));
    BP_TRY(bp_settings_create(&option_schema, &settings[1], &test_error));
    BP_TRY(bp_setup_load(setup, &(bp_setup){settings, .settings_count = 2}, &test_error));
    BP_TRY(bp_settings_set(settings[1], "output", output, &test_error));
    const char *inputs[] = {"allocation.npy", "allocation.npy"};
    return bp_run_files(&(bp_file_run){inputs, 2, settings[0], settings[1], .outputs = outputs}, &test_error);
}

static bp_status run_files(bp_outputs *outputs, const char *setup, const char *output) {
    bp_settings *settings[2] = {nullptr, nullptr};
    bp_status status = run_with_configuration(outputs, setup, output, settings);
    bp_settings_destroy(settings[0]);
    bp_settings_destroy(settings[1]);
    return status;
}

static bp_status copy_rows(bp_outputs *outputs, const char *input, const char *output) {
    static const bp_column frame = {"frame", BP_COLUMN_INTEGER, 0, 0, ""};
    const bp_columns columns = {sizeof(int64_t), 1, &frame};
    bp_rows_file file;
    bp_table *table = nullptr;
    BP_TRY(bp_rows_read(input, &columns, &file, &test_error));
    bp_status status = bp_table_open(outputs, output, "table", &columns, &table, &test_error);
    if (status == BP_OK)
        status = bp_table_write(table, file.rows, file.count, &test_error);
    free(file.rows);
    return status;
}

static void file_runs_handle_allocation_failure(UNUSED void **state) {
    fail_each_allocation(write_frames, nullptr, "allocation.npy");
    write_text("allocation.json",
               "{\"freq\": 3, \"threads\": 1, \"axes\": \"freq,frame\", \"summary\": \"allocation.jsonl\"}");
    const char *const outputs[] = {"allocation.csv", "allocation.mat", "allocation.npz"};
    for (size_t i = 0; i < BP_COUNT(outputs); i++)
        fail_each_allocation(run_files, "allocation.json", outputs[i]);
    fail_each_allocation(convert_to_npy, "allocation.mat", "allocation.npy");
    fail_each_allocation(convert_to_npy, "allocation.npz", "allocation.npy");
    fail_each_allocation(copy_rows, "allocation.csv", "allocation.txt");
}

static void memory_run_handles_allocation_failure(UNUSED void **state) {
    bp_settings *settings = create_test_settings(&echo_schema, "freq=3 threads=1");
    bp_strided array = {BP_COMPLEX_FLOAT,
                        {2, {tone_count, frame_count}},
                        {frame_count * sizeof *samples, sizeof *samples},
                        .data = samples};
    bp_runner *runner = nullptr;
    assert_ok(bp_runner_create(settings, "freq,frame", &runner, &test_error));
    bp_memory_run run = {.input = &array};
    for (size_t index = 1; !run.rows; index++) {
        allocation_count = 0;
        failing_allocation = index;
        bp_status status = bp_runner_run(runner, &run, &test_error);
        failing_allocation = 0;
        assert_fails(status, allocation_count >= index ? BP_ERROR_MEMORY : BP_OK, "out of memory");
    }
    assert_int_equal(run.frame_count, frame_count);
    free(run.rows);
    free(run.summaries);
    bp_runner_destroy(runner);
    bp_settings_destroy(settings);
}

int main() {
    const struct CMUnitTest tests[] = {cmocka_unit_test(conversion_handles_allocation_failure),
                                       cmocka_unit_test(file_runs_handle_allocation_failure),
                                       cmocka_unit_test(memory_run_handles_allocation_failure)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
