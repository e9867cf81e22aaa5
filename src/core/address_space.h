/* Memory checks for libraries that cannot report an allocation failure. Under RLIMIT_AS or RLIMIT_DATA (batch
 * schedulers), FFTW aborts and OpenBLAS retries forever. Without a limit, these functions succeed. */
#ifndef BP_CORE_ADDRESS_SPACE_H
#define BP_CORE_ADDRESS_SPACE_H

#include <beampath/base.h>

/* Whether `byte_count` more bytes can be mapped at this moment. */
bool bp_can_allocate(size_t byte_count);

/* The number of threads that may call BLAS at once, at most BP_MAX_THREADS. OpenBLAS gives each a buffer from
 * a pool of fixed size, and does not support more callers. */
size_t bp_get_blas_thread_limit();

/* Preallocates OpenBLAS's buffers for `thread_count` threads. Returns the number of threads that have one. */
size_t bp_reserve_blas_buffers(size_t thread_count);

/* Fails with BP_ERROR_MEMORY unless at least one buffer can be reserved. */
bp_status bp_require_blas_buffer(bp_error *error);

#endif
