/* Basic types and error handling. */
#ifndef BEAMPATH_BASE_H
#define BEAMPATH_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// clang-format off
#ifdef __cplusplus
#include <complex>
typedef std::complex<float> bp_complex;
#define BP_API extern "C" __attribute__((visibility("default")))
#else
typedef float _Complex bp_complex;
#define BP_API extern __attribute__((visibility("default")))
#endif

#if defined __cplusplus ? __cplusplus >= 201703L : __STDC_VERSION__ >= 202311L
#define BP_NODISCARD [[nodiscard]]
#else
#define BP_NODISCARD
#endif
// clang-format on

#define BP_SPEED_OF_LIGHT 299792458.0

enum { BP_MAX_RANK = 8, BP_MESSAGE_SIZE = 512 };

typedef enum BP_NODISCARD bp_status {
    BP_OK,
    BP_ERROR_USAGE, /* an option is invalid, independently of the data */
    BP_ERROR_DATA,  /* the data is corrupt, or inconsistent with the options */
    BP_ERROR_IO,
    BP_ERROR_MEMORY,
    BP_ERROR_CANCELLED,
} bp_status;

/* Set by a call that fails. Any `bp_error *` argument may be NULL. */
typedef struct bp_error {
    bp_status status;
    char message[BP_MESSAGE_SIZE];
} bp_error;

typedef struct bp_shape {
    size_t rank;
    size_t size[BP_MAX_RANK];
} bp_shape;

/* Progress callback for long jobs. Returning false cancels the job. `report` may be NULL. */
typedef struct bp_progress {
    bool (*report)(void *context, double fraction_done, const char *detail);
    void *context;
} bp_progress;

BP_API const char *bp_version(void);

/* Returns "baseline", "avx2" or "avx512": the widest instruction set that the processor supports, limited by
 * the environment variable BEAMPATH_ISA. */
BP_API const char *bp_instruction_set(void);

/* Formats a message into `error`, as printf does, and returns `status`. For callbacks and front ends. */
BP_API bp_status bp_fail(bp_error *error, bp_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Prefixes the message in `error` with "<subject>: " and returns `status`. Does nothing for BP_OK. */
BP_API bp_status bp_blame(bp_error *error, bp_status status, const char *subject);

/* Returns the status of `call` from the enclosing function unless it is BP_OK. */
#define BP_TRY(call)                                                                                         \
    do {                                                                                                     \
        bp_status tried_ = (call);                                                                           \
        if (tried_ != BP_OK)                                                                                 \
            return tried_;                                                                                   \
    } while (0)

#endif
