#include "paths/gpu/context.h"

#include "core/shared_object.h"
#include <dlfcn.h>
#include <stdlib.h>

#define MODULE_NAME "libbeampath_cuda.so"

/* The module is never unloaded, because CUDA keeps threads that run its code. */
static bp_status load_module(void **library, bp_error *error) {
    const char *override_path = getenv("BEAMPATH_CUDA_MODULE");
    if (override_path && *override_path) {
        // NOLINTNEXTLINE(clang-analyzer-optin.taint.GenericTaint): the user chooses the module
        *library = dlopen(override_path, RTLD_NOW);
        return *library ? BP_OK : bp_fail(error, BP_ERROR_IO, "BEAMPATH_CUDA_MODULE: %s", dlerror());
    }
    static const char *const search_paths[] = {
        "$ORIGIN/" MODULE_NAME, "$ORIGIN/../" BP_LIBRARY_DIRECTORY "/" MODULE_NAME, MODULE_NAME, nullptr};
    bp_load_failure failure;
    *library = bp_open_shared_object(search_paths, RTLD_NOW, &failure);
    if (*library)
        return BP_OK;
    if (failure.was_found)
        return bp_fail(error, BP_ERROR_IO, MODULE_NAME " needs CUDA's cuFFT and cuBLAS: %s", failure.reason);
    return bp_fail(error, BP_ERROR_IO,
                   "the module " MODULE_NAME
                   " was not found: build it with 'make gpu' where CUDA is installed, or "
                   "set BEAMPATH_CUDA_MODULE to its path");
}

bp_status bp_gpu_open(bp_gpu_context *context, bp_arena *arena, bp_error *error) {
    void *library = nullptr;
    BP_TRY(bp_blame(error, load_module(&library, error), "--device cuda"));
    context->module = dlsym(library, BP_GPU_MODULE_SYMBOL);
    if (!context->module || context->module->interface_version != BP_GPU_INTERFACE_VERSION)
        return bp_fail(error, BP_ERROR_IO, "--device cuda: the module is not from this release of beampath");
    context->session =
        bp_arena_adopt(arena, context->module->open(&context->free_bytes), context->module->close);
    BP_TRY(bp_arena_status(arena, error));
    return bp_gpu_get_status(context, error);
}

bp_status bp_gpu_get_status(const bp_gpu_context *context, bp_error *error) {
    const char *message = context->module->get_error(context->session);
    return message ? bp_fail(error, BP_ERROR_IO, "--device cuda: %s", message) : BP_OK;
}
