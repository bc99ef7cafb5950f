/// Braid: a stream engine that uses more cores to answer one row sooner.
///
/// A call that can fail returns a status, and on failure fills `error`, which may be NULL. The library prints nothing,
/// and leaves the host's signals, locale, time zone and thread affinity alone.
///
/// Inside a callback only the calls on rows and on open writers work. The others give BRAID_ERR_STATE.
#ifndef BRAID_BRAID_H
#define BRAID_BRAID_H

#include <braid/plugin.h>
#include <braid/types.h>

#define BRAID_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

typedef struct braid_engine braid_engine;
typedef struct braid_writer braid_writer;
typedef struct braid_subscription braid_subscription;
typedef struct braid_row braid_row;

/// The library's version, such as "0.1.0".
BRAID_API const char *braid_version(void);

// ---- The engine -----------------------------------------------------------------------------------------------------

/// Zero is the default of every field but `size`.
typedef struct {
    size_t size; ///< sizeof(braid_options), as the caller compiled it.
    /// How many cores to use; 0 for all that the process may. The thread that pushes counts as one, so 1 starts no
    /// worker.
    size_t cores;
    size_t memory_bytes;              ///< Past this the largest query is stopped. 0 for half of what the machine has.
    const braid_allocator *allocator; ///< Borrowed until the engine is closed.
    bool queued;                      ///< Always hand a pushed row to a worker. Every core then has one.
    bool spin;                        ///< Keep idle workers from sleeping.
    bool reserved[6];
    /// Where to keep checkpoints, and to resume from; NULL to keep nothing. One engine owns a folder at a time.
    const char *directory;
} braid_options;

/// Start an engine in this process. `options` is copied, and may be NULL. The caller owns `*out`, which is NULL on
/// failure, and releases it with braid_close().
BRAID_API braid_status braid_open(const braid_options *options, braid_engine **out, braid_error *error);

/// Attach to the server whose `--dir` is `directory`; NULL for the default one. The same calls then drive it, through
/// shared memory. Once the server has gone they give BRAID_ERR_IO: close the engine, and connect again.
BRAID_API braid_status braid_connect(const char *directory, braid_engine **out, braid_error *error);

/// Deliver the results of the rows pushed so far, and release the engine with its writers and subscriptions. Open
/// windows are not closed: end their streams first for that. Accepts NULL. No other thread may be using the engine.
BRAID_API braid_status braid_close(braid_engine *engine);

/// Run statements, in order, up to the first that is refused. Each acts after every row pushed before it. Threads: any.
BRAID_API braid_status braid_exec(braid_engine *engine, const char *sql, braid_error *error);

/// `row` is valid only during the call. One callback never runs twice at once, but it may run on any thread.
typedef void braid_row_callback(const braid_row *row, void *user);

/// Either callback may be NULL.
typedef struct {
    size_t size;                ///< sizeof(braid_listener), as the caller compiled it.
    braid_row_callback *on_row; ///< For each row of a SELECT, SHOW, DESCRIBE or EXPLAIN.
    void (*on_notice)(const char *text, void *user);
    void *user;
} braid_listener;

/// braid_exec(), with the statements' rows and notices, which all come before it returns. So a SELECT here reads only
/// files and tables: for a live one, create a query and subscribe.
BRAID_API braid_status braid_exec_with(braid_engine *engine, const char *sql, const braid_listener *listener,
                                       braid_error *error);

/// Wait until every result of the rows pushed so far has been delivered. If a query, sink or file has been stopped by
/// a failure since the last call, or a server's worker has been restarted and may have lost rows, this gives that
/// failure. Threads: any.
BRAID_API braid_status braid_flush(braid_engine *engine, braid_error *error);

/// Wait until the files that sinks and subscriptions have started are read to their ends, and then flush. A file that
/// is followed has no end, and is not waited for. Threads: any.
BRAID_API braid_status braid_wait_for_files(braid_engine *engine, braid_error *error);

/// Make a C function callable from queries that are created afterwards. `function` is copied. A server
/// takes functions only from plug-ins. Threads: any.
BRAID_API braid_status braid_register_function(braid_engine *engine, const braid_function *function,
                                               braid_error *error);

/// The same for all that a plug-in describes, which is borrowed until the engine is closed; and for the plug-in that a
/// shared library exports. Threads: any.
BRAID_API braid_status braid_register_plugin(braid_engine *engine, const braid_plugin *plugin, braid_error *error);
BRAID_API braid_status braid_load_plugin(braid_engine *engine, const char *path, braid_error *error);

// ---- Writing --------------------------------------------------------------------------------------------------------

/// Open a way into a stream or table that has no `path`. A stream may have many writers; a writer belongs to one thread
/// at a time. Its columns are those that are not computed, numbered from 0 as declared.
BRAID_API braid_status braid_writer_open(braid_engine *engine, const char *name, braid_writer **out,
                                         braid_error *error);

/// Accepts NULL.
BRAID_API braid_status braid_writer_close(braid_writer *writer);

