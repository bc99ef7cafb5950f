/// The right to run a strand. Whoever has it also answers for the work that others leave while it is held, so a
/// thread that finds it taken never waits for it. Only the control thread does.
#pragma once

#include "wait.h"

typedef struct {
    _Atomic unsigned state;
} braid_token;

enum { BRAID_TOKEN_HELD = 1, BRAID_TOKEN_WORK_LEFT = 2, BRAID_TOKEN_WANTED = 4 };

// Every change of the state both acquires and releases. So a holder sees all that the holders before it did, and all
// the work that was left before it cleared WORK_LEFT.

static inline bool braid_token_try(braid_token *token)
{
    unsigned free = 0;
    return atomic_compare_exchange_strong_explicit(&token->state, &free, BRAID_TOKEN_HELD, memory_order_acq_rel,
                                                   memory_order_relaxed);
}

/// Say that work has been left. True if nobody held the token: the caller does now.
static inline bool braid_token_leave_work(braid_token *token)
{
    return !atomic_fetch_or_explicit(&token->state, BRAID_TOKEN_HELD | BRAID_TOKEN_WORK_LEFT, memory_order_acq_rel);
}

/// Let go, or pass the token to the control thread if it waits. False if the caller must look for work first.
static inline bool braid_token_release(braid_token *token)
{
    unsigned state = BRAID_TOKEN_HELD, next = 0;
    while (!atomic_compare_exchange_weak_explicit(&token->state, &state, next, memory_order_acq_rel,
                                                  memory_order_relaxed)) {
        if (state & BRAID_TOKEN_WANTED)
            next = state & ~(unsigned)BRAID_TOKEN_WANTED;
        else
            next = state & BRAID_TOKEN_WORK_LEFT ? BRAID_TOKEN_HELD : 0;
    }
    return state == BRAID_TOKEN_HELD || (state & BRAID_TOKEN_WANTED);
}

static inline bool braid_token_is_held(const braid_token *token)
{
    return atomic_load_explicit(&token->state, memory_order_relaxed) & BRAID_TOKEN_HELD;
}

/// False if the token has been passed to the caller meanwhile.
static inline bool braid_token_stop_wanting(braid_token *token)
{
    return atomic_fetch_and_explicit(&token->state, ~(unsigned)BRAID_TOKEN_WANTED, memory_order_acq_rel) &
           BRAID_TOKEN_WANTED;
}

/// Take the token, waiting for its holder's next release. False if the steady clock reaches the deadline first.
/// Threads: one at a time.
static inline bool braid_token_take(braid_token *token, int64_t deadline_ns)
{
    if (!atomic_fetch_or_explicit(&token->state, BRAID_TOKEN_HELD | BRAID_TOKEN_WANTED, memory_order_acq_rel)) {
        (void)braid_token_stop_wanting(token);
        return true;
    }
    for (unsigned turn = 0; atomic_load_explicit(&token->state, memory_order_acquire) & BRAID_TOKEN_WANTED; turn++) {
        if (turn % 16 == 15 && braid_steady_clock_ns() >= deadline_ns)
            return !braid_token_stop_wanting(token);
        braid_back_off(turn);
    }
    return true;
}
