/* Applies the input file's tone frequencies and carrier to a job. They override a preset, but not an option
 * that the user gave explicitly. */
#include "core/numeric.h"
#include "io/decimal.h"
#include "stream/file_run.h"

static bool tones_match(const bp_settings *settings, const bp_contents *contents) {
    const bp_values *list = bp_settings_values(settings, "freq");
    double range_hz[2] = {0, 0};
    size_t last = contents->freq_count - 1;
    if (list ? list->shape.size[0] != contents->freq_count : !bp_settings_range(settings, "freq", range_hz))
        return false;
    for (size_t i = 0; i <= last; i++) {
        double given =
            list ? ((const double *)list->data)[i]
                 : range_hz[0] + (range_hz[1] - range_hz[0]) * (double)i / (double)bp_max_size(last, 1);
        if (fabs(given - contents->freq_hz[i]) > 1e-6 * fabs(given))
            return false;
    }
    return true;
}

static bool matches_axis_length(const bp_contents *contents) {
    for (size_t axis = 0; axis < contents->selected->shape.rank; axis++)
        if (contents->selected->shape.size[axis] == contents->freq_count)
            return true;
    return false;
}

static bp_status apply_tones(bp_run_state *run, bp_error *error) {
    const bp_contents *contents = &run->reader->contents;
    const bp_listener *listener = &run->request->listener;
    if (!contents->freq_hz || !matches_axis_length(contents) || tones_match(run->request->job, contents))
        return BP_OK;
    double first_hz = contents->freq_hz[0], last_hz = contents->freq_hz[contents->freq_count - 1];
    if (bp_settings_was_given(run->request->job, "freq")) {
        bp_warn(listener, BP_WARNING_INPUT_METADATA,
                "--freq overrides the file's own tones, which run from %.10g to %.10g Hz", first_hz, last_hz);
        return BP_OK;
    }
    if (contents->freq_variable || bp_settings_has(run->settings, "freq"))
        bp_warn(listener, BP_WARNING_INPUT_METADATA, "taking the tones from %s: %.10g to %.10g Hz",
                contents->freq_variable ? contents->freq_variable : "the file", first_hz, last_hz);
    return bp_settings_set_values(run->settings, "freq",
                                  &(bp_values){{1, {contents->freq_count}}, contents->freq_hz}, error);
}

static bp_status apply_carrier(bp_run_state *run, bp_error *error) {
    const bp_contents *contents = &run->reader->contents;
    if (contents->carrier_hz == 0 || bp_settings_was_given(run->request->job, "carrier"))
        return BP_OK;
    char text[BP_DECIMAL_SIZE];
    *bp_format_real(text, contents->carrier_hz, 0) = '\0';
    if (contents->carrier_variable)
        bp_warn(&run->request->listener, BP_WARNING_INPUT_METADATA, "taking the carrier from %s: %s Hz",
                contents->carrier_variable, text);
    return bp_settings_set(run->settings, "carrier", text, error);
}

bp_status bp_apply_input_metadata(bp_run_state *run, bp_error *error) {
    const bp_schema *schema = bp_settings_schema(run->settings);
    if (bp_schema_find(schema, "freq"))
        BP_TRY(apply_tones(run, error));
    return bp_schema_find(schema, "carrier") ? apply_carrier(run, error) : BP_OK;
}
