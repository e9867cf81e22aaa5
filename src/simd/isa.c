#include "simd/isa.h"

#include <beampath/base.h>
#include <stdlib.h>
#include <string.h>

static const char *const isa_names[] = {"baseline", "avx2", "avx512"};

static bp_isa detect_cpu_isa() {
#ifdef __x86_64__
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
        return BP_ISA_BASELINE;
    bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw");
    return has_avx512 ? BP_ISA_AVX512 : BP_ISA_AVX2;
#else
    return BP_ISA_BASELINE;
#endif
}

bp_isa bp_get_best_isa() {
    const char *max_isa_name = getenv("BEAMPATH_ISA");
    bp_isa best = detect_cpu_isa();
    for (bp_isa isa = BP_ISA_BASELINE; max_isa_name && isa < best; isa++)
        if (strcmp(max_isa_name, isa_names[isa]) == 0)
            return isa;
    return best;
}

const char *bp_instruction_set() { return isa_names[bp_get_best_isa()]; }
