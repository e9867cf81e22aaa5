#include "stream/warnings.h"

#include "core/text.h"
#include "io/read/reader.h"
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

constexpr size_t max_warnings_per_code = 3;
constexpr size_t prefixed_message_size = 2 * BP_MESSAGE_SIZE;

void bp_deliver_warning(const bp_listener *listener, const bp_warning *warning) {
    if (listener->tell)
        listener->tell(listener->context, warning->message);
    if (listener->on_warning)
        listener->on_warning(listener->context, warning);
}

void bp_warn(const bp_listener *listener, bp_warning_code code, const char *format, ...) {
    char message[prefixed_message_size];
    va_list arguments;
    va_start(arguments, format);
    bp_vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    bp_deliver_warning(listener, &(bp_warning){.code = code, .message = message});
}

void bp_deliver_plan_warnings(const bp_listener *listener, const bp_plan *plan) {
    const bp_plan_info *info = bp_plan_describe(plan);
    for (size_t i = 0; i < info->note_count; i++)
        bp_warn(listener, info->note_codes[i], "%s", info->notes[i]);
}

void bp_reader_report(const bp_reader *reader, const bp_listener *listener) {
    if (*reader->contents.note)
        bp_warn(listener, BP_WARNING_INPUT_INTERPRETATION, "%s", reader->contents.note);
    if (reader->trailing_bytes > 0)
        bp_warn(listener, BP_WARNING_TRAILING_DATA,
                "%s: the last %llu bytes are ignored because they are an incomplete frame or "
                "sample",
                reader->contents.name, (unsigned long long)reader->trailing_bytes);
}

static void deliver_limited(struct bp_warning_total *total, const bp_listener *listener, bp_warning warning) {
    if (total->frame_count == 0) {
        total->first_frame = warning.frame;
        memcpy(total->first_message, warning.message, BP_MESSAGE_SIZE);
    }
    if (total->frame_count++ >= max_warnings_per_code)
        return;
    char message[prefixed_message_size];
    snprintf(message, sizeof message, "frame %" PRId64 ": %s", warning.frame, warning.message);
    warning.message = message;
    bp_deliver_warning(listener, &warning);
}

void bp_deliver_limited_warnings(bp_warning_limiter *limiter, const bp_listener *listener, int64_t frame,
                                 const bp_frame_warnings *warnings) {
    for (size_t i = 0; i < warnings->count; i++)
        deliver_limited(&limiter->totals[warnings->codes[i]], listener,
                        (bp_warning){warnings->codes[i], warnings->messages[i], 1, frame});
}

size_t bp_deliver_frame_warnings(bp_warning_limiter *limiter, const bp_listener *listener,
                                 const bp_plan *plan, const void *summaries, size_t frame_count) {
    size_t row_size = bp_plan_describe(plan)->summaries.row_size, usable_count = 0;
    for (size_t i = 0; i < frame_count; i++) {
        const bp_frame_report *report = (const void *)((const char *)summaries + i * row_size);
        bp_frame_warnings warnings;
        usable_count += bp_outcome_is_usable(report->outcome);
        bp_plan_get_frame_warnings(plan, report, &warnings);
        bp_deliver_limited_warnings(limiter, listener, report->frame, &warnings);
    }
    return usable_count;
}

void bp_deliver_warning_totals(const bp_warning_limiter *limiter, const bp_listener *listener) {
    for (bp_warning_code code = 0; code < BP_WARNING_CODE_COUNT; code++) {
        const struct bp_warning_total *total = &limiter->totals[code];
        if (total->frame_count <= max_warnings_per_code)
            continue;
        char message[prefixed_message_size];
        snprintf(message, sizeof message, "%zu frames in all like this one: %s", total->frame_count,
                 total->first_message);
        bp_deliver_warning(listener, &(bp_warning){code, message, total->frame_count, total->first_frame});
    }
}
