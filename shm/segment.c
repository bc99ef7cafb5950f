// Making, mapping and shutting a ring's segment, and the system calls that wake its ends.
#include "inside.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

// Without them a peer could cut the segment short, and our next access would raise SIGBUS.
enum { SEALS = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL };

static bool is_capacity(size_t bytes)
{
    return bytes >= BRAID_SMALLEST_RING_BYTES && bytes <= LARGEST_RING_BYTES && !(bytes & (bytes - 1));
}

braid_status braid_ring_handles_new(size_t bytes, braid_ring_handles *out, braid_error *error)
{
    const uint64_t magic = RING_MAGIC;
    bytes = bytes ? bytes : BRAID_RING_BYTES;
    *out = (braid_ring_handles){-1, -1};
    if (!is_capacity(bytes))
        return braid_fail(error, BRAID_ERR_INVALID, "a ring cannot have %zu bytes", bytes);
    const braid_ring_handles made = {memfd_create("braid-ring", MFD_CLOEXEC | MFD_ALLOW_SEALING),
                                     eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    if (made.segment < 0 || made.bell < 0 || ftruncate(made.segment, (off_t)(HEADER_BYTES + bytes)) != 0 ||
        pwrite(made.segment, &magic, sizeof magic, offsetof(ring_header, magic)) != sizeof magic ||
        fcntl(made.segment, F_ADD_SEALS, SEALS) != 0) {
        const braid_status status = braid_fail_system(error, "make", "a ring in shared memory");
        braid_ring_handles_free(made);
        return status;
    }
    *out = made;
    return BRAID_OK;
}

void braid_ring_handles_free(braid_ring_handles handles)
{
    if (handles.segment >= 0)
        close(handles.segment);
    if (handles.bell >= 0)
        close(handles.bell);
}

braid_status braid_ring_fail_damaged(const char *cause, braid_error *error)
{
    return braid_fail(error, BRAID_ERR_DATA, "a ring in shared memory is damaged: %s", cause);
}

braid_status braid_ring_map(braid_ring_handles handles, ring_view *out, braid_error *error)
{
    struct stat file;
    const int seals = fcntl(handles.segment, F_GET_SEALS);
    if (seals < 0 || (seals & SEALS) != SEALS || fstat(handles.segment, &file) != 0)
        return braid_ring_fail_damaged("it is not a sealed segment", error);
    const size_t size = (size_t)file.st_size;
    if (!is_capacity(size - HEADER_BYTES))
        return braid_ring_fail_damaged("its size is not one that a ring has", error);
    void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, handles.segment, 0);
    if (start == MAP_FAILED)
        return braid_fail_system(error, "map", "a ring in shared memory");
    *out = (ring_view){start, size - HEADER_BYTES, fcntl(handles.bell, F_DUPFD_CLOEXEC, 0)};
    if (out->bell >= 0)
        return BRAID_OK;
    const braid_status status = braid_fail_system(error, "keep", "a ring's bell");
    braid_ring_unmap(out);
    return status;
}

void braid_ring_unmap(ring_view *ring)
{
    if (!ring->header)
        return;
    munmap(ring->header, HEADER_BYTES + ring->capacity);
    if (ring->bell >= 0)
        close(ring->bell);
    ring->header = NULL;
}

void braid_bell_ring(int bell)
{
    (void)eventfd_write(bell, 1);
}

// R3, pairs with A3 in take_news().
void braid_ring_announce(const ring_view *ring)
{
    atomic_fetch_add_explicit(&ring->header->news, 1, memory_order_seq_cst);
    braid_bell_ring(ring->bell);
}

void braid_ring_await_quarter(const ring_view *ring, uint32_t seen, int64_t timeout_us)
{
    const struct timespec timeout = {timeout_us / BRAID_SECOND_US, timeout_us % BRAID_SECOND_US * 1000};
    syscall(SYS_futex, &ring->header->quarters, FUTEX_WAIT, seen, &timeout, NULL, 0);
}

// Either this sees `writer_waits`, or the writer sees the new `quarters` and what was consumed before it.
void braid_ring_free_quarter(const ring_view *ring)
{
    atomic_fetch_add_explicit(&ring->header->quarters, 1, memory_order_seq_cst);
    if (atomic_load_explicit(&ring->header->writer_waits, memory_order_seq_cst))
        syscall(SYS_futex, &ring->header->quarters, FUTEX_WAKE, 1, NULL, NULL, 0);
}

// The first reason stays.
void braid_ring_shut(braid_ring_handles handles, const char *reason)
{
    ring_view ring = {0};
    if (braid_ring_map(handles, &ring, NULL) != BRAID_OK || !ring.header)
        return;
    if (atomic_load_explicit(&ring.header->shut, memory_order_relaxed) != 1)
        (void)snprintf(ring.header->reason, sizeof ring.header->reason, "%s", reason);
    atomic_store_explicit(&ring.header->shut, 1, memory_order_release); // R4, pairs with A4.
    braid_ring_announce(&ring);
    braid_ring_free_quarter(&ring);
    braid_ring_unmap(&ring);
}

braid_status braid_ring_check(const ring_view *ring, braid_error *error)
{
    const uint32_t shut = atomic_load_explicit(&ring->header->shut, memory_order_acquire); // A4: the reason is whole.
    if (shut > 1 || atomic_load_explicit(&ring->header->magic, memory_order_relaxed) != RING_MAGIC)
        return braid_ring_fail_damaged("its header has been overwritten", error);
    if (!shut)
        return BRAID_OK;
    char reason[sizeof ring->header->reason + 1] = {0};
    memcpy(reason, ring->header->reason, sizeof ring->header->reason);
    return braid_fail(error, BRAID_ERR_STATE, "%s", *reason ? reason : "a ring in shared memory has been shut");
}
