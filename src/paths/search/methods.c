#include "paths/search/methods.h"

bp_status bp_reject_method(const char *method, const char *requirement, bp_error *error) {
    return bp_fail(error, BP_ERROR_USAGE, "--method %s requires %s; --method ml has no such limit", method,
                   requirement);
}

bp_status bp_require_line_arrays(const bp_link *link, const char *method, bp_error *error) {
    if (link->time_count > 1)
        return bp_reject_method(method, "frames without a time axis", error);
    if (!link->has_delay)
        return bp_reject_method(method, "more than one tone", error);
    if (link->has_patterns)
        return bp_reject_method(method, "elements without patterns", error);
    for (int side = 0; side < 2; side++)
        if (link->sides[side].array.rank > 1 || link->sides[side].space.is_searched[BP_ELEVATION])
            return bp_reject_method(method, "line arrays that search in azimuth alone", error);
    return BP_OK;
}
