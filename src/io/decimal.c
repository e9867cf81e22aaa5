#include "io/decimal.h"

#include "core/text.h"
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

constexpr int max_fast_digits = 14; /* leaves enough precision in a double to absorb the scaling error */
constexpr int max_digits = 17;
constexpr int max_exact_power = 22;

static const double powers_of_ten[max_exact_power + 1] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                          1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                                          1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

static const char digit_pairs[] = "00010203040506070809101112131415161718192021222324252627282930313233"
                                  "34353637383940414243444546474849505152535455565758596061626364656667"
                                  "6869707172737475767778798081828384858687888990919293949596979899";

/* Writes exactly `count` digits, zero-padded. */
static void write_digits(char *text, uint64_t value, int count) {
    for (; count >= 2; count -= 2, value /= 100)
        memcpy(text + count - 2, digit_pairs + value % 100 * 2, 2);
    if (count)
        text[0] = (char)('0' + value);
}

char *bp_format_integer(char *text, int64_t value) {
    uint64_t magnitude = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    if (value < 0)
        *text++ = '-';
    int count = 1;
    for (uint64_t remainder = magnitude; remainder >= 10; remainder /= 10)
        count++;
    write_digits(text, magnitude, count);
    return text + count;
}

static double scale_by_power_of_ten(double value, int power) {
    for (; power > max_exact_power; power -= max_exact_power)
        value *= powers_of_ten[max_exact_power];
    for (; power < -max_exact_power; power += max_exact_power)
        value /= powers_of_ten[max_exact_power];
    return power < 0 ? value / powers_of_ten[-power] : value * powers_of_ten[power];
}

/* Writes the first `count` significant digits of `value` > 0, and returns its decimal exponent. */
static int write_significand(double value, int count, char *digits) {
    if (count > max_fast_digits || !isnormal(value)) {
        char text[BP_DECIMAL_SIZE];
        bp_snprintf(text, sizeof text, "%.*e", count - 1, value);
        const char *exponent_mark = strchr(text, 'e');
        digits[0] = text[0];
        memcpy(digits + 1, exponent_mark - (count - 1), count - 1);
        return (int)strtol(exponent_mark + 1, nullptr, 10);
    }
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    /* 78913 / 2^18 approximates log10(2), so this is the decimal exponent or one less. */
    int exponent = ((int)(bits >> 52) - 1023) * 78913 >> 18;
    double scaled = scale_by_power_of_ten(value, count - 1 - exponent);
    bool has_extra_digit = scaled + 0.5 >= powers_of_ten[count];
    write_digits(digits, (uint64_t)(int64_t)(scaled * (has_extra_digit ? 0.1 : 1) + 0.5), count);
    return exponent + has_extra_digit;
}

char *bp_format_real(char *text, double value, int digits) {
    if (isnan(value))
        return stpcpy(text, "nan");
    if (value == 0)
        return stpcpy(text, "0");
    *text = '-';
    text += value < 0;
    if (isinf(value))
        return stpcpy(text, "inf");

    /* Fixed-size copies are much faster than exact ones. The excess bytes are overwritten or ignored. */
    constexpr int copy_size = 24;
    constexpr int max_fixed_exponent = 14;
    char significand[2 * copy_size];
    memset(significand, '0', sizeof significand);
    int count = digits < 1 || digits > max_digits ? max_digits : digits;
    int exponent = write_significand(fabs(value), count, significand);
    while (significand[count - 1] == '0')
        count--;
    if (exponent < 0 && exponent >= -4) {
        stpcpy(text, "0.000");
        memcpy(text + 1 - exponent, significand, copy_size);
        return text + 1 - exponent + count;
    }
    bool is_fixed = exponent >= 0 && exponent <= max_fixed_exponent;
    int integer_digits = is_fixed ? exponent + 1 : 1;
    memcpy(text, significand, copy_size);
    text[integer_digits] = '.';
    memcpy(text + integer_digits + 1, significand + integer_digits, copy_size);
    text += count > integer_digits ? count + 1 : integer_digits;
    if (is_fixed)
        return text;
    text = stpcpy(text, exponent < 0 ? "e-" : "e+");
    int width = abs(exponent) < 100 ? 2 : 3;
    write_digits(text, (uint64_t)abs(exponent), width);
    return text + width;
}

static const char *accumulate_digits(const char *text, uint64_t *value) {
    for (; *text >= '0' && *text <= '9'; text++)
        *value = *value * 10 + (uint64_t)(*text - '0');
    return text;
}

/* Clinger's fast path: mantissa * 10^exponent in one correctly rounded operation on exact operands. Returns
 * false if that is not possible. */
static bool scale_exactly(uint64_t mantissa, ptrdiff_t exponent, double *value) {
    if (labs(exponent) > max_exact_power)
        return false;
    double power = powers_of_ten[labs(exponent)];
    if (mantissa >> DBL_MANT_DIG == 0) {
        *value = exponent < 0 ? (double)mantissa / power : (double)mantissa * power;
        return true;
    }
    long double extended = exponent < 0 ? (long double)mantissa / power : (long double)mantissa * power;
    *value = (double)extended;
    /* Double rounding errs only if the long double result is exactly halfway between two doubles. */
    long double other_neighbour = 2 * extended - *value;
    return LDBL_MANT_DIG >= 64 && (extended == *value || other_neighbour != (double)other_neighbour);
}

const char *bp_parse_decimal(const char *text, double *value) {
    constexpr int max_mantissa_digits = 19;
    constexpr int max_exponent_digits = 4;
    uint64_t mantissa = 0, written_exponent = 0;
    const char *start = text + (*text == '-' || *text == '+'), *point = accumulate_digits(start, &mantissa);
    const char *end = *point == '.' ? accumulate_digits(point + 1, &mantissa) : point;
    ptrdiff_t exponent = end > point ? point + 1 - end : 0, digit_count = point - start - exponent;
    if (digit_count == 0)
        return nullptr;
    if (*end == 'e' || *end == 'E') {
        const char *digits = end + 1 + (end[1] == '-' || end[1] == '+');
        end = accumulate_digits(digits, &written_exponent);
        if (end == digits || end - digits > max_exponent_digits)
            return nullptr;
        exponent += digits[-1] == '-' ? -(ptrdiff_t)written_exponent : (ptrdiff_t)written_exponent;
    }
    if (digit_count > max_mantissa_digits || !scale_exactly(mantissa, exponent, value))
        return bp_scan_number(text, value);
    *value = *text == '-' ? -*value : *value;
    return end;
}
