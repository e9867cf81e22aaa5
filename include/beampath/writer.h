/* Transactional output: a failed run modifies no file. Part of the library beampath_io. */
#ifndef BEAMPATH_WRITER_H
#define BEAMPATH_WRITER_H

#include "reader.h"
#include "results.h"

/* The output files of one run, committed together on success. It owns every writer that is opened on it. */
typedef struct bp_outputs bp_outputs;

BP_API bp_status bp_outputs_create(bp_outputs **outputs, bp_error *error);

/* Rejects any later attempt to overwrite `path`. */
BP_API void bp_outputs_protect(bp_outputs *outputs, const char *path);

/* Schedules `path`, such as a checkpoint, for deletion after the outputs are committed. */
BP_API void bp_outputs_supersede(bp_outputs *outputs, const char *path);

/* Commits the files if `status` is BP_OK and discards them otherwise, then frees `outputs` and its writers.
 * Returns the first failure. */
BP_API bp_status bp_outputs_finish(bp_outputs *outputs, bp_status status, bp_error *error);

/* Deletes all temporary files before the process terminates. Async-signal-safe. */
BP_API void bp_outputs_abandon(void);

/* For another thread of a process that is about to terminate. Completes each table that has rows as
 * NAME.partial.EXTENSION, and passes that path to `on_saved`. Later writes to a table block forever. Must not
 * be concurrent with bp_outputs_finish. */
BP_API void bp_outputs_save_partial(bp_outputs *outputs, void (*on_saved)(const char *path));

/* A byte writer. Here and below, a `path` of NULL or "-" is standard output. Standard output, devices and
 * pipes are written directly, without a temporary file. */
typedef struct bp_output bp_output;

BP_API bp_status bp_output_open(bp_outputs *outputs, const char *path, bp_output **output, bp_error *error);
BP_API bp_status bp_output_write(bp_output *output, const void *bytes, size_t size, bp_error *error);

/* A table writer. `format` is a choice of bp_table_options. If it is NULL, the extension of `path` decides;
 * the default is aligned text on a terminal and CSV otherwise. `columns` is copied. This writer and the
 * .npy writer refuse to replace a file of measured data. */
typedef struct bp_table bp_table;

/* Option group with "output" and "format". */
BP_API const bp_option bp_table_options[];

BP_API bp_status bp_table_open(bp_outputs *outputs, const char *path, const char *format,
                               const bp_columns *columns, bp_table **table, bp_error *error);
BP_API bp_status bp_table_write(bp_table *table, const void *rows, size_t row_count, bp_error *error);

/* Flushes the buffered rows if the table is written to a terminal or a pipe. */
BP_API bp_status bp_table_flush(bp_table *table, bp_error *error);

/* A .npy writer, which appends values in row-major order. If the first size in `shape` is 0, it is set when
 * the file is committed, which is not possible for a pipe. */
typedef struct bp_npy bp_npy;

BP_API bp_status bp_npy_open(bp_outputs *outputs, const char *path, bp_number_type type,
                             const bp_shape *shape, bp_npy **npy, bp_error *error);
BP_API bp_status bp_npy_write(bp_npy *npy, const void *values, size_t value_count, bp_error *error);

/* Writes the selected array of `reader` as a .npy file, in bounded memory. */
BP_API bp_status bp_npy_copy(bp_outputs *outputs, const char *path, bp_reader *reader,
                             const bp_progress *progress, bp_error *error);

#endif
