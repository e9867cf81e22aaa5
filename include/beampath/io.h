/* Runs jobs on files, and loads their settings from files. Part of the library beampath_io. */
#ifndef BEAMPATH_IO_H
#define BEAMPATH_IO_H

#include "layout.h"
#include "plan.h"
#include "reader.h"
#include "writer.h"

/* Sets an option from its command-line text. For a table, array or bytes option, `text` is a file name, or
 * FILE:VAR for a variable in a file, unless the option accepts it as an inline value. */
BP_API bp_status bp_settings_load(bp_settings *settings, const char *name, const char *text, bp_error *error);

/* Sets a table option from the contents of a CSV file. text[size] is NUL. */
BP_API bp_status bp_settings_parse_table(bp_settings *settings, const char *name, const char *text,
                                         size_t size, bp_error *error);

/* Protects the file that bp_settings_load would read for `text`, if any, from being overwritten. */
BP_API void bp_outputs_protect_option(bp_outputs *outputs, const bp_option *option, const char *text);

/* Destination of the options in a configuration file. Only the first two fields are required. */
typedef struct bp_setup {
    bp_settings *const *settings; /* each receives the options in its schema; NULL entries are skipped */
    size_t settings_count;
    const char *section; /* name of a nested JSON object, such as "beam", whose options also apply */
    bp_outputs *outputs; /* prevented from overwriting the files that are read */

    /* Validates the name of another section, or of an option that is in none of the schemas. If NULL, other
     * sections are ignored and unknown options are errors. */
    bp_status (*check_other)(const char *name, bool is_section, bp_error *error);
} bp_setup;

/* Loads a configuration file: a JSON object of options. Its paths are relative to its own directory. */
BP_API bp_status bp_setup_load(const char *path, const bp_setup *setup, bp_error *error);

/* Rows read from a CSV file with a header line, such as a table that beampath wrote. */
typedef struct bp_rows_file {
    void *rows; /* release with free() */
    size_t count;
    uint64_t found; /* bit i is set if the file has column i */
} bp_rows_file;

/* Reads those of the first 64 `columns` that the header names and that are of integer, real or text type.
 * Absent columns and empty cells are NaN if real and "" if text; other fields are zero. Strings share the
 * allocation of `file->rows`. Synonyms and other units of a column are converted. */
BP_API bp_status bp_rows_read(const char *path, const bp_columns *columns, bp_rows_file *file,
                              bp_error *error);

/* As bp_rows_read, from the contents of a file. text[size] is NUL. */
BP_API bp_status bp_rows_parse(const char *text, size_t size, const bp_columns *columns, bp_rows_file *file,
                               bp_error *error);

BP_API bool bp_rows_have(const bp_rows_file *file, const bp_columns *columns, const char *name);

/* Reads bp_path rows, sorted by frame and then by descending power. Absent columns are derived: delay_ns from
 * the distance, power_db from the gain, and `path` from the sort order. */
BP_API bp_status bp_paths_read(const char *path, bp_rows_file *file, bp_error *error);

/* Sorts and completes rows in memory as bp_paths_read does. `file->found` indexes bp_path_columns(). */
BP_API bp_status bp_paths_put_in_order(const bp_rows_file *file, bp_error *error);

/* Callbacks for the stages of a run; each may be NULL. Calls are serialised, but come from any of the run's
 * threads. */
typedef struct bp_observer {
    void *context;
    /* `settings` are the plan's, including the input's metadata. `layout->frame_count` is 0 for a stream. */
    bp_status (*start)(void *context, const bp_settings *settings, const bp_plan *plan,
                       const bp_layout *layout, bp_error *error);
    /* Receives consecutive frames with their rows and summaries, in frame order. */
    bp_status (*chunk)(void *context, const bp_batch *batch, bp_error *error);
    /* Called after the last chunk of a successful run, before the plan is destroyed. */
    bp_status (*finish)(void *context, bp_error *error);
} bp_observer;

/* Warning callbacks; each may be NULL. `tell` receives only the message, `on_warning` also its code. */
typedef struct bp_listener {
    void (*tell)(void *context, const char *message);
    void *context;
    void (*on_warning)(void *context, const bp_warning *warning);
} bp_listener;

/* Reports the reader's warnings, such as trailing bytes in the input, to `listener`. */
BP_API void bp_reader_report(const bp_reader *reader, const bp_listener *listener);

/* Option groups: "axes" and "summary"; and "frame-length", for a job with a "sample" axis. */
BP_API const bp_option bp_file_run_options[];
BP_API const bp_option bp_recording_options[];

/* Opens the tables specified by "output", "format" and "summary". Without "summary", `*summaries` is NULL. */
BP_API bp_status bp_tables_open(bp_outputs *outputs, const bp_settings *options, const bp_plan_info *info,
                                bp_table **rows, bp_table **summaries, bp_error *error);

typedef struct bp_file_run {
    const char *const *inputs;
    size_t input_count;
    const bp_settings *job;     /* tones and carrier default to the input's metadata */
    const bp_settings *options; /* NULL, or any reader, table, file-run and recording options */
    bp_outputs *outputs;        /* if NULL, results go only to the observer */
    bp_observer observer;
    bp_listener listener;
    bp_progress progress; /* called on the calling thread, possibly concurrently with the two above */
    size_t first_frame;   /* earlier frames are skipped, except in a stream */
    bool skips_tables;    /* write no tables; `outputs` is only kept from overwriting the input */
    /* In-memory input, replacing `inputs`. If both are absent, the job must set "no-data". */
    const struct bp_strided *array;
} bp_file_run;

/* Runs a job on every frame of the input, in bounded memory. Reading, solving and formatting run in parallel
 * on the job's threads. Unusable frames are reported and skipped. Fails if no frame is usable. */
BP_API bp_status bp_run_files(const bp_file_run *request, bp_error *error);

#endif
