/* Libraries that are loaded with dlopen on first use. HDF5, libarchive and cairo depend on about sixty
 * others, and loading those at start-up would dominate the run time of a short job.
 *
 *   #define FOO_LIBRARY "libfoo.so.1", "/opt/lib/libfoo.so.1"
 *   #define FOO_SYMBOLS(X) X(foo_open) X(foo_close)
 *   BP_DEFINE_LIBRARY(foo, FOO_LIBRARY, FOO_SYMBOLS);
 *   ...
 *   BP_TRY(bp_library_load(&foo_library, error));
 *   foo.foo_open(...);
 */
#ifndef BP_IO_LIBRARY_H
#define BP_IO_LIBRARY_H

#include <beampath/base.h>
#include <stdatomic.h>

typedef struct bp_library {
    const char *name;
    const char *const *candidates; /* file names or paths for dlopen, in order; nullptr-terminated */
    const char *const *symbols;    /* nullptr-terminated */
    void *addresses;               /* a struct with one pointer per symbol */
    atomic_bool is_loaded;
} bp_library;

/* Resolves the symbols on the first call. Never unloads, because these libraries keep global caches. */
bp_status bp_library_load(bp_library *library, bp_error *error);

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names
#define BP_SYMBOL_POINTER(symbol) typeof(symbol) *symbol;
/* Expands `symbol` before quoting it, because a header may define it as a versioned name. */
#define BP_SYMBOL_NAME(symbol) BP_QUOTE(symbol),
#define BP_QUOTE(text) #text
#define BP_DEFINE_LIBRARY(name, files, EACH_SYMBOL)                                                          \
    static struct {                                                                                          \
        EACH_SYMBOL(BP_SYMBOL_POINTER)                                                                       \
    } name;                                                                                                  \
    static bp_library name##_library = {#name, (const char *const[]){files, nullptr},                        \
                                        (const char *const[]){EACH_SYMBOL(BP_SYMBOL_NAME) nullptr}, &name,   \
                                        false}
// NOLINTEND(bugprone-macro-parentheses)

#endif
