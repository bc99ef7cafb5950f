/// Rows between processes: rings in shared memory, a way to wait on many of them, and noticing that a peer has died.
///
/// A ring has one writer and one reader, and lasts as long as someone holds its handles. Either end may be killed at
/// any instruction: the other is not blocked, no row is torn, and a successor that opens the same end goes on from
/// there. Neither end trusts what the other stores. An end belongs to one thread at a time.
#pragma once

#include "base/base.h"

#include <sys/types.h>

// ---- Handles

/// What is passed over a socket to share a ring: a sealed memfd, and an eventfd that wakes the reader.
typedef struct {
    int segment, bell;
} braid_ring_handles;

enum { BRAID_RING_BYTES = 256 * 1024, BRAID_SMALLEST_RING_BYTES = 4096 };

/// Make an empty ring. `bytes` is a power of two, or 0 for BRAID_RING_BYTES. Rows of any size pass through any ring.
braid_status braid_ring_handles_new(size_t bytes, braid_ring_handles *out, braid_error *error);
void braid_ring_handles_free(braid_ring_handles handles);

/// Shut a ring for good, as a third party or as either end. This never waits. The writer's calls then fail with
/// BRAID_ERR_STATE and `reason`; the reader gets what was published and then the same failure.
void braid_ring_shut(braid_ring_handles handles, const char *reason);

// ---- Writing

typedef struct braid_ring_writer braid_ring_writer;

typedef struct {
    braid_schema schema; ///< Its types are copied.
    bool after_loss;     ///< It succeeds a writer that may have lost rows. The reader is told.
    /// 0 to wait for room without end. Otherwise a reader that makes none in this time is passed over until it reads
    /// again: the calls succeed at once, and the reader is told how many rows it missed.
    int64_t stall_us;
    /// May be NULL. Asked before each wait for room, which lasts at most 50 ms. On false the call gives
    /// BRAID_ERR_LIMIT, and braid_ring_rows_written() says how far it got.
    bool (*keep_waiting)(void *user);
    void *user;
} braid_ring_writer_options;

/// The handles stay the caller's, who may free them at once. `*out` is NULL on failure.
braid_status braid_ring_writer_open(braid_memory *memory, braid_ring_handles handles,
                                    const braid_ring_writer_options *options, braid_ring_writer **out,
                                    braid_error *error);

/// Leaves the ring open for a successor. Accepts NULL.
void braid_ring_writer_free(braid_ring_writer *writer);

/// Each of these makes a system call only if the reader sleeps or the ring is full. BRAID_ERR_STATE: the ring is shut.
/// BRAID_ERR_DATA: the reader has damaged it. A batch's `stamps` may be NULL.
braid_status braid_ring_put_rows(braid_ring_writer *writer, const braid_value *rows, size_t count, braid_error *error);
braid_status braid_ring_put_batch(braid_ring_writer *writer, const braid_batch *batch, braid_error *error);
braid_status braid_ring_put_watermark(braid_ring_writer *writer, int64_t watermark_us, braid_error *error);
braid_status braid_ring_put_mark(braid_ring_writer *writer, uint64_t mark, braid_error *error);

/// Whether a put has had to wake the reader since the last call.
bool braid_ring_has_woken(braid_ring_writer *writer);

/// Tell the reader that an unknown number of rows may be missing here. This never waits. Threads: any.
void braid_ring_put_loss(const braid_ring_writer *writer);

/// No more will come. This never waits, and reaches a reader that has been passed over too.
void braid_ring_put_end(braid_ring_writer *writer);

/// Rows are numbered from 0, and a successor goes on with the numbers. One that replays sets them back, and the reader
/// drops the rows that it has had; one that sets them forward makes the reader count the gap.
uint64_t braid_ring_rows_written(const braid_ring_writer *writer);
void braid_ring_number_from(braid_ring_writer *writer, uint64_t next_row);

/// Fails, with the reason, if the ring has been shut or damaged before its reader took all rows. Threads: any.
braid_status braid_ring_check_delivery(const braid_ring_writer *writer, braid_error *error);

/// Threads: any.
uint64_t braid_ring_rows_passed_over(const braid_ring_writer *writer);

/// For reports. Threads: any.
typedef struct {
    bool is_waiting, is_passing_over;
    uint64_t rows_passed_over;
    uint64_t rows_written, rows_read; ///< As the ring says, so the peer may have set them.
    uint32_t reader_losses;           ///< How many readers have opened it `after_loss`.
} braid_ring_writer_state;

braid_ring_writer_state braid_ring_writer_look(const braid_ring_writer *writer);

// ---- Reading

typedef struct braid_ring_reader braid_ring_reader;

