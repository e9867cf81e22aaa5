#include "plot/draw/scale.h"

#include <stdio.h>
#include <string.h>

constexpr double margin = 0.05;         /* fraction of the data range added at each end */
constexpr double max_magnitude = 1e100; /* keeps ranges from overflowing */

bool bp_scale_accepts(const bp_scale *scale, double value) {
    return value < max_magnitude &&
           value > (scale->spacing == BP_LOGARITHMIC ? 1 / max_magnitude : -max_magnitude);
}

double bp_scale_normalise(const bp_scale *scale, double value) {
    if (scale->spacing == BP_LOGARITHMIC)
        return log(bp_max(value, 1 / max_magnitude) / scale->low) / log(scale->high / scale->low);
    return (value - scale->low) / (scale->high - scale->low);
}

static void autoscale(bp_scale *scale, const bp_panel *panel, bool is_x) {
    if (scale->low < scale->high)
        return;
    bool is_log = scale->spacing == BP_LOGARITHMIC;
    double low = INFINITY, high = -INFINITY;
    for (const bp_series *series = panel->series; series < panel->series + panel->series_count; series++)
        for (size_t i = 0; i < series->count; i++) {
            double value = is_x ? series->points[i].x : series->points[i].y;
            low = bp_scale_accepts(scale, value) ? bp_min(low, value) : low;
            high = bp_scale_accepts(scale, value) ? bp_max(high, value) : high;
        }
    if (low > high)
        low = high = is_log;
    low = is_log ? log10(low) : low;
    high = is_log ? log10(high) : high;
    double magnitude = bp_max(fabs(low), fabs(high));
    double padding = high - low > 1e-9 * magnitude + 1 / max_magnitude ? margin * (high - low)
                                                                       : bp_max(1, 1e-6 * magnitude);
    scale->low = is_log ? pow(10, low - padding) : low - padding;
    scale->high = is_log ? pow(10, high + padding) : high + padding;
}

void bp_panel_autoscale(bp_panel *panel) {
    autoscale(&panel->x, panel, true);
    autoscale(&panel->y, panel, false);
}

static double round_step(double min_step, bp_tick_spacing spacing) {
    static const double degree_steps[] = {15, 30, 45, 60, 90};
    for (size_t i = 0; spacing == BP_DEGREE_TICKS && min_step > 10 && i < BP_COUNT(degree_steps); i++)
        if (degree_steps[i] >= min_step)
            return degree_steps[i];
    if (spacing == BP_INTEGER_TICKS && min_step < 1)
        return 1;
    double unit = pow(10, floor(log10(min_step))), mantissa = min_step / unit / 1.2; /* 20% tolerance */
    return unit * (mantissa <= 1 ? 1 : mantissa <= 2 ? 2 : mantissa <= 5 ? 5 : 10);
}

static void add_tick(bp_axis_ticks *ticks, const bp_scale *scale, double value, const char *label) {
    if (fabs(bp_scale_normalise(scale, value) - 0.5) < 0.5 + 1e-6 && ticks->count < bp_max_ticks) {
        ticks->value[ticks->count] = value;
        ticks->label[ticks->count++] = label;
    }
}

static bp_axis_ticks compute_linear_ticks(const bp_scale *scale, double target_count, bp_figure *figure) {
    double step = round_step((scale->high - scale->low) / target_count, scale->spacing);
    double first = floor(scale->low / step), magnitude = bp_max(fabs(scale->low), fabs(scale->high));
    int exponent = (int)floor(log10(step) + 1e-9), digits = (int)floor(log10(magnitude)) - exponent + 1;
    bp_axis_ticks ticks = {};
    for (int i = 0; i < bp_max_ticks; i++) {
        double value = (first + i) * step;
        add_tick(&ticks, scale, value,
                 magnitude < 1e-4 || magnitude > 1e9
                     ? bp_figure_format(figure, "%.*g", digits, value)
                     : bp_figure_format(figure, "%.*f", exponent < 0 ? -exponent : 0, value));
    }
    return ticks;
}

static const char *format_power_of_ten(int exponent, bp_figure *figure) {
    static const char symbols[] = "-0123456789";
    static const char *const superscripts[] = {"⁻", "⁰", "¹", "²", "³", "⁴", "⁵", "⁶", "⁷", "⁸", "⁹"};
    char digits[12], text[48] = "10", *end = text + 2;
    snprintf(digits, sizeof digits, "%d", exponent);
    for (const char *digit = digits; *digit; digit++)
        end = stpcpy(end, superscripts[strchr(symbols, *digit) - symbols]);
    return bp_figure_format(figure, "%s", text);
}

static bp_axis_ticks compute_log_ticks(const bp_scale *scale, double target_count, bp_figure *figure) {
    static const int multiples[] = {1, 2, 5};
    double decades = log10(scale->high / scale->low);
    bool is_decimal = scale->low > 1e-4 && scale->high < 1e5;
    size_t ticks_per_decade = BP_COUNT(multiples);
    if (decades >= 2 && decades * (double)ticks_per_decade > target_count)
        ticks_per_decade = 1;
    int stride = (int)ceil(decades / target_count), first = stride * (int)floor(log10(scale->low) / stride);
    bp_axis_ticks ticks = {};
    for (int exponent = first; exponent <= log10(scale->high); exponent += stride)
        for (size_t i = 0; i < ticks_per_decade; i++) {
            double value = multiples[i] * pow(10, exponent);
            const char *power = format_power_of_ten(exponent, figure);
            add_tick(&ticks, scale, value,
                     is_decimal ? bp_figure_format(figure, "%g", value)
                     : i        ? bp_figure_format(figure, "%d×%s", multiples[i], power)
                                : power);
        }
    return ticks;
}

bp_axis_ticks bp_scale_compute_ticks(const bp_scale *scale, double target_count, bp_figure *figure) {
    target_count = bp_clamp(target_count, 3, bp_max_ticks / 2.0);
    /* Below a ratio of 5, the 1-2-5 sequence might give a single tick. */
    return scale->spacing == BP_LOGARITHMIC && scale->high > 5 * scale->low
               ? compute_log_ticks(scale, target_count, figure)
               : compute_linear_ticks(scale, target_count, figure);
}
