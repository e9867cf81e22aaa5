/* Delivers warnings to a listener. */
#ifndef BP_STREAM_WARNINGS_H
#define BP_STREAM_WARNINGS_H

#include <beampath/io.h>

void bp_deliver_warning(const bp_listener *listener, const bp_warning *warning);

/* Delivers a warning that is not about frames. */
[[gnu::format(printf, 3, 4)]] void bp_warn(const bp_listener *listener, bp_warning_code code,
                                           const char *format, ...);

void bp_deliver_plan_warnings(const bp_listener *listener, const bp_plan *plan);

/* Limits the frame warnings of a run to the first few of each code, and counts the rest. */
typedef struct bp_warning_limiter {
    struct bp_warning_total {
        size_t frame_count;
        int64_t first_frame;
        char first_message[BP_MESSAGE_SIZE];
    } totals[BP_WARNING_CODE_COUNT];
} bp_warning_limiter;

void bp_deliver_limited_warnings(bp_warning_limiter *limiter, const bp_listener *listener, int64_t frame,
                                 const bp_frame_warnings *warnings);

/* The same for the summaries of a plan. Returns the number of usable frames. */
size_t bp_deliver_frame_warnings(bp_warning_limiter *limiter, const bp_listener *listener,
                                 const bp_plan *plan, const void *summaries, size_t frame_count);

/* Delivers one total for each code that exceeded the limit. */
void bp_deliver_warning_totals(const bp_warning_limiter *limiter, const bp_listener *listener);

#endif
