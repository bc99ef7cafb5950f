#include "inside.h"

enum { CHECK_INTERVAL_US = 50 * 1000, LEAST_STEP_US = 1000 };

int64_t braid_flow_wall_us(const braid_flow *flow)
{
    const braid_clock *clock = &flow->options.clock;
    return clock->wall_us ? clock->wall_us(clock->user) : braid_wall_clock_us();
}

int64_t braid_flow_steady_us(const braid_flow *flow)
{
    const braid_clock *clock = &flow->options.clock;
    return clock->steady_us ? clock->steady_us(clock->user) : braid_steady_clock_ns() / 1000;
}

// It is the steady clock plus an offset that only grows. So it follows the wall clock forward, and runs on evenly when
// that is set back.
int64_t braid_flow_arrival_us(braid_flow *flow)
{
    const int64_t steady_us = braid_flow_steady_us(flow);
    int64_t offset_us = atomic_load_explicit(&flow->arrival_offset_us, memory_order_relaxed);
    if (steady_us - atomic_load_explicit(&flow->offset_checked_us, memory_order_relaxed) >= CHECK_INTERVAL_US) {
        atomic_store_explicit(&flow->offset_checked_us, steady_us, memory_order_relaxed);
        const int64_t wall_us = braid_flow_wall_us(flow), found_us = wall_us - braid_flow_steady_us(flow);
        while (found_us > offset_us + LEAST_STEP_US)
            if (atomic_compare_exchange_weak(&flow->arrival_offset_us, &offset_us, found_us))
                offset_us = found_us;
    }
    return steady_us + offset_us;
}

void braid_flow_keep_arrival_after(braid_flow *flow, int64_t time_us)
{
    const int64_t now_us = braid_flow_arrival_us(flow);
    if (time_us > now_us && time_us <= BRAID_LAST_TIME_US)
        atomic_fetch_add(&flow->arrival_offset_us, time_us - now_us);
}
