// A worker's signals.
#include "host.h"

#include <signal.h>
#include <unistd.h>

static const int crashes[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP};
static struct sigaction usual[NSIG];
static _Atomic(braid_watch *) to_nudge;
static volatile sig_atomic_t terminated;

static void on_termination(BRAID_UNUSED int number)
{
    braid_watch *watch = atomic_load(&to_nudge);
    terminated = 1;
    if (watch)
        braid_watch_nudge(watch); // NOLINT(bugprone-signal-handler): it is made for signal handlers.
}

// A fault happens again on return, and then meets the usual action with its details intact.
static void on_crash(int number, siginfo_t *details, BRAID_UNUSED void *context)
{
    const char *culprit = braid_flow_culprit();
    if (culprit && write(BRAID_LAST_WORDS_DESCRIPTOR, culprit, strlen(culprit) + 1) < 0)
        culprit = NULL;
    sigaction(number, &usual[number], NULL);
    if (details->si_code <= 0 || number == SIGTRAP)
        (void)raise(number);
}

// Ctrl-C reaches the whole process group, and it is the supervisor that stops the workers in the right order.
void braid_signals_catch(braid_watch *watch)
{
    if (atomic_exchange(&to_nudge, watch))
        return;
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = on_termination, .sa_flags = SA_RESTART}, NULL);
    static const int ignored[] = {SIGINT, SIGHUP, SIGPIPE, SIGXFSZ};
    for (size_t i = 0; i < BRAID_COUNT(ignored); i++)
        sigaction(ignored[i], &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
    for (size_t i = 0; i < BRAID_COUNT(crashes); i++)
        sigaction(crashes[i], &(struct sigaction){.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK},
                  &usual[crashes[i]]);
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
}

bool braid_signals_ask_to_stop(void)
{
    return terminated;
}
