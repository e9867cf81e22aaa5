/* Lists of directions, from text such as "10,5/-40" or from a table of az[,el]. */
#ifndef BP_BEAM_MODEL_POINTINGS_H
#define BP_BEAM_MODEL_POINTINGS_H

#include "beam/model/manifold.h"

typedef struct bp_pointing {
    double azimuth_deg, elevation_deg;
    double u[3];
} bp_pointing;

typedef struct bp_pointing_list {
    size_t count;
    bp_pointing *items;
} bp_pointing_list;

/* Whether `text` consists of numbers and separators, and so is not a file name. */
bool bp_is_inline_pointing_list(const char *text);

/* Reads option `name`, which may be unset, and validates each entry with bp_manifold_check_direction. */
bp_status bp_read_pointings(bp_pointing_list *list, const bp_manifold *manifold, const bp_settings *settings,
                            const char *name, bp_arena *arena, bp_error *error);

#endif
