/* Column descriptors and frame status, with which a front end can write the results of any job. */
#ifndef BEAMPATH_RESULTS_H
#define BEAMPATH_RESULTS_H

#include "base.h"

/* Status of one frame. Errors of a whole call are reported as bp_status instead. */
typedef enum bp_outcome {
    BP_FRAME_OK,
    BP_FRAME_PATH_LIMIT,   /* the search stopped at the maximum path count */
    BP_FRAME_MASK_NOT_MET, /* the pattern exceeds the sidelobe limit */
    BP_FRAME_EMPTY,        /* this and the next four are unusable, and produce no rows */
    BP_FRAME_ZERO,
    BP_FRAME_INFINITE,
    BP_FRAME_NOT_HERMITIAN,
    BP_FRAME_NOT_POSITIVE,
    BP_FRAME_MODEL_MISMATCH, /* the data contradicts the configuration; the rows are written but unreliable */
    BP_FRAME_AMBIGUOUS,      /* the data fits several solutions; the rows give one of them */
    BP_OUTCOME_COUNT,
} bp_outcome;

BP_API const char *bp_outcome_name(bp_outcome outcome);    /* the summary's "status" value */
BP_API const char *bp_outcome_meaning(bp_outcome outcome); /* a description, for messages */
BP_API bool bp_outcome_is_usable(bp_outcome outcome);

/* The common header of every job's summary. */
typedef struct bp_frame_report {
    int64_t frame;
    int64_t row_count;
    bp_outcome outcome;
} bp_frame_report;

enum { BP_LIST_CAPACITY = 32 };

typedef struct bp_list {
    int64_t count;
    double values[BP_LIST_CAPACITY];
} bp_list;

typedef enum bp_column_type {
    BP_COLUMN_INTEGER, /* int64_t */
    BP_COLUMN_REAL,    /* double; NaN for a missing value */
    BP_COLUMN_TEXT,    /* const char *; in a plan's results, a static string */
    BP_COLUMN_OUTCOME, /* bp_outcome, written by name */
    BP_COLUMN_LIST,    /* bp_list */
} bp_column_type;

typedef struct bp_column {
    const char *name;
    bp_column_type type;
    size_t offset; /* of the field within a row */
    int digits;    /* significant digits to write */
    const char *help;
} bp_column;

typedef struct bp_columns {
    size_t row_size; /* in bytes */
    size_t count;
    const bp_column *column;
} bp_columns;

#endif
