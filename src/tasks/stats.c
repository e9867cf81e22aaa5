/* Channel statistics with their warnings, for the front ends. */
#include "stream/warnings.h"
#include <beampath/stats.h>
#include <beampath/tasks.h>

size_t bp_compute_stats_with_warnings(const bp_settings *settings, const bp_path *paths, size_t path_count,
                                      const bp_listener *listener, bp_stats *stats) {
    size_t frame_count = bp_stats_compute(settings, paths, path_count, stats);
    bp_warning_limiter limiter = {};
    for (size_t i = 0; i < frame_count; i++) {
        bp_frame_warnings warnings;
        bp_stats_get_warnings(&stats[i], &warnings);
        bp_deliver_limited_warnings(&limiter, listener, stats[i].frame, &warnings);
    }
    bp_deliver_warning_totals(&limiter, listener);
    return frame_count;
}
