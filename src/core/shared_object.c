#include "core/shared_object.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

/* dlerror's text is "OBJECT: REASON", of which only REASON is translated. OBJECT is the name as it was
 * requested if no file matched it, and otherwise the resolved path or the dependency at fault. */
static bool is_reported_missing(const char *name, const char *message) {
    size_t length = strlen(name);
    return strncmp(message, name, length) == 0 && message[length] == ':';
}

void *bp_open_shared_object(const char *const *candidates, int flags, bp_load_failure *failure) {
    failure->was_found = false;
    for (; *candidates; candidates++) {
        void *handle = dlopen(*candidates, flags);
        if (handle)
            return handle;
        const char *message = dlerror();
        if (!failure->was_found) {
            failure->was_found = !is_reported_missing(*candidates, message);
            snprintf(failure->reason, sizeof failure->reason, "%s", message);
        }
    }
    return nullptr;
}
