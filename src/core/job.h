/* The interface that a job (paths or beam) implements and plan.c runs. */
#ifndef BP_CORE_JOB_H
#define BP_CORE_JOB_H

#include "core/arena.h"
#include "core/parallel.h"
#include "core/warnings.h"
#include <beampath/plan.h>

constexpr int BP_MAX_PLAN_WARNINGS = 16;
constexpr int BP_MAX_FRAME_AXES = 4;

/* One axis of a frame, as the settings specify it. */
typedef struct bp_axis_spec {
    const char *name;
    size_t expected_size; /* 0 accepts any size */
    char reason[96];      /* completes the message "axis 'rx' has 3 entries but ...": "--rx has 4 elements" */
} bp_axis_spec;

typedef struct bp_input_spec {
    size_t axis_count; /* per frame */
    bp_axis_spec axes[BP_MAX_FRAME_AXES];
    const char
        *default_order[BP_MAX_FRAME_AXES + 2]; /* indexed by input rank; nullptr if there is no default */
} bp_input_spec;

bp_status bp_check_frame_shape(const bp_input_spec *input, const bp_shape *shape, bp_error *error);

struct bp_plan {
    const struct bp_job *job;
    bp_arena arena; /* owns the model, the workers and the warnings */
    bp_plan_info info;
    void *model; /* shared by the workers, and read-only while running */
    void **workers;
    const char *warning_messages[BP_MAX_PLAN_WARNINGS];
    bp_warning_code warning_codes[BP_MAX_PLAN_WARNINGS];
};

typedef struct bp_job {
    bp_status (*describe_input)(const bp_settings *settings, bp_input_spec *input, bp_error *error);

    /* Sets plan->model, and `rows`, `summaries` and rows_per_frame in plan->info. May raise block_frames from
     * 1, set frame_limit, and lower worker_count. */
    bp_status (*create)(bp_plan *plan, const bp_settings *settings, bp_error *error);

    /* Allocates one thread's workspace. The caller checks the arena. */
    void *(*create_worker)(const void *model, bp_arena *arena);

    /* Solves up to block_frames frames. Frame i writes its summary (zeroed on entry, except for `frame`), and
     * its rows starting at index i * rows_per_frame. */
    void (*run_block)(const void *model, void *worker, const bp_batch *block);

    /* Adds the warnings about a usable frame. May be nullptr. */
    void (*add_warnings)(const void *model, const void *summary, bp_frame_warnings *warnings);

    /* Returns the error of the plan's GPU, if any. nullptr for a job without GPU support. */
    bp_status (*get_gpu_status)(const void *model, bp_error *error);
} bp_job;

/* Describes the frames that the job of `settings` accepts. Fails if the schema has no job. */
bp_status bp_describe_input(const bp_settings *settings, bp_input_spec *input, bp_error *error);

#define BP_THREADS_OPTION                                                                                    \
    {"threads", BP_OPTION_INTEGER,     "N", .help = "number of worker threads; default is one per core",     \
     .low = 1,  .high = BP_MAX_THREADS}

/* The options "threads" and "device". */
extern const bp_option bp_run_options[];

static inline bool bp_is_gpu_requested(const bp_settings *settings) {
    return bp_settings_choice(settings, "device") > 0;
}

/* The value of "threads", or the core count by default. Reduced if the address-space limit requires it. */
size_t bp_get_thread_count(const bp_settings *settings);

/* Values beyond the list's capacity are dropped. */
static inline void bp_list_append(bp_list *list, double value) {
    if (list->count < BP_LIST_CAPACITY)
        list->values[list->count++] = value;
}

/* Destructors for bp_arena_adopt. */
static inline void bp_release_settings(void *settings) { bp_settings_destroy(settings); }
static inline void bp_release_plan(void *plan) { bp_plan_destroy(plan); }

/* Adds a warning about the configuration. */
[[gnu::format(printf, 3, 4)]] void bp_plan_add_warning(bp_plan *plan, bp_warning_code code,
                                                       const char *format, ...);

#endif
