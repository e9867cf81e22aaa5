/* Messages and the progress bar. Both use stderr, whose lock protects `bar`. */
#include "framework.h"
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

constexpr int bar_width = 24;
constexpr int default_terminal_width = 80;

constexpr double initial_delay_s = 0.5;
constexpr double redraw_interval_s = 0.1;

static struct {
    double start_s, next_draw_s, fraction;
    bool is_shown;
} bar;

static double get_monotonic_seconds() {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void clear_progress_bar() {
    if (bar.is_shown)
        fputs("\r\033[K", stderr);
    bar.is_shown = false;
}

char *sanitise_text(char *text) {
    for (char *character = text; *character; character++)
        *character = (unsigned char)*character < ' ' && *character != '\n' ? '?' : *character;
    return text;
}

void log_message(const char *format, ...) {
    char message[4 * BP_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    flockfile(stderr);
    clear_progress_bar();
    fprintf(stderr, "beampath: %s\n", sanitise_text(message));
    funlockfile(stderr);
}

void log_warning([[maybe_unused]] void *context, const char *message) { log_message("%s", message); }

static void draw_progress_bar(double fraction, double elapsed_s, const char *detail) {
    struct winsize terminal;
    int width = ioctl(STDERR_FILENO, TIOCGWINSZ, &terminal) == 0 && terminal.ws_col ? terminal.ws_col
                                                                                    : default_terminal_width;
    long remaining_s = lround(fmin(elapsed_s * (1 - fraction) / fraction, 1e6));
    char line[BP_MESSAGE_SIZE];
    int filled_width = (int)(fraction * bar_width);
    snprintf(line, sizeof line, "[%.*s%*s] %3.0f%%  %ld:%02ld left  %s", filled_width,
             "########################", bar_width - filled_width, "", floor(100 * fraction),
             remaining_s / 60, remaining_s % 60, detail ? detail : "");
    fprintf(stderr, "\r%.*s\033[K\r", width - 1, line);
    bar.is_shown = true;
}

static bool report_progress([[maybe_unused]] void *context, double fraction, const char *detail) {
    double now_s = get_monotonic_seconds();
    flockfile(stderr);
    if (fraction < bar.fraction) /* a new stage has started */
        bar.start_s = now_s;
    bar.fraction = fraction;
    if (fraction >= 1)
        clear_progress_bar();
    else if (fraction > 0 && now_s >= bar.next_draw_s) {
        draw_progress_bar(fraction, now_s - bar.start_s, detail);
        bar.next_draw_s = now_s + redraw_interval_s;
    }
    funlockfile(stderr);
    return true;
}

bp_progress start_progress_bar() {
    bar.start_s = get_monotonic_seconds();
    bar.next_draw_s = bar.start_s + initial_delay_s;
    return (bp_progress){isatty(STDERR_FILENO) ? report_progress : nullptr, nullptr};
}
