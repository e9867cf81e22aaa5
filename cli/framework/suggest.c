#include "framework.h"
#include <ctype.h>
#include <string.h>

constexpr size_t max_compared_length = 40;

/* Damerau-Levenshtein distance (optimal string alignment): insertions, deletions, substitutions and adjacent
 * transpositions. */
static size_t compute_edit_distance(const char *a, const char *b) {
    size_t a_length = strnlen(a, max_compared_length), b_length = strnlen(b, max_compared_length),
           cost[max_compared_length + 1][max_compared_length + 1];
    for (size_t i = 0; i <= a_length; i++)
        for (size_t j = 0; j <= b_length; j++) {
            cost[i][j] = i + j;
            if (i > 0 && j > 0)
                cost[i][j] = min_size(min_size(cost[i - 1][j], cost[i][j - 1]) + 1,
                                      cost[i - 1][j - 1] + (tolower((unsigned char)a[i - 1]) != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = min_size(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    return cost[a_length][b_length];
}

void update_suggestion(spelling_suggestion *best, const char *candidate) {
    size_t distance = compute_edit_distance(best->misspelt, candidate),
           min_length = min_size(strlen(best->misspelt), strlen(candidate));
    bool has_common_prefix = min_length >= 3 && strncmp(best->misspelt, candidate, min_length) == 0;
    if ((has_common_prefix || distance <= 1 + min_length / 5) &&
        (!best->nearest || distance < best->distance))
        *best = (spelling_suggestion){best->misspelt, candidate, distance};
}
