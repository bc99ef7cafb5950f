/// The pump reads files into their sources, earliest row first, and keeps the clocks' watermarks moving.
#pragma once

#include "io/io.h"
#include "source.h"

typedef struct braid_pump braid_pump;

typedef struct {
    braid_unit *source;
    braid_reader *reader;    ///< Borrowed until the feed has ended or is removed.
    double speed;            ///< 1 for real time; 0 for as fast as possible.
    bool follow;             ///< It never ends, so the other files do not wait for it.
    bool leave_open;         ///< The end of the file is not the end of its source.
    size_t read_time_column; ///< Where the source's time is among the file's columns; past them if it is not.
    void (*on_notice)(void *user, const char *text); ///< For the reader's late ones. May be NULL.
    void *user;
} braid_feed_spec;

/// NULL if memory or descriptors ran out.
braid_pump *braid_pump_new(braid_flow *flow);
void braid_pump_free(braid_pump *pump);

/// Of rows with equal times, that of the source with the lower `order` goes first.
braid_status braid_pump_add(braid_pump *pump, const braid_feed_spec *spec);
void braid_pump_remove(braid_pump *pump, const braid_unit *source);

/// How long to wait before the next turn, and on what.
typedef struct {
    bool idle; ///< Every feed has ended.
    int timeout_ms;
    bool is_held; ///< No turn was taken, so a feed that is readable does not end the wait.
} braid_pump_outlook;

/// Admit what can be had now, up to some thousands of rows. A feed that fails is removed without ending its source,
/// and its error is returned. Threads: one at a time, for this and all above; it need not be the control thread.
braid_status braid_pump_turn(braid_pump *pump, braid_pump_outlook *outlook, braid_error *error);

/// Sleep as the last turn asked, until a feed is readable, or until woken or signalled. It touches no feed.
void braid_pump_wait(braid_pump *pump, braid_pump_outlook outlook);

/// End that sleep. Threads: any, and signal handlers.
void braid_pump_wake(braid_pump *pump);

/// Whether a source's rows can still be of use. Unless there is `more_to_come`, its sinks rest. Threads: as for a turn.
bool braid_source_is_needed(braid_unit *source, bool more_to_come);

/// Whether it has a feed that will end.
bool braid_pump_has_finite_feeds(const braid_pump *pump);

/// Over the regular files that it has had.
braid_read_progress braid_pump_progress(const braid_pump *pump);
