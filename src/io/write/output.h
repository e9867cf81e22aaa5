/* Internals of bp_output, for the format writers. */
#ifndef BP_IO_WRITE_OUTPUT_H
#define BP_IO_WRITE_OUTPUT_H

#include "io/buffer.h"
#include "io/file.h"
#include <beampath/writer.h>
#include <pthread.h>

struct bp_output {
    struct bp_output *next;
    bp_arena *arena;  /* lives as long as the output */
    const char *name; /* for messages */
    int descriptor;
    const char *path, *temporary; /* nullptr if written directly */
    bp_buffer pending;
    pthread_mutex_t *lock; /* excludes bp_outputs_save_partial; nullptr unless this is a regular file */
    bool has_rows;         /* it is a table with rows; guarded by `lock` */

    /* Writes deferred data before the output is closed. May be nullptr. */
    bp_status (*finalise)(void *context, bp_error *error);
    void *context;
};

/* The start of every MAT file that is written. */
#define BP_MAT_SIGNATURE "MATLAB 5.0 MAT-file, written by beampath"

/* Fails if `path` is a file of binary data or of arrays that these writers did not produce. */
bp_status bp_check_replaceable(const char *path, bp_error *error);

/* As bp_output_open, for a table or an array: it applies bp_check_replaceable. */
bp_status bp_output_open_result(bp_outputs *outputs, const char *path, bp_output **output, bp_error *error);

bp_status bp_output_flush(bp_output *output, bp_error *error);

#endif
