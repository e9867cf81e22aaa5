/* Per-frame warnings of the paths job. */
#include "core/text.h"

#include "paths/report.h"

/* Approximate fraction of the power left unexplained by a 4 dB gain error in one of four RF chains. */
constexpr double mismatch_fraction = 0.03;

static void append_list(char *text, const char *label, const bp_list *list) {
    if (list->count == 0)
        return;
    char ranges[BP_MESSAGE_SIZE];
    bp_format_ranges(list->values, (size_t)list->count, ranges, sizeof ranges);
    bp_append_message(text, " %s %s%s", label, ranges, list->count == BP_LIST_CAPACITY ? ",..." : "");
}

static void add_invalid_tones_warning(const bp_paths_summary *frame, bp_frame_warnings *warnings) {
    const bp_list *ranges = &frame->invalid_tone_ranges;
    char *text = bp_add_frame_warning(warnings, BP_WARNING_INVALID_TONES,
                                      "excluded as guard, DC, constant or unoccupied: tones");
    for (int64_t i = 0; i < ranges->count; i += 2) {
        bp_append_message(text, "%s%.0f", i ? "," : " ", ranges->values[i]);
        if (ranges->values[i + 1] > ranges->values[i])
            bp_append_message(text, ":%.0f", ranges->values[i + 1]);
    }
    bp_append_message(text, "%s", ranges->count == BP_LIST_CAPACITY ? ",..." : "");
}

static void add_mismatch_warning(const bp_estimator *estimator, const bp_mismatch *mismatch,
                                 bp_frame_warnings *warnings) {
    static const char *const angle_options[2][2] = {{"aod", "eod"}, {"aoa", "eoa"}};
    const char *side = mismatch->side == BP_TX ? "tx" : "rx";
    const double *values = mismatch->values;
    char *text = bp_add_frame_warning(warnings, mismatch->cause, "%s", "");
    switch (mismatch->cause) {
    case BP_WARNING_IMPULSE_RESPONSE:
        bp_append_message(text,
                          "a few entries of axis 'freq' hold most of the energy, as in an impulse response; "
                          "transform it to tones with fftshift(fft(taps))");
        break;
    case BP_WARNING_OUTSIDE_ANGLE_RANGE:
        bp_append_message(
            text,
            "a path at %.0f degrees is outside --%s, and causes false paths; widen that range or omit it",
            values[1], angle_options[mismatch->side][(int)values[0]]);
        break;
    case BP_WARNING_PHASE_SIGN:
        bp_append_message(text,
                          "the paths are within --distance only with the opposite phase sign, as if I and Q "
                          "were swapped; %s --conjugate",
                          estimator->preprocessor.calibration.conjugate ? "remove" : "add");
        break;
    case BP_WARNING_FFT_ORDER:
        bp_append_message(
            text, "the tones are in FFT order, with the centre of the band first; apply fftshift to axis "
                  "'freq', or list the frequencies in that order in --freq FILE");
        break;
    case BP_WARNING_NO_BEAM_SQUINT:
        bp_append_message(text, "the data has no beam squint, as if simulated with narrowband steering "
                                "vectors; add --steering carrier");
        break;
    case BP_WARNING_SUBBAND_ROTATION:
        bp_append_message(text, "subbands are rotated: the phase steps by");
        for (size_t i = 0; i < mismatch->value_count; i += 2)
            bp_append_message(text, "%s %.0f degrees at tone %.0f", i ? "," : "", values[i + 1], values[i]);
        bp_append_message(text, "; divide by that rotation, or give it as --reference");
        break;
    case BP_WARNING_ELEMENT_ORDER:
        bp_append_message(text,
                          "the elements are not in the order of --%s; reorder axis '%s' with the indices",
                          side, side);
        for (size_t i = 0; i < mismatch->value_count; i++)
            bp_append_message(text, "%s%.0f", i ? "," : " ", values[i]);
        bp_append_message(text, ", or their reverse, which mirrors the angles");
        break;
    case BP_WARNING_ELEMENT_PHASES:
        bp_append_message(
            text,
            "a plane wave on --%s explains only %.0f%% of the strongest arrival; if the elements are in the "
            "order of --%s, run `beampath calibrate --end %s` and add --%s-correction",
            side, 100 * values[0], side, side, side);
        break;
    default:
        bp_append_message(
            text,
            "the delays of the %s chains differ by %.3g ns, as with cyclic shifts or unequal cables; run "
            "`beampath calibrate --end %s` and add --%s-correction",
            side, values[0], side, side);
    }
}

void bp_add_paths_warnings(const void *model, const void *summary, bp_frame_warnings *warnings) {
    const bp_paths_summary *frame = summary;
    if (frame->dead_tones.count + frame->dead_tx.count + frame->dead_rx.count > 0) {
        char *text = bp_add_frame_warning(warnings, BP_WARNING_DEAD_INPUTS,
                                          "excluded because all their samples are zero:");
        append_list(text, "tones", &frame->dead_tones);
        append_list(text, "tx elements", &frame->dead_tx);
        append_list(text, "rx elements", &frame->dead_rx);
    }
    if (frame->report.outcome == BP_FRAME_MODEL_MISMATCH) {
        add_mismatch_warning(model, &frame->mismatch, warnings);
        return;
    }
    if (frame->invalid_tone_count > 0)
        add_invalid_tones_warning(frame, warnings);
    if (bp_square(frame->element_error) > mismatch_fraction)
        bp_add_frame_warning(
            warnings, BP_WARNING_ELEMENT_GAINS,
            "the element gains differ by %.0f%% RMS, which biases the angles; run `beampath calibrate`",
            100 * frame->element_error);
}
