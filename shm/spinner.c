// Spinning is right only while the peer has a core of its own, and a yield shows whether it has.
#include "inside.h"

#include <sched.h>

enum {
    UNBROKEN_SPIN_NS = 5 * 1000,
    LONE_YIELD_NS = 1500, // A yield that takes longer has let another thread run.
    HOGGED_YIELD_NS = 500 * 1000,
    HOGGED_FOR_NS = 100 * 1000 * 1000,
};

int64_t braid_spinner_start(spinner *self, int64_t now_ns)
{
    self->yield_after_ns = self->is_crowded ? now_ns : now_ns + UNBROKEN_SPIN_NS;
    return now_ns < self->hogged_until_ns ? now_ns : now_ns + SPIN_NS;
}

void braid_spinner_pause(spinner *self, int64_t *now_ns)
{
    const int64_t before_ns = *now_ns;
    const bool yields = before_ns >= self->yield_after_ns;
    if (yields)
        sched_yield();
    *now_ns = braid_steady_clock_ns(); // Which is pause enough.
    if (!yields)
        return;
    self->is_crowded = *now_ns - before_ns > LONE_YIELD_NS;
    if (!self->is_crowded)
        self->yield_after_ns = *now_ns + UNBROKEN_SPIN_NS;
    if (*now_ns - before_ns < HOGGED_YIELD_NS)
        return;
    const bool is_again = before_ns < self->hogged_until_ns + HOGGED_FOR_NS; // Once may be a stall of the machine.
    self->hogged_until_ns = *now_ns + (is_again ? HOGGED_FOR_NS : 0);
}
