/* Helpers for returning errors inside the library. */
#ifndef BP_CORE_ERROR_H
#define BP_CORE_ERROR_H

#include <beampath/base.h>

static inline bp_status bp_out_of_memory(bp_error *error) {
    (void)bp_fail(error, BP_ERROR_MEMORY, "out of memory");
    return BP_ERROR_MEMORY;
}

/* Calls the progress callback, and returns BP_ERROR_CANCELLED if it cancels. `progress` may be nullptr. */
static inline bp_status bp_report_progress(const bp_progress *progress, double fraction_done,
                                           const char *detail, bp_error *error) {
    if (!progress || !progress->report || progress->report(progress->context, fraction_done, detail))
        return BP_OK;
    return bp_fail(error, BP_ERROR_CANCELLED, "the run was interrupted");
}

#endif