/// Set a column of the next row; one that is not set is NULL. A wrong column, type or value gives BRAID_ERR_INVALID,
/// and makes the next braid_push() fail with the reason, so it is enough to check that.
BRAID_API braid_status braid_set_bool(braid_writer *writer, size_t column, bool value);
BRAID_API braid_status braid_set_int(braid_writer *writer, size_t column, int64_t value); ///< BIGINT or DOUBLE.
BRAID_API braid_status braid_set_double(braid_writer *writer, size_t column, double value);
BRAID_API braid_status braid_set_timestamp(braid_writer *writer, size_t column, int64_t time_us); ///< Since 1970, UTC.
BRAID_API braid_status braid_set_interval(braid_writer *writer, size_t column, int64_t length_us);

/// For TEXT, BYTES, JSON, and GEOMETRY as WKT. The bytes are copied.
BRAID_API braid_status braid_set_text(braid_writer *writer, size_t column, const char *bytes, size_t length);

/// Push the row, and start a new one. If the stream is idle the row runs on this thread, callbacks included. Otherwise
/// it is queued, which waits while the queue is full. From a callback it is always queued, and never waits;
/// if that overfills a queue, pushes from outside callbacks wait until it has been worked off.
/// A callback may run on another thread, so unless `cores` is 1 and nothing is `queued`, give it a writer of its own.
BRAID_API braid_status braid_push(braid_writer *writer, braid_error *error);

/// Push `count` rows that lie one after another, each with a value for every column. They are checked first, and are
/// pushed all or none; only a want of memory can stop them part of the way. They are not used after the call.
BRAID_API braid_status braid_push_batch(braid_writer *writer, const braid_value *rows, size_t count,
                                        braid_error *error);

/// Move the stream's watermark: no later row will be earlier than this. The stream must have a WATERMARK.
BRAID_API braid_status braid_advance(braid_writer *writer, int64_t time_us, braid_error *error);

/// End the stream for all its writers, which closes its windows.
BRAID_API braid_status braid_end_stream(braid_writer *writer, braid_error *error);

// ---- Reading --------------------------------------------------------------------------------------------------------

/// Have `callback` called for each later row of a stream or query; `braid_rejects` is one. Threads: any.
BRAID_API braid_status braid_subscribe(braid_engine *engine, const char *name, braid_row_callback *callback, void *user,
                                       braid_subscription **out, braid_error *error);

/// The same for the rows that meet `condition`, which is SQL as after WHERE; NULL or "" for all. Thousands of these
/// cost little. A connection's that read one name share a ring, so if one of their callbacks stalls they all do.
BRAID_API braid_status braid_subscribe_where(braid_engine *engine, const char *name, const char *condition,
                                             braid_row_callback *callback, void *user, braid_subscription **out,
                                             braid_error *error);

/// Release a subscription, after it has had the rows pushed so far. Its callback does not run again. Accepts NULL.
BRAID_API braid_status braid_unsubscribe(braid_subscription *subscription);

/// Run the callbacks of a connection's waiting rows on this thread, after waiting for some for at most `timeout_us`, or
/// without limit if that is negative. Until the first call they run on a thread of the library. From then on they run
/// only here, and inside calls that wait for the server. It fails when the server has gone or has ended a subscription.
/// An embedded engine runs callbacks where the rows run, so there this only waits for a moment. Threads: one at a time.
BRAID_API braid_status braid_poll(braid_engine *engine, int64_t timeout_us, braid_error *error);

/// How many rows a server has passed over just before this one, because the subscriber had stalled.
BRAID_API uint64_t braid_missed(const braid_row *row);

/// Whether rows may be missing just before this one: those, or an unknown number because a worker was restarted or a
/// cluster has lost a node or its connection.
BRAID_API bool braid_follows_gap(const braid_row *row);

BRAID_API size_t braid_column_count(const braid_row *row);
BRAID_API const char *braid_column_name(const braid_row *row, size_t column); ///< NULL past the last.
BRAID_API braid_type braid_column_type(const braid_row *row, size_t column);

/// Whether the row withdraws an earlier one, as under EMIT CHANGES.
BRAID_API bool braid_is_delete(const braid_row *row);

/// Past the last column, every value is NULL. A NULL, or a value of another type, reads as zero, false or NULL.
BRAID_API bool braid_is_null(const braid_row *row, size_t column);
BRAID_API bool braid_get_bool(const braid_row *row, size_t column);

/// The first also reads a TIMESTAMP or INTERVAL, in microseconds, and the second a BIGINT.
BRAID_API int64_t braid_get_int(const braid_row *row, size_t column);
BRAID_API double braid_get_double(const braid_row *row, size_t column);

/// The bytes of a TEXT, BYTES, JSON or GEOMETRY. They have no terminator.
BRAID_API const char *braid_get_text(const braid_row *row, size_t column, size_t *length);

BRAID_API braid_value braid_get_value(const braid_row *row, size_t column);

#ifdef __cplusplus
}
#endif

#endif
