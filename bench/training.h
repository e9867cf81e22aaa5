/* Measures the step rate of one training stage from its progress reports. */
#ifndef BP_BENCH_TRAINING_H
#define BP_BENCH_TRAINING_H

#include "harness.h"

#include <beampath/train.h>
#include <string.h>

constexpr int warmup_steps = 64; /* SOAP's first steps do extra work */

typedef struct stage_timer {
    const char *stage;
    double start_s, end_s;
    long first_step, last_step;
} stage_timer;

static inline bool record_progress(void *context, double, const char *detail) {
    stage_timer *timer = context;
    const char *count = strstr(detail, "step ");
    if (!count || strncmp(detail, timer->stage, strlen(timer->stage)) != 0)
        return true;
    timer->end_s = get_thread_seconds();
    timer->last_step = strtol(count + strlen("step "), nullptr, 10);
    if (timer->first_step < warmup_steps) {
        timer->start_s = timer->end_s;
        timer->first_step = timer->last_step;
    }
    return true;
}

static inline bp_status discard_weights(void *, const void *, size_t, bp_error *) { return BP_OK; }

/* Returns steps per second on one thread. */
static inline double measure_step_rate(bp_trainer *train, const bp_schema *schema, const char *options,
                                       const char *stage) {
    bp_settings *settings = parse_settings(schema, options);
    require_ok(bp_settings_set(settings, "threads", "1", &error));
    stage_timer timer = {.stage = stage};
    require_ok(train(
        settings, &(bp_training_hooks){{record_progress, &timer}, .save_weights = discard_weights}, &error));
    bp_settings_destroy(settings);
    return (double)(timer.last_step - timer.first_step) / (timer.end_s - timer.start_s);
}

#endif
