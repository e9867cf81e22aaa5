#include "core/text.h"

const char *bp_version() { return BP_VERSION; }

bp_status bp_fail(bp_error *error, bp_status status, const char *format, ...) {
    if (error) {
        va_list arguments;
        va_start(arguments, format);
        bp_vsnprintf(error->message, sizeof error->message, format, arguments);
        va_end(arguments);
        error->status = status;
    }
    return status;
}

bp_status bp_blame(bp_error *error, bp_status status, const char *subject) {
    if (error && status != BP_OK) {
        bp_error cause = *error;
        return bp_fail(error, status, "%s: %s", subject, cause.message);
    }
    return status;
}
