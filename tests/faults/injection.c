#include "injection.h"

#include <stdlib.h>

static _Atomic enum { PAUSED, COUNTING, KILLED } phase;
static fault planned;
static _Atomic size_t calls, live_bytes;
static _Atomic(const char *) victim;

#define LARGEST_BLOCK_BYTES (planned.kind == FAULT_PIECE ? 0 : (size_t)256 * 1024)
#include "base/arena.c" // NOLINT(bugprone-suspicious-include): it takes the place of the library's.

void faults_begin(fault plan)
{
    planned = plan;
    calls = 0;
    victim = NULL;
    faults_resume();
}

void faults_resume(void)
{
    phase = COUNTING;
}

void faults_pause(void)
{
    phase = PAUSED;
}

void faults_kill(void)
{
    phase = KILLED;
}

bool faults_have_killed(void)
{
    return phase == KILLED;
}

const char *faults_victim(void)
{
    return victim;
}

bool fault_strikes(fault_kind kind, const char *name)
{
    if (phase != COUNTING || (kind == FAULT_FILE) != (planned.kind == FAULT_FILE))
        return phase == KILLED && kind == FAULT_FILE;
    const size_t number = calls++;
    if (planned.on_call)
        planned.on_call(number);
    if (number == planned.number)
        victim = name;
    return number == planned.number || (planned.lasts && number > planned.number);
}

static void *allocate(BRAID_UNUSED void *user, size_t size)
{
    if (fault_strikes(FAULT_HEAP, "an allocation"))
        return NULL;
    live_bytes += size;
    return malloc(size);
}

static void release(BRAID_UNUSED void *user, void *block, size_t size)
{
    live_bytes -= size;
    free(block);
}

const braid_allocator faulty_allocator = {allocate, release, NULL};

size_t faulty_allocator_live_bytes(void)
{
    return live_bytes;
}
