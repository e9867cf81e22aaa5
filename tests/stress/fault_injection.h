/* Fault injection: counts the library's allocations and makes one fail, using the linker's --wrap. */
#ifndef BP_TESTS_FAILING_H
#define BP_TESTS_FAILING_H

#include <stddef.h>

/* The allocation that raises allocation_count to failing_allocation fails; 0 disables the injection. */
extern size_t allocation_count, failing_allocation;

#endif
