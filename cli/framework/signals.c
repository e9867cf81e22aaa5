/* Termination by a signal. The handler wakes a dedicated thread, which saves the finished rows and ends the
 * process, however long the frames in progress would take. */
#include "framework.h"
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

constexpr size_t saver_stack_bytes = 1 << 20;

typedef enum run_state { IDLE, RUNNING, SAVING } run_state;

static _Atomic run_state state;
static atomic_int received_signal;
static bp_outputs *watched_outputs;
static sem_t save_request;

static void terminate_process(int signal_number) {
    bp_outputs_abandon(); // NOLINT(bugprone-signal-handler): it only calls unlink
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

/* A repeated signal does not abort the saving, because `timeout` and job schedulers send several. */
static void handle_interrupt(int signal_number) {
    run_state previous = RUNNING;
    if (atomic_compare_exchange_strong(&state, &previous, SAVING)) {
        received_signal = signal_number;
        sem_post(&save_request); // NOLINT(bugprone-signal-handler): async-signal-safe in POSIX
    } else if (previous == IDLE)
        terminate_process(signal_number);
}

static void report_partial_file(const char *path) {
    log_message("interrupted; the finished rows are in %s", path);
}

static void *save_and_terminate(void *) {
    while (sem_wait(&save_request) != 0)
        continue;
    bp_outputs_save_partial(watched_outputs, report_partial_file);
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, received_signal);
    pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
    terminate_process(received_signal);
    return nullptr;
}

static void install_handler(int signal_number, void (*handler)(int)) {
    if (signal(signal_number, handler) == SIG_IGN) /* as under nohup */
        signal(signal_number, SIG_IGN);
}

void install_signal_handlers() {
    const int interrupts[] = {SIGINT, SIGTERM, SIGHUP, SIGXCPU};
    for (size_t i = 0; i < sizeof interrupts / sizeof *interrupts; i++)
        install_handler(interrupts[i], handle_interrupt);
    install_handler(SIGQUIT, terminate_process);
    install_handler(SIGPIPE, terminate_process);
    signal(SIGXFSZ, SIG_IGN); /* the write fails instead, and is reported */
}

void enable_partial_results(bp_outputs *outputs) {
    watched_outputs = outputs;
    sem_init(&save_request, 0, 0);
    /* The thread inherits a full signal mask, so that handlers run on the threads that they must stop. */
    sigset_t all, saved_mask;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &saved_mask);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, saver_stack_bytes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    if (pthread_create(&(pthread_t){}, &attributes, save_and_terminate, nullptr) == 0)
        state = RUNNING;
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &saved_mask, nullptr);
}

void disable_partial_results() {
    run_state previous = RUNNING;
    atomic_compare_exchange_strong(&state, &previous, IDLE);
    if (previous == SAVING)
        for (;;)
            pause();
}
