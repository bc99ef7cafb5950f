/// The control protocol on DIR/socket, and its client. Rows of writers and subscriptions go through rings instead.
///
/// Each side of a link starts with a greeting that holds its version. The client then sends one request at a time, and
/// the server answers each with any number of parts and one BRAID_SAY_DONE, all with the request's `id`. The server
/// never speaks unasked: it ends a channel with braid_ring_shut() or braid_ring_put_end().
#pragma once

#include "shm/shm.h"

enum {
    BRAID_PROTOCOL_VERSION = 1,
    BRAID_MAX_MESSAGE_BYTES = 64 << 20,
    BRAID_MAX_DESCRIPTORS = 8,
};

// ---- Messages

/// Before it acts on a request, the server takes all that the client's writers have published. It keeps their order by
/// marks: a client that turns from one writer to another first puts the next number of the connection on its ring.
typedef enum {
    /// `text`: statements. `folder`: absolute, for their relative paths. Parts: NOTICE, and HEADING and then ROWS for
    /// each statement that gives rows. With BRAID_ALLOWS_LIVE a bare SELECT of a live stream is not refused but
    /// answered with OPENED, as a subscription, and the statements go on.
    BRAID_ASK_EXEC = 1,
    /// `text`: a query or update. `name`: the format of the answer, as --format spells it. `folder`: as above. `body`:
    /// empty, or the `dataset` of braid_sparql_options. Parts: TEXT, NOTICE.
    BRAID_ASK_SPARQL,
    BRAID_ASK_WRITER, ///< `name`. Part: OPENED. On the ring, a watermark of BRAID_END_OF_TIME ends the stream.
    /// `name`; `text`: a condition, or empty. Part: OPENED. Once it is done no row is missed. With BRAID_MAY_SHARE, a
    /// subscription that has a condition gets a shared ring.
    BRAID_ASK_SUBSCRIBE,
    /// `number`: a channel. For a writer, DONE's `number` is how many of its rows the server has rejected, and NOTICEs
    /// may describe some. A subscription's ring first gets the results of the rows pushed so far.
    BRAID_ASK_CLOSE,
    /// Done when all results of the client's rows are in their rings. It fails with a failure that has stopped a query,
    /// sink or file since the client last asked. With BRAID_AWAITS_FILES, as braid_wait_for_files(). With a `name`,
    /// rows that a blocked sink holds up are waited for only if they are that entry's.
    BRAID_ASK_FLUSH,
    /// Parts: TEXT, which together are a JSON object. Its members `processes`, `sources`, `queries` and `sinks` are
    /// arrays of flat objects, each with a `name`, and with `waiting`: what it waits for, as a phrase, or null.
    /// `name`: empty, or a query whose `operators` are listed too.
    BRAID_ASK_STATUS,
    /// A row for braid_rejects that the client could not read. `name`: the stream. `folder`: the file. `number`: the
    /// line. `text`: the cause. `body`: its text. It has no answer.
    BRAID_TELL_REJECT,
    /// End the request `id` early, if it is still running. It has no answer of its own.
    BRAID_TELL_CANCEL,

    BRAID_SAY_DONE = 32, ///< `body`: empty, or a failure from braid_error_pack().
    BRAID_SAY_NOTICE,    ///< `text`.
    BRAID_SAY_TEXT,      ///< `body`: the next piece of the answer.
    BRAID_SAY_HEADING,   ///< `body`: from braid_heading_pack(). The rows that follow have it.
    BRAID_SAY_ROWS,      ///< `body`: from braid_rows_pack().
    /// `number`: the new channel. `body`: its heading. `descriptors`: its ring's segment and bell. `flags`: 0, or the
    /// number that a shared ring has on this connection.
    BRAID_SAY_OPENED,

    BRAID_FIRST_PRIVATE_KIND = 64, ///< From here on they are for links within a server.
} braid_message_kind;

enum { BRAID_ALLOWS_LIVE = 1, BRAID_AWAITS_FILES = 2, BRAID_MAY_SHARE = 4 };

/// A row on a shared ring is followed by two BIGINTs: its channel, and how many rows that was given before it, since
/// its worker started. A mark there is a channel that has ended, because its condition has failed.
enum { BRAID_SHARED_CHANNEL, BRAID_SHARED_NUMBER, BRAID_SHARED_WIDTH };

/// The schema of a shared ring for rows of `schema`. False if memory ran out.
bool braid_schema_share(braid_arena *arena, braid_schema schema, braid_schema *out);

typedef struct {
    const char *bytes;
    size_t length;
} braid_span;

static inline braid_span braid_span_of(const char *string)
{
    return (braid_span){string, string ? strlen(string) : 0};
}

/// Every kind has the same fields, and leaves those that it does not use zero. In a message that has been received,
/// each span is followed by a terminator.
typedef struct {
    uint32_t kind, flags;
    uint64_t id, number;
    braid_span name, folder, text, body;
    int descriptors[BRAID_MAX_DESCRIPTORS];
    size_t descriptor_count;
} braid_message;

/// What the rows of a result or a channel look like.
typedef struct {
    const char *name; ///< Of the stream, table or query, as declared. May be NULL.
    braid_schema schema;
    const char *const *paths; ///< For a writer: each column's PATH, or NULL. May be NULL as a whole.
    const char *timezone;     ///< For a writer: that of times without an offset. May be NULL.
    bool deletes, is_table, has_watermark;
} braid_heading;

/// Copy a schema and its names to an arena. False if memory ran out.
bool braid_schema_keep(braid_arena *arena, braid_schema schema, braid_schema *out);

