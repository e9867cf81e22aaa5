/* Loading a shared object that has several possible names or locations. */
#ifndef BP_CORE_SHARED_OBJECT_H
#define BP_CORE_SHARED_OBJECT_H

#include <beampath/base.h>

typedef struct bp_load_failure {
    bool was_found; /* a candidate exists, but it or one of its dependencies cannot be loaded */
    char
        reason[BP_MESSAGE_SIZE]; /* dlerror's text for the first such candidate, otherwise for the last one */
} bp_load_failure;

/* Returns the handle of the first of `candidates` (nullptr-terminated) that dlopen loads with `flags`.
 * Otherwise fills `failure` and returns nullptr. */
void *bp_open_shared_object(const char *const *candidates, int flags, bp_load_failure *failure);

#endif
