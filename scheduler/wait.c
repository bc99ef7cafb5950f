#include "wait.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { SPINNING_TURNS = 512, YIELDING_TURNS = 1024, LONGEST_NAP_US = 1000 };

void braid_back_off(unsigned turn)
{
    if (turn < SPINNING_TURNS)
        braid_relax();
    else if (turn < YIELDING_TURNS)
        sched_yield();
    else
        nanosleep(&(struct timespec){.tv_nsec = 1000L * BRAID_MIN(turn - YIELDING_TURNS + 10, LONGEST_NAP_US)}, NULL);
}

void braid_futex_wait(_Atomic uint32_t *word, uint32_t expected, int64_t timeout_us)
{
    const struct timespec timeout = {timeout_us / BRAID_SECOND_US, timeout_us % BRAID_SECOND_US * 1000};
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, expected, timeout_us < 0 ? NULL : &timeout, NULL, 0);
}

void braid_futex_wake(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}