/// These append to a body. Unpacking checks everything, and gives BRAID_ERR_DATA for a damaged one.
void braid_heading_pack(braid_buffer *out, const braid_heading *heading);
braid_status braid_heading_unpack(braid_span body, braid_arena *arena, braid_heading *out, braid_error *error);

/// Pack rows from `first` on, until the body holds about a megabyte. Returns the next row to pack.
size_t braid_rows_pack(braid_buffer *out, braid_schema schema, const braid_batch *batch, size_t first);
/// The batch points into the body and the arena.
braid_status braid_rows_unpack(braid_span body, braid_schema schema, braid_arena *arena, braid_batch *out,
                               braid_error *error);

void braid_error_pack(braid_buffer *out, const braid_error *failure);
/// The status of the failure, which is put in `out`; BRAID_OK for an empty body.
braid_status braid_error_unpack(braid_span body, braid_error *out);

// ---- Sockets. All are close-on-exec. DIR may be longer than a socket's address.

/// Listen on DIR/socket, which only its owner may open. What is there is replaced, so hold the folder's lock first.
/// The descriptor does not block.
braid_status braid_socket_listen(const char *folder, int *out, braid_error *error);
void braid_socket_remove(const char *folder);
braid_status braid_socket_connect(const char *folder, int *out, braid_error *error);

/// Append the folder that a server has by default: $BRAID_DIR, or `braid` in $XDG_STATE_HOME or ~/.local/state.
braid_status braid_default_folder(braid_buffer *out, braid_error *error);

// ---- Links

/// Messages over a connected Unix stream socket. Any threads may send at once; one at a time may receive.
typedef struct braid_link braid_link;

/// It takes the socket, also on failure, and sends the greeting.
braid_status braid_link_new(braid_memory *memory, int socket, braid_link **out, braid_error *error);
void braid_link_free(braid_link *link); ///< Accepts NULL.
int braid_link_socket(const braid_link *link);

/// Wait for the other side's greeting, and fail as braid_link_receive() does, which otherwise sees to it.
braid_status braid_link_greet(braid_link *link, int timeout_ms, braid_error *error);

/// Never waits: what the socket does not take now is kept, with copies of the descriptors. BRAID_ERR_IO: the peer has
/// gone. BRAID_ERR_LIMIT: the message is too large.
braid_status braid_link_send(braid_link *link, const braid_message *message, braid_error *error);

/// End an answer. `failure` is NULL for success.
braid_status braid_link_send_done(braid_link *link, uint64_t id, uint64_t number, const braid_error *failure,
                                  braid_error *error);

/// How many bytes are kept. While there are some, poll for POLLOUT and call braid_link_drain().
size_t braid_link_backlog(braid_link *link);

/// Send what is kept, waiting for at most `timeout_ms` if that is not negative. Running out of time is no failure.
braid_status braid_link_drain(braid_link *link, int timeout_ms, braid_error *error);

/// The next message, or one of kind 0 if none is whole within `timeout_ms` (negative: no limit). It reads no further
/// than that message, so the socket stays readable while there are more. The message and its descriptors last until
/// the next call; to keep a descriptor, duplicate it. BRAID_ERR_IO: the peer has gone. BRAID_ERR_DATA: it does not
/// speak the protocol. BRAID_ERR_INVALID: it speaks another version, and can tell that from our greeting.
braid_status braid_link_receive(braid_link *link, int timeout_ms, braid_message *out, braid_error *error);

// ---- The client

/// Threads: one at a time, but for braid_client_cancel() and braid_client_is_cut_off().
typedef struct braid_client braid_client;

/// `folder` is the server's --dir, or NULL for the default. `*out` is NULL on failure.
braid_status braid_client_connect(braid_memory *memory, const char *folder, braid_client **out, braid_error *error);
void braid_client_free(braid_client *client); ///< Accepts NULL.

/// A ring that the server has opened. All of it lasts for the call that it is given to.
typedef struct {
    uint64_t number;
    braid_heading heading;
    braid_ring_handles ring;
    uint32_t shared_ring; ///< Its number, if it is shared; or 0.
} braid_channel;

/// What to do with the parts of an answer. Each may be NULL. If one fails, the request is cancelled and fails so too.
typedef struct {
    braid_status (*on_heading)(void *user, const braid_heading *heading, braid_error *error); ///< Valid until the next.
    braid_status (*on_rows)(void *user, const braid_batch *batch, braid_error *error);
    braid_status (*on_text)(void *user, braid_span text, braid_error *error);
    braid_status (*on_channel)(void *user, const braid_channel *channel, braid_error *error);
    void (*on_notice)(void *user, const char *text);
    void (*on_idle)(void *user); ///< About every millisecond while nothing comes.
    void *user;
    uint64_t number; ///< Set to that of BRAID_SAY_DONE.
} braid_answer;

/// Send a request and take its answer. The `id` is filled in, and `folder` is made absolute for statements and SPARQL.
/// `answer` may be NULL. Once the server has gone, every call gives BRAID_ERR_IO.
braid_status braid_client_ask(braid_client *client, braid_message request, braid_answer *answer, braid_error *error);

/// Send a message that has no answer.
braid_status braid_client_tell(braid_client *client, const braid_message *message, braid_error *error);

/// Have the request that is being answered cancelled. Threads: any, and signal handlers.
void braid_client_cancel(braid_client *client);

/// A descriptor that is readable once the server has gone; whether it has; and the failure that says so.
int braid_client_lifeline(const braid_client *client);
bool braid_client_is_cut_off(const braid_client *client);
braid_status braid_client_fail_cut_off(const braid_client *client, braid_error *error);
