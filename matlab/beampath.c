/* The MEX gateway: [rows, summary] = beampath(job, data, 'option', value, ...). beampath.m contains its help.
 *
 * Arrays are read in place, with separate or interleaved complex storage according to the build. Errors are
 * raised only after all memory has been freed, because mexErrMsgIdAndTxt does not return. */
#include <beampath/beam.h>
#include <beampath/memory.h>
#include <beampath/paths.h>
#include <mex.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

typedef struct mex_call {
    bp_settings *settings;
    const char *axes;
    bp_runner *runner;
    bp_memory_run run;
    char *messages; /* newline-separated; allocated by mxRealloc */
} mex_call;

static bp_status get_array_view(const mxArray *array, bp_strided *view, bp_error *error) {
    if (!(mxIsDouble(array) || mxIsSingle(array)) || mxIsSparse(array) ||
        mxGetNumberOfDimensions(array) > BP_MAX_RANK)
        return bp_fail(error, BP_ERROR_DATA,
                       "expected a full single or double array of at most %d dimensions", BP_MAX_RANK);
    *view = (bp_strided){mxIsSingle(array) ? BP_FLOAT : BP_DOUBLE, .data = mxGetData(array)};
    size_t stride = mxIsSingle(array) ? sizeof(float) : sizeof(double);
    if (mxIsComplex(array)) {
#if MX_HAS_INTERLEAVED_COMPLEX
        view->type = mxIsSingle(array) ? BP_COMPLEX_FLOAT : BP_COMPLEX_DOUBLE;
        stride *= 2;
#else
        view->imaginary = mxGetImagData(array);
#endif
    }
    view->shape.rank = mxGetNumberOfDimensions(array);
    for (size_t axis = 0; axis < view->shape.rank; stride *= view->shape.size[axis++]) {
        view->shape.size[axis] = mxGetDimensions(array)[axis];
        view->stride[axis] = (ptrdiff_t)stride;
    }
    return BP_OK;
}

/* Converts a character row or a string object to a C string that is valid until the call ends, else NULL. */
static const char *get_text(const mxArray *value) {
    mxArray *characters = (mxArray *)value;
    if (mxIsClass(value, "string") && mexCallMATLABWithTrap(1, &characters, 1, (mxArray **)&value, "char"))
        return NULL;
    return mxIsChar(characters) && mxGetM(characters) <= 1 ? mxArrayToString(characters) : NULL;
}

static bp_status set_option(mex_call *call, const char *name, const mxArray *value, bp_error *error) {
    if (!value || (mxIsEmpty(value) && mxIsDouble(value))) /* [] selects the default */
        return BP_OK;
    const char *text = get_text(value);
    if (strcmp(name, "axes") == 0) {
        call->axes = text;
        return text ? BP_OK : bp_fail(error, BP_ERROR_USAGE, "axes must be text, such as 'freq,rx,tx'");
    }
    if (text)
        return bp_settings_load(call->settings, name, text, error);
    mxArray *numbers = (mxArray *)value;
    if (!(mxIsNumeric(value) || mxIsLogical(value)) ||
        (!mxIsDouble(value) && mexCallMATLABWithTrap(1, &numbers, 1, (mxArray **)&value, "double")))
        return bp_fail(error, BP_ERROR_USAGE, "%s must be text or numbers, not %s", name,
                       mxGetClassName(value));
    bp_strided view;
    BP_TRY(bp_blame(error, get_array_view(numbers, &view, error), name));
    return bp_settings_set_view(call->settings, name, &view, error);
}

/* Accepts any mix of name-value pairs and structs. Later values override earlier ones. */
static bp_status set_options(mex_call *call, const mxArray **next, const mxArray **end, bp_error *error) {
    while (next < end) {
        const mxArray *argument = *next++;
        if (mxIsStruct(argument) && mxGetNumberOfElements(argument) == 1) {
            for (int field = 0; field < mxGetNumberOfFields(argument); field++)
                BP_TRY(set_option(call, mxGetFieldNameByNumber(argument, field),
                                  mxGetFieldByNumber(argument, 0, field), error));
            continue;
        }
        const char *name = get_text(argument);
        if (!name || next == end)
            return bp_fail(error, BP_ERROR_USAGE, "options must be name-value pairs or scalar structs");
        BP_TRY(set_option(call, name, *next++, error));
    }
    return BP_OK;
}

static mxArray *create_cell(bp_column_type type, const void *field) {
    if (type == BP_COLUMN_OUTCOME)
        return mxCreateString(bp_outcome_name(*(const bp_outcome *)field));
    if (type == BP_COLUMN_TEXT)
        return mxCreateString(*(const char *const *)field ? *(const char *const *)field : "");
    const bp_list *list = field;
    mxArray *values = mxCreateDoubleMatrix(1, (mwSize)list->count, mxREAL);
    if (list->count > 0)
        memcpy(mxGetData(values), list->values, (size_t)list->count * sizeof(double));
    return values;
}

