/* Collects the warnings about one frame. */
#ifndef BP_CORE_WARNINGS_H
#define BP_CORE_WARNINGS_H

#include <beampath/results.h>
#include <beampath/warnings.h>

/* Returns the new message, for bp_append_message. When the list is full, the last warning is replaced. */
[[gnu::format(printf, 3, 4)]] char *bp_add_frame_warning(bp_frame_warnings *warnings, bp_warning_code code,
                                                         const char *format, ...);

/* Adds the generic warning for a status other than ok, unless the list has a specific one with its code. */
void bp_add_status_warning(bp_frame_warnings *warnings, bp_outcome outcome);

#endif
