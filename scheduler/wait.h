/// Ways for a thread to wait.
#pragma once

#include "base/base.h"

/// One turn of a spinning loop.
static inline void braid_relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/// One turn of a wait of unknown length: it spins at first, then yields, then sleeps for up to a millisecond.
void braid_back_off(unsigned turn);

/// Sleep while `*word` is `expected`, for at most `timeout_us` if that is not negative. It may return early.
void braid_futex_wait(_Atomic uint32_t *word, uint32_t expected, int64_t timeout_us);
void braid_futex_wake(_Atomic uint32_t *word);