/* Returns a struct of column vectors, as struct2table accepts. Text and list columns are cell arrays. */
static mxArray *create_result_struct(const bp_columns *columns, const char *rows, size_t row_count) {
    mxArray *result = mxCreateStructMatrix(1, 1, 0, NULL);
    for (const bp_column *column = columns->column; column < columns->column + columns->count; column++) {
        bool is_number = column->type == BP_COLUMN_INTEGER || column->type == BP_COLUMN_REAL;
        mxArray *values = is_number ? mxCreateDoubleMatrix((mwSize)row_count, 1, mxREAL)
                                    : mxCreateCellMatrix((mwSize)row_count, 1);
        double *numbers = is_number ? mxGetData(values) : NULL;
        for (size_t i = 0; i < row_count; i++) {
            const void *field = rows + i * columns->row_size + column->offset;
            if (!is_number)
                mxSetCell(values, (mwIndex)i, create_cell(column->type, field));
            else
                numbers[i] =
                    column->type == BP_COLUMN_REAL ? *(const double *)field : (double)*(const int64_t *)field;
        }
        mxSetFieldByNumber(result, 0, mxAddField(result, column->name), values);
    }
    return result;
}

static void append_warning(void *context, const char *message) {
    mex_call *call = context;
    size_t offset = call->messages ? strlen(call->messages) + 1 : 0, size = strlen(message) + 1;
    call->messages = mxRealloc(call->messages, offset + size);
    if (offset > 0)
        call->messages[offset - 1] = '\n';
    memcpy(call->messages + offset, message, size);
}

static bp_status run_job(mex_call *call, int argument_count, const mxArray *arguments[], bp_error *error) {
    const char *job = argument_count >= 2 ? get_text(arguments[0]) : NULL;
    const bp_schema *schema = job && strcasecmp(job, "paths") == 0  ? bp_paths_schema()
                              : job && strcasecmp(job, "beam") == 0 ? bp_beam_schema()
                                                                    : NULL;
    if (!schema)
        return bp_fail(error, BP_ERROR_USAGE, "usage: beampath('paths' or 'beam', data, options...)");
    BP_TRY(bp_settings_create(schema, &call->settings, error));
    BP_TRY(set_options(call, arguments + 2, arguments + argument_count, error));
    BP_TRY(bp_runner_create(call->settings, call->axes, &call->runner, error));
    bp_strided input;
    bool has_data = !mxIsEmpty(arguments[1]) || !bp_schema_find(schema, "no-data");
    if (has_data)
        BP_TRY(get_array_view(arguments[1], &input, error));
    call->run = (bp_memory_run){.input = has_data ? &input : NULL,
                                .listener = {.tell = append_warning, .context = call}};
    return bp_runner_run(call->runner, &call->run, error);
}

/* Weak, so that another BLAS can replace OpenBLAS. */
extern int openblas_get_num_threads(void) __attribute__((weak));
extern void openblas_set_num_threads(int count) __attribute__((weak));

/* Limits OpenBLAS to the one thread that the library requires, and restores the host's thread count
 * afterwards. */
static bp_status run_job_with_serial_blas(mex_call *call, int argument_count, const mxArray *arguments[],
                                          bp_error *error) {
    int blas_threads = openblas_get_num_threads ? openblas_get_num_threads() : 1;
    if (blas_threads > 1)
        openblas_set_num_threads(1);
    bp_status status = run_job(call, argument_count, arguments, error);
    if (blas_threads > 1)
        openblas_set_num_threads(blas_threads);
    return status;
}

void mexFunction(int result_count, mxArray *results[], int argument_count, const mxArray *arguments[]) {
    mex_call call = {0};
    bp_error error;
    bp_status status = result_count > 2
                           ? bp_fail(&error, BP_ERROR_USAGE,
                                     "expected at most 2 outputs, but %d were requested", result_count)
                           : run_job_with_serial_blas(&call, argument_count, arguments, &error);
    if (status == BP_OK) {
        const bp_plan_info *info = bp_plan_describe(bp_runner_plan(call.runner));
        results[0] = create_result_struct(&info->rows, call.run.rows, call.run.row_count);
        if (result_count == 2)
            results[1] = create_result_struct(&info->summaries, call.run.summaries, call.run.frame_count);
    }
    free(call.run.rows);
    free(call.run.summaries);
    bp_runner_destroy(call.runner);
    bp_settings_destroy(call.settings);
    if (status != BP_OK)
        mexErrMsgIdAndTxt(status == BP_ERROR_USAGE  ? "beampath:usage"
                          : status == BP_ERROR_DATA ? "beampath:data"
                          : status == BP_ERROR_IO   ? "beampath:file"
                                                    : "beampath:memory",
                          "%s", error.message);
    if (call.messages)
        mexWarnMsgIdAndTxt("beampath:remark", "%s", call.messages);
}
