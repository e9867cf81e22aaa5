#include "core/warnings.h"

#include "core/text.h"
#include <stdarg.h>

static const char *const code_names[BP_WARNING_CODE_COUNT] = {
    [BP_WARNING_MIRROR_AMBIGUITY] = "mirror-ambiguity",
    [BP_WARNING_GRATING_LOBES] = "grating-lobes",
    [BP_WARNING_DELAY_ALIASING] = "delay-aliasing",
    [BP_WARNING_DOPPLER_ALIASING] = "doppler-aliasing",
    [BP_WARNING_IMPLAUSIBLE_UNITS] = "implausible-units",
    [BP_WARNING_WEAK_REFERENCE] = "weak-reference",
    [BP_WARNING_INPUT_INTERPRETATION] = "input-interpretation",
    [BP_WARNING_INPUT_METADATA] = "input-metadata",
    [BP_WARNING_TRAILING_DATA] = "trailing-data",
    [BP_WARNING_EMPTY_FRAME] = "empty-frame",
    [BP_WARNING_ZERO_FRAME] = "zero-frame",
    [BP_WARNING_INFINITE_SAMPLE] = "infinite-sample",
    [BP_WARNING_NOT_HERMITIAN] = "not-hermitian",
    [BP_WARNING_NOT_POSITIVE] = "not-positive",
    [BP_WARNING_PATH_LIMIT] = "path-limit",
    [BP_WARNING_DEAD_INPUTS] = "dead-inputs",
    [BP_WARNING_MODEL_MISMATCH] = "model-mismatch",
    [BP_WARNING_AMBIGUOUS] = "ambiguous",
    [BP_WARNING_MASK_NOT_MET] = "mask-not-met",
    [BP_WARNING_MASK_COST] = "mask-cost",
    [BP_WARNING_NULL_IN_MAIN_LOBE] = "null-in-main-lobe",
    [BP_WARNING_QUANTISATION_COST] = "quantisation-cost",
    [BP_WARNING_INVERTED_ELEMENTS] = "inverted-elements",
    [BP_WARNING_PATH_MISSING] = "path-missing",
    [BP_WARNING_PATHS_NOT_NULLED] = "paths-not-nulled",
    [BP_WARNING_LOW_COHERENCE] = "low-coherence",
    [BP_WARNING_METHOD_SKIPPED] = "method-skipped",
    [BP_WARNING_UNRESOLVED_POWER] = "unresolved-power",
    [BP_WARNING_INVALID_TONES] = "invalid-tones",
    [BP_WARNING_ELEMENT_GAINS] = "element-gains",
    [BP_WARNING_IMPULSE_RESPONSE] = "impulse-response",
    [BP_WARNING_OUTSIDE_ANGLE_RANGE] = "outside-angle-range",
    [BP_WARNING_PHASE_SIGN] = "phase-sign",
    [BP_WARNING_FFT_ORDER] = "fft-order",
    [BP_WARNING_NO_BEAM_SQUINT] = "no-beam-squint",
    [BP_WARNING_SUBBAND_ROTATION] = "subband-rotation",
    [BP_WARNING_ELEMENT_ORDER] = "element-order",
    [BP_WARNING_ELEMENT_PHASES] = "element-phases",
    [BP_WARNING_CHAIN_DELAYS] = "chain-delays",
};

const char *bp_warning_code_name(bp_warning_code code) { return code_names[code]; }

char *bp_add_frame_warning(bp_frame_warnings *warnings, bp_warning_code code, const char *format, ...) {
    warnings->count += warnings->count < BP_MAX_FRAME_WARNINGS;
    size_t index = warnings->count - 1;
    warnings->codes[index] = code;
    va_list arguments;
    va_start(arguments, format);
    bp_vsnprintf(warnings->messages[index], BP_MESSAGE_SIZE, format, arguments);
    va_end(arguments);
    return warnings->messages[index];
}