typedef struct {
    braid_schema schema; ///< Its types are copied.
    bool after_loss;     ///< It succeeds a reader that may have lost rows. The writer can see that.
    bool trusting;       ///< Check only what memory safety needs, and not that text is UTF-8, JSON is JSON, and so on.
    /// Leave a record in the ring until the next braid_ring_take(), so that a successor gets it again. Otherwise it is
    /// gone once it has been taken.
    bool keep_until_done;
} braid_ring_reader_options;

braid_status braid_ring_reader_open(braid_memory *memory, braid_ring_handles handles,
                                    const braid_ring_reader_options *options, braid_ring_reader **out,
                                    braid_error *error);
void braid_ring_reader_free(braid_ring_reader *reader); ///< Take it off its watch first. Accepts NULL.

typedef enum {
    BRAID_RECORD_NONE,      ///< Nothing is waiting.
    BRAID_RECORD_ROWS,      ///< As many as were waiting, up to a batch.
    BRAID_RECORD_WATERMARK, ///< `watermark_us`.
    BRAID_RECORD_MARK,      ///< `mark`: all that was put before it has been taken.
    BRAID_RECORD_GAP,       ///< `missed` rows are missing here; if that is 0, an unknown number may be.
    BRAID_RECORD_END,       ///< It comes once.
} braid_record_kind;

/// It points to the reader's private memory, which is valid until the next braid_ring_take().
typedef struct {
    braid_record_kind kind;
    braid_batch batch;       ///< A stamp has the row's flags and its number on the ring, but no time.
    const braid_value *rows; ///< The same rows, one after another, as braid_source_push() takes them.
    union {
        int64_t watermark_us;
        uint64_t mark, missed;
    };
} braid_record;

/// Never waits. BRAID_ERR_DATA: the writer has damaged the ring. BRAID_ERR_STATE: it is shut, and empty.
braid_status braid_ring_take(braid_ring_reader *reader, braid_record *out, braid_error *error);

/// To take all that has been published up to now, even from a writer that never pauses: note the horizon, and take
/// until BRAID_RECORD_NONE or until it has been passed.
uint64_t braid_ring_horizon(const braid_ring_reader *reader);
bool braid_ring_has_passed(const braid_ring_reader *reader, uint64_t horizon);

/// The number of the next row that it will give. A successor starts where the last reader stopped, unless it is told.
uint64_t braid_ring_rows_read(const braid_ring_reader *reader);
void braid_ring_expect(braid_ring_reader *reader, uint64_t next_row);

// ---- Flags

/// Each end has a flag that the other can look at. It is down in a new ring, and a successor finds it as it was left.
/// Setting it wakes nobody, and orders nothing. Threads: any.
void braid_ring_set_writer_flag(const braid_ring_writer *writer, bool is_up);
bool braid_ring_writer_flag(const braid_ring_reader *reader);
void braid_ring_set_reader_flag(const braid_ring_reader *reader, bool is_up);
bool braid_ring_reader_flag(const braid_ring_writer *writer);

// ---- Waiting

/// Lets one thread wait for many rings and descriptors. It spins briefly, yields if cores are short, and then sleeps.
typedef struct braid_watch braid_watch;

/// With `spin` it never sleeps.
braid_status braid_watch_new(braid_memory *memory, bool spin, braid_watch **out, braid_error *error);
void braid_watch_free(braid_watch *watch); ///< Accepts NULL.

braid_status braid_watch_add(braid_watch *watch, braid_ring_reader *reader, braid_error *error);
void braid_watch_remove(braid_watch *watch, braid_ring_reader *reader);

/// A descriptor to wait for until it is readable. While rings are busy it is looked at only about every millisecond.
braid_status braid_watch_add_descriptor(braid_watch *watch, int descriptor, braid_error *error);
void braid_watch_remove_descriptor(braid_watch *watch, int descriptor);

enum { BRAID_WOKEN_BY_RING = 1, BRAID_WOKEN_BY_NUDGE = 2, BRAID_WOKEN_BY_DESCRIPTOR = 4 };

/// Wait for at most `timeout_us`, if that is not negative. Gives the reasons, or 0 when the time is up.
unsigned braid_watch_wait(braid_watch *watch, int64_t timeout_us);

/// End the present wait, or else the next. Threads: any, and signal handlers.
void braid_watch_nudge(braid_watch *watch);

// ---- Peers

/// A descriptor that becomes readable when the process has died, whatever its children still hold open; or -1.
int braid_peer_watch(pid_t process);

/// The same for the process at the other end of a Unix socket. `process` may be NULL.
int braid_peer_watch_socket(int socket, pid_t *process);

/// False for -1.
bool braid_peer_has_died(int watch);
