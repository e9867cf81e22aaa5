#include "io/library.h"

#include "core/address_space.h"
#include "core/error.h"
#include "core/shared_object.h"
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

static bp_status resolve_symbols(bp_library *library, bp_error *error) {
    bp_load_failure failure;
    void *handle = bp_open_shared_object(library->candidates, RTLD_LAZY, &failure);
    for (size_t i = 0; handle && library->symbols[i]; i++) {
        void *address = dlsym(handle, library->symbols[i]);
        if (!address)
            return bp_fail(error, BP_ERROR_IO, "cannot load the required library %s: %s", library->name,
                           dlerror());
        memcpy((char *)library->addresses + i * sizeof address, &address, sizeof address);
    }
    if (!handle)
        return bp_fail(error, BP_ERROR_IO,
                       "cannot load the required library %s: %s; install the missing file, or add its "
                       "directory to LD_LIBRARY_PATH",
                       library->name, failure.reason);
    library->is_loaded = true;
    return BP_OK;
}

/* HDF5 and cairo's font library crash when one of their many small allocations fails. */
static bp_status check_address_space(bp_error *error) {
    constexpr size_t min_free_bytes = 16 << 20;
    return bp_can_allocate(min_free_bytes) ? BP_OK : bp_out_of_memory(error);
}

bp_status bp_library_load(bp_library *library, bp_error *error) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (library->is_loaded)
        return check_address_space(error);
    pthread_mutex_lock(&lock);
    bp_status status = library->is_loaded ? BP_OK : resolve_symbols(library, error);
    pthread_mutex_unlock(&lock);
    return status == BP_OK ? check_address_space(error) : status;
}
