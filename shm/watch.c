// One thread waits for many rings. Bells are watched for their edges, so nobody has to read them.
#include "inside.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { LOOKS_A_PAUSE = 8, BUSY_WAITS_A_GLANCE = 16, GLANCE_NS = 1000 * 1000, MILLISECOND_NS = 1000 * 1000 };

struct braid_watch {
    BRAID_ARRAY(braid_ring_reader *) readers;
    _Atomic bool is_nudged, is_asleep;
    bool spin;
    int poller, bell;
    size_t descriptors;
    unsigned busy_waits;
    int64_t next_glance_ns;
    spinner spinner;
    braid_memory *memory;
};

static braid_status listen_to(const braid_watch *watch, int descriptor, bool is_bell, braid_error *error)
{
    struct epoll_event event = {EPOLLIN | (is_bell ? EPOLLET : 0), {.u32 = is_bell ? 0 : BRAID_WOKEN_BY_DESCRIPTOR}};
    return epoll_ctl(watch->poller, EPOLL_CTL_ADD, descriptor, &event) == 0
               ? BRAID_OK
               : braid_fail_system(error, "wait for", "a ring in shared memory");
}

braid_status braid_watch_new(braid_memory *memory, bool spin, braid_watch **out, braid_error *error)
{
    braid_watch *watch = braid_allocate_lines(memory, sizeof *watch);
    *out = NULL;
    if (!watch)
        return braid_fail_memory(error);
    watch->memory = memory;
    watch->spin = spin;
    watch->poller = epoll_create1(EPOLL_CLOEXEC);
    watch->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    const braid_status status = watch->poller < 0 || watch->bell < 0
                                    ? braid_fail_system(error, "wait for", "a ring in shared memory")
                                    : listen_to(watch, watch->bell, true, error);
    if (status == BRAID_OK)
        *out = watch;
    else
        braid_watch_free(watch);
    return status;
}

void braid_watch_free(braid_watch *watch)
{
    if (!watch)
        return;
    if (watch->poller >= 0)
        close(watch->poller);
    if (watch->bell >= 0)
        close(watch->bell);
    braid_free((void *)watch->readers.items);
    braid_free(watch);
}

braid_status braid_watch_add(braid_watch *watch, braid_ring_reader *reader, braid_error *error)
{
    if (!braid_array_reserve(watch->memory, &watch->readers, watch->readers.count + 1))
        return braid_fail_memory(error);
    BRAID_TRY(listen_to(watch, braid_ring_view_of(reader)->bell, true, error));
    watch->readers.items[watch->readers.count++] = reader;
    return BRAID_OK;
}

void braid_watch_remove(braid_watch *watch, braid_ring_reader *reader)
{
    for (size_t i = 0; i < watch->readers.count; i++) {
        if (watch->readers.items[i] == reader) {
            epoll_ctl(watch->poller, EPOLL_CTL_DEL, braid_ring_view_of(reader)->bell, NULL);
            watch->readers.items[i] = watch->readers.items[--watch->readers.count];
            return;
        }
    }
}

braid_status braid_watch_add_descriptor(braid_watch *watch, int descriptor, braid_error *error)
{
    BRAID_TRY(listen_to(watch, descriptor, false, error));
    watch->descriptors++;
    return BRAID_OK;
}

void braid_watch_remove_descriptor(braid_watch *watch, int descriptor)
{
    watch->descriptors -= epoll_ctl(watch->poller, EPOLL_CTL_DEL, descriptor, NULL) == 0;
}

// Either the sleeper's last look sees the nudge, or this sees it asleep.
void braid_watch_nudge(braid_watch *watch)
{
    const int saved = errno;
    atomic_store_explicit(&watch->is_nudged, true, memory_order_seq_cst);
    if (atomic_load_explicit(&watch->is_asleep, memory_order_seq_cst))
        braid_bell_ring(watch->bell);
    errno = saved;
}

static inline unsigned look(braid_watch *watch)
{
    const bool is_nudged = atomic_load_explicit(&watch->is_nudged, memory_order_seq_cst) &&
                           atomic_exchange_explicit(&watch->is_nudged, false, memory_order_seq_cst);
    const unsigned reasons = is_nudged ? BRAID_WOKEN_BY_NUDGE : 0;
    for (size_t i = 0; i < watch->readers.count; i++)
        if (braid_ring_is_ready(watch->readers.items[i]))
            return reasons | BRAID_WOKEN_BY_RING;
    return reasons;
}

static unsigned poll_descriptors(const braid_watch *watch, int timeout_ms)
{
    struct epoll_event events[32];
    unsigned reasons = 0;
    for (int i = epoll_wait(watch->poller, events, BRAID_COUNT(events), timeout_ms); i > 0; i--)
        reasons |= events[i - 1].data.u32;
    return reasons;
}

static unsigned glance_at_descriptors(braid_watch *watch, int64_t now_ns)
{
    if (!watch->descriptors || now_ns < watch->next_glance_ns)
        return 0;
    watch->next_glance_ns = now_ns + GLANCE_NS;
    return poll_descriptors(watch, 0);
}

static void set_asleep(braid_watch *watch, bool asleep)
{
    atomic_store_explicit(&watch->is_asleep, asleep, memory_order_seq_cst);
    for (size_t i = 0; i < watch->readers.count; i++)
        braid_ring_set_asleep(watch->readers.items[i], asleep);
}

static unsigned sleep_for(braid_watch *watch, int64_t duration_ns)
{
    set_asleep(watch, true);
    unsigned reasons = look(watch);
    if (!reasons)
        reasons = poll_descriptors(watch, (int)BRAID_MIN((duration_ns - 1) / MILLISECOND_NS + 1, INT32_MAX));
    set_asleep(watch, false);
    return reasons | look(watch);
}

static unsigned wait_idle(braid_watch *watch, int64_t timeout_us)
{
    int64_t now_ns = braid_steady_clock_ns();
    const int64_t end_ns = timeout_us < 0 || timeout_us > INT64_MAX / 4000 ? INT64_MAX : now_ns + timeout_us * 1000;
    const int64_t spin_until_ns = braid_spinner_start(&watch->spinner, now_ns);
    unsigned reasons = glance_at_descriptors(watch, now_ns);
    while (!reasons && now_ns < end_ns) {
        if (!watch->spin && now_ns >= spin_until_ns) {
            reasons = sleep_for(watch, end_ns - now_ns);
            now_ns = reasons ? now_ns : braid_steady_clock_ns();
            continue;
        }
        for (unsigned i = 0; i < LOOKS_A_PAUSE; i++)
            if ((reasons = look(watch)))
                return reasons;
        braid_spinner_pause(&watch->spinner, &now_ns);
        reasons = glance_at_descriptors(watch, now_ns);
    }
    return reasons;
}

unsigned braid_watch_wait(braid_watch *watch, int64_t timeout_us)
{
    const unsigned reasons = look(watch);
    if (!reasons)
        return wait_idle(watch, timeout_us);
    if (!watch->descriptors || ++watch->busy_waits % BUSY_WAITS_A_GLANCE)
        return reasons;
    return reasons | glance_at_descriptors(watch, braid_steady_clock_ns());
}
