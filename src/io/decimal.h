/* Locale-independent decimal conversion, kept because libc's would dominate table I/O. snprintf takes about 9
 * times as long per value, which adds 10 us to a 20 us beam frame. strtod takes about 5 times as long, which
 * triples the load time of a Touchstone file and adds half or more to that of a CSV path list. */
#ifndef BP_IO_DECIMAL_H
#define BP_IO_DECIMAL_H

#include <stdint.h>

/* Buffer size that both formatting functions require. They return the end of the unterminated text. */
constexpr int BP_DECIMAL_SIZE = 48;

char *bp_format_integer(char *text, int64_t value);

/* As "%.*g", except that integers below 1e15 have no exponent, and that a value within rounding error of a
 * tie may round either way. `digits` = 0 means 17, which round-trips exactly. */
char *bp_format_real(char *text, double value, int digits);

/* Parses a finite number, rounding as strtod does. Returns the end of the number, or nullptr. */
const char *bp_parse_decimal(const char *text, double *value);

#endif
