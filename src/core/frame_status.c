#include "core/warnings.h"

static const struct {
    const char *name, *meaning;
    bp_warning_code code;
} statuses[BP_OUTCOME_COUNT] = {
    [BP_FRAME_OK] = {"ok", "solved", BP_WARNING_CODE_COUNT},
    [BP_FRAME_PATH_LIMIT] = {"path-limit",
                             "the search stopped at its limit, so there may be more paths; see --max-paths",
                             BP_WARNING_PATH_LIMIT},
    [BP_FRAME_MASK_NOT_MET] = {"mask-not-met", "the sidelobe limit was not met", BP_WARNING_MASK_NOT_MET},
    [BP_FRAME_EMPTY] = {"empty", "too few samples were measured (the rest are NaN)", BP_WARNING_EMPTY_FRAME},
    [BP_FRAME_ZERO] = {"zero", "every sample is zero", BP_WARNING_ZERO_FRAME},
    [BP_FRAME_INFINITE] = {"infinite", "a sample is infinite", BP_WARNING_INFINITE_SAMPLE},
    [BP_FRAME_NOT_HERMITIAN] = {"not-hermitian", "the covariance is not Hermitian", BP_WARNING_NOT_HERMITIAN},
    [BP_FRAME_NOT_POSITIVE] = {"not-positive", "the covariance has a negative eigenvalue",
                               BP_WARNING_NOT_POSITIVE},
    [BP_FRAME_MODEL_MISMATCH] = {"model-mismatch", "the data contradicts the configuration",
                                 BP_WARNING_MODEL_MISMATCH},
    [BP_FRAME_AMBIGUOUS] = {"ambiguous", "several solutions fit the data", BP_WARNING_AMBIGUOUS},
};

const char *bp_outcome_name(bp_outcome outcome) { return statuses[outcome].name; }
const char *bp_outcome_meaning(bp_outcome outcome) { return statuses[outcome].meaning; }
bool bp_outcome_is_usable(bp_outcome outcome) {
    return outcome < BP_FRAME_EMPTY || outcome > BP_FRAME_NOT_POSITIVE;
}

static bool is_mismatch_cause(bp_warning_code code) {
    return code >= BP_WARNING_IMPULSE_RESPONSE && code <= BP_WARNING_CHAIN_DELAYS;
}

void bp_add_status_warning(bp_frame_warnings *warnings, bp_outcome outcome) {
    if (outcome == BP_FRAME_OK)
        return;
    for (size_t i = 0; i < warnings->count; i++)
        if (warnings->codes[i] == statuses[outcome].code || is_mismatch_cause(warnings->codes[i]))
            return;
    bp_add_frame_warning(warnings, statuses[outcome].code, "%s%s",
                         bp_outcome_is_usable(outcome) ? "" : "skipped: ", statuses[outcome].meaning);
}
