#include "beam/shifters/shifter.h"

#include "beam/model/calibration.h"
#include <stdlib.h>

constexpr int max_states = 1 << 16;
constexpr int bins_per_state = 4;
constexpr double max_code = 0x1p53;

static int compare_codes(const void *a, const void *b) {
    const bp_shifter_state *first = a, *second = b;
    return (first->code > second->code) - (first->code < second->code);
}

static int compare_phases(const void *a, const void *b) {
    const bp_shifter_state *first = a, *second = b;
    return first->phase_cycles == second->phase_cycles  ? compare_codes(a, b)
           : first->phase_cycles < second->phase_cycles ? -1
                                                        : 1;
}

static bp_status read_states(bp_shifter *shifter, const double (*rows)[3], bp_error *error) {
    for (size_t i = 0; i < shifter->state_count; i++) {
        double code = rows[i][0], phase_cycles = rows[i][2] / 360;
        if (code != floor(code) || fabs(code) > max_code)
            return bp_fail(error, BP_ERROR_DATA,
                           "--states: row %zu has the code %g, which is not a whole number; the columns are "
                           "code,gain_db,phase_deg",
                           i, code);
        shifter->states[i] =
            (bp_shifter_state){.phase_cycles = phase_cycles - floor(phase_cycles), .code = (int64_t)code};
        BP_TRY(bp_convert_gain_row("states", i, rows[i] + 1, &shifter->states[i].gain, error));
    }
    qsort(shifter->states, shifter->state_count, sizeof *shifter->states, compare_codes);
    for (size_t i = 1; i < shifter->state_count; i++)
        if (shifter->states[i].code == shifter->states[i - 1].code)
            return bp_fail(error, BP_ERROR_DATA, "--states: the code %lld is repeated; codes must be unique",
                           (long long)shifter->states[i].code);
    qsort(shifter->states, shifter->state_count, sizeof *shifter->states, compare_phases);
    return BP_OK;
}

static bp_status read_offsets(bp_shifter *shifter, size_t element_count, double *amplitudes,
                              const bp_settings *settings, bp_error *error) {
    for (size_t n = 0; n < element_count; n++)
        shifter->offsets[n] = 1;
    BP_TRY(bp_apply_gain_table(settings, "shifter-offsets", element_count, shifter->offsets, error));
    for (size_t n = 0; n < element_count; n++) {
        amplitudes[n] *= bp_magnitude(shifter->offsets[n]);
        shifter->offsets[n] = bp_phasor(shifter->offsets[n]);
    }
    return BP_OK;
}

static void index_states(bp_shifter *shifter) {
    for (size_t bin = 0, index = 0; bin <= shifter->bin_count; bin++) {
        while (index < shifter->state_count &&
               shifter->states[index].phase_cycles * (double)shifter->bin_count < (double)bin)
            index++;
        shifter->first_in_bin[bin] = (uint32_t)index;
    }
    for (size_t entry = 0; entry < shifter->state_count + BP_BRANCH_COUNT; entry++) {
        double complex gain = shifter->states[bp_get_ring_state(shifter, entry)].gain;
        shifter->ring_re[entry] = (float)creal(gain);
        shifter->ring_im[entry] = (float)cimag(gain);
    }
}

bp_status bp_shifter_create(bp_shifter *shifter, size_t element_count, double *amplitudes,
                            const bp_settings *settings, bp_arena *arena, bp_error *error) {
    const bp_values *table = bp_settings_values(settings, "states");
    *shifter = (bp_shifter){.is_uniform = bp_settings_has(settings, "bits")};
    if (table && shifter->is_uniform)
        return bp_fail(error, BP_ERROR_USAGE,
                       "--bits and --states both describe the shifters; give one of them");
    if (!table && !shifter->is_uniform)
        return bp_settings_has(settings, "shifter-offsets")
                   ? bp_fail(error, BP_ERROR_USAGE,
                             "--shifter-offsets needs --bits or --states; use --calibration for offsets "
                             "present in the data")
                   : BP_OK;
    shifter->state_count =
        table ? table->shape.size[0] : (size_t)1 << (int)bp_settings_number(settings, "bits");
    if (shifter->state_count < 2 || shifter->state_count > max_states)
        return bp_fail(error, BP_ERROR_DATA, "--states: found %zu states; expected from 2 to %d",
                       shifter->state_count, max_states);
    shifter->bin_count = bins_per_state * shifter->state_count;
    shifter->states = BP_NEW(arena, bp_shifter_state, shifter->state_count);
    shifter->offsets = BP_NEW(arena, double complex, element_count);
    shifter->first_in_bin = BP_NEW(arena, uint32_t, shifter->bin_count + 1);
    shifter->ring_re = BP_NEW(arena, float, shifter->state_count + BP_BRANCH_COUNT);
    shifter->ring_im = BP_NEW(arena, float, shifter->state_count + BP_BRANCH_COUNT);
    BP_TRY(bp_arena_status(arena, error));
    if (table)
        BP_TRY(read_states(shifter, (const double (*)[3])table->data, error));
    for (size_t code = 0; !table && code < shifter->state_count; code++) {
        double phase_cycles = (double)code / (double)shifter->state_count;
        shifter->states[code] =
            (bp_shifter_state){bp_cis(2 * M_PI * phase_cycles), phase_cycles, (int64_t)code};
    }
    index_states(shifter);
    return read_offsets(shifter, element_count, amplitudes, settings, error);
}
