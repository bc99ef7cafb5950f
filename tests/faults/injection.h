/// Makes one call fail, or all from it on: an allocation, or a file call of Braid or of a library that it uses.
#pragma once

#include "tests/support/support.h"

typedef enum {
    FAULT_FILE,
    FAULT_HEAP,
    FAULT_PIECE, ///< As FAULT_HEAP, while arenas take each piece from the heap.
    FAULT_KINDS,
} fault_kind;

typedef struct {
    fault_kind kind;
    size_t number; ///< Of the call that fails, from 0. SIZE_MAX for none.
    bool lasts;
    void (*on_call)(size_t number); ///< May be NULL. For each call of this kind.
} fault;

/// Count calls from 0, and fail them as `plan` says; or go on doing so after a pause.
void faults_begin(fault plan);
void faults_resume(void);

/// Until they are resumed, calls work and are not counted.
void faults_pause(void);

/// Until the next pause every file call fails, so that the files stay as a killed process would leave them.
void faults_kill(void);
bool faults_have_killed(void);

/// The name of the first call that was made to fail, or NULL.
const char *faults_victim(void);

/// Count a call. Whether it is to fail.
bool fault_strikes(fault_kind kind, const char *name);

extern const braid_allocator faulty_allocator;
size_t faulty_allocator_live_bytes(void);
