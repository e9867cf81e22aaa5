/* K-best (M-algorithm) search over shifter states: fixes one element per level, and keeps the K partial
 * solutions of lowest cost. */
#ifndef BP_BEAM_SHIFTERS_KBEST_H
#define BP_BEAM_SHIFTERS_KBEST_H

#include "beam/shifters/kbest_levels.h"

typedef struct bp_kbest bp_kbest;

/* Only this many final levels keep K survivors; all earlier levels together add half as much work again. */
constexpr int BP_FULL_WIDTH_LEVELS = 24;

/* For searches of `levels` with K up to `width`. The caller checks the arena. */
bp_kbest *bp_kbest_create(const bp_kbest_levels *levels, size_t width, bp_arena *arena);

/* Keeps up to `width` nodes per level with scores below `limit`. Returns the number of candidates. */
size_t bp_kbest_search(bp_kbest *search, size_t width, double limit);

/* Writes candidate `index` as one index into shifter->states per element. Candidates are sorted by score. */
void bp_kbest_get_candidate(const bp_kbest *search, size_t index, uint16_t *states);

#endif
