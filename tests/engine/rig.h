/// A runtime for tests, with a clock that they move, and its rows as lines of text.
#pragma once

#include "engine/engine.h"
#include "tests/support/support.h"

/// Where the clock starts: 2024-01-01T00:00:00Z.
#define START_US (INT64_C(1704067200) * BRAID_SECOND_US)

typedef struct {
    braid_runtime *runtime;
    braid_error error;
    braid_memory memory;
    braid_arena arena; ///< Holds every text that the calls below return.
    pthread_mutex_t lock;
    braid_buffer said, heard;
    _Atomic int64_t steady_us, wall_offset_us;
} rig;

/// It fills in the clock, and chooses one core if none is given.
rig *rig_open(braid_runtime_options options);
void rig_close(rig *self);

/// For cmocka: a test that gets an embedded rig as its state.
int rig_set_up(void **state);
int rig_tear_down(void **state);
#define rig_test(test) cmocka_unit_test_setup_teardown(test, rig_set_up, rig_tear_down)

/// Run statements, and give their rows as "1,a\n" and their notices as "! text\n". A TIMESTAMP is in seconds from the
/// start, and a deleted row begins with "-".
const char *run(rig *self, const char *format, ...) BRAID_PRINTF(2, 3);

/// The message with which statements fail, as they must.
const char *refusal(rig *self, braid_status status, const char *format, ...) BRAID_PRINTF(3, 4);

/// Subscribe. try_listen() leaves its failure in the rig's error.
braid_outlet *listen_to(rig *self, const char *name);
braid_status try_listen(rig *self, const char *name, braid_outlet **out);
braid_outlet *listen_where(rig *self, const char *name, const char *condition, const char *label);

/// The rows that subscriptions have had since the last call, as "name: 1,a\n". The first waits for files to end.
const char *heard(rig *self);
const char *heard_so_far(rig *self);

/// Both have heard the same, and `part` is in it.
void assert_heard_alike(rig *self, rig *model, const char *part);

/// The figures of a stream, table, query or sink.
braid_figures figures_of(rig *self, const char *name);

/// Let time pass, and move the watermarks that follow it.
void pass_time(rig *self, int64_t us);

/// A scratch file with this text.
const char *file_of(const char *name, const char *text);
