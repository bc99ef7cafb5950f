/// What the supervisor and a worker say to each other. Both are one program, so their structs go as they are.
///
/// A worker carries out orders one at a time, between two rows, and answers each as the server answers a client.
#pragma once

#include "server.h"

#include <sched.h>

/// How long rows that are held up, or a cluster that is out of reach, are waited for.
#define BRAID_PATIENCE_NS INT64_C(10000000000)

/// How long a node may take to join or leave, for which it may have to wait out the lease of another.
int64_t braid_node_terms_patience_ns(const braid_node_terms *terms);

/// The id of BRAID_ORDER_STOP, so that a worker which SIGTERM has stopped first has answered that too.
#define BRAID_STOP_ID UINT64_MAX

/// What a worker finds open.
enum {
    BRAID_ORDERS_DESCRIPTOR = 3,
    BRAID_REPORTS_DESCRIPTOR,    ///< For BRAID_ASK_STATUS and the notes, which get through while rows are held up.
    BRAID_LAST_WORDS_DESCRIPTOR, ///< A file for the name of the query in which it crashed.
};

typedef enum {
    /// `name`: its own. `folder`: for its checkpoints, or empty. `text`: a list of plug-ins. `body`: a braid_posting.
    BRAID_ORDER_BEGIN = BRAID_FIRST_PRIVATE_KIND,
    BRAID_ORDER_ADOPT, ///< `body`: the catalog, exported. `text`: a list of the entries that run there.
    /// The same, but `body` is an amendment to the catalog that it has. The answer's `number` is 1 if it owes a
    /// checkpoint.
    BRAID_ORDER_AMEND,
    /// Run all that its rings hold. The answer is a failure that has stopped something since the last drain, and its
    /// `number` has the flags below. With a `name`, rows that a blocked sink holds up are left unless they are that
    /// entry's.
    BRAID_ORDER_DRAIN,
    BRAID_ORDER_RELEASE, ///< End a hold, and start the files of the entries that `text` lists.
    BRAID_ORDER_OPEN,    ///< `number`: a channel. `name`, `text`: as in a subscription. `body`: a braid_channel_terms.
    BRAID_ORDER_CLOSE,   ///< `number`: a channel. The answer is that of BRAID_ASK_CLOSE.
    BRAID_ORDER_EXEC,    ///< `text` and `folder`: a statement.
    /// The same for a bare SELECT, which is only prepared. Parts: HEADING, whose `flags` are BRAID_ALLOWS_LIVE if it is
    /// live and whose `number` is its grain; and a TEXT for each mirror that it reads, with `name`, its shape as
    /// `number`, and its box, if it has one, as `body`.
    BRAID_ORDER_SELECT,
    BRAID_ORDER_FINISH, ///< Run that SELECT to its end.
    BRAID_ORDER_REJECT, ///< As BRAID_TELL_REJECT.
    /// What the reporting thread cannot read. Parts: a TEXT for each map, with `name`, its state as `folder`, its
    /// trouble as `text` and what it has fetched as `number`; and one with no name, whose `body` lists the chosen
    /// sources.
    BRAID_ORDER_GLANCE,
    BRAID_ORDER_JOIN,   ///< Be the node `name` of the cluster whose URL is `text`. `body`: a braid_node_terms.
    BRAID_ORDER_PACK,   ///< Write the state of the query `name` to the one descriptor.
    BRAID_ORDER_UNPACK, ///< Give it the state that is there.
    BRAID_ORDER_STOP,

    // Notes, which have no answer.
    BRAID_NOTE_LEAVING, ///< `name`: as in braid_runtime_expect_to_lose(), or empty.
    BRAID_NOTE_MEMORY,  ///< It has the largest query, and the other processes hold `number` bytes.
    /// `flags`: a braid_errand_kind. `descriptors`: a pipe, to which a braid_error is written when that is done.
    BRAID_NOTE_ERRAND,

    // Notes that the node answers with one TEXT.
    /// The answer's `number` is the edition of the cluster's declarations, or 0 until the node has joined. Unless that
    /// is the note's, its `body` lists each stream's name and then its statement.
    BRAID_NOTE_DECLARATIONS,
    BRAID_NOTE_CLUSTER, ///< The answer's `body` is members for the server's status, each after a comma.
} braid_order_kind;

/// What the node is waited for to do. All but NEWS fail with BRAID_ERR_IO once it has not been connected for ten
/// seconds, and with BRAID_ERR_INVALID if the cluster has refused it.
typedef enum {
    BRAID_ERRAND_START,   ///< As CONNECT, but it fails sooner once the reason is known, and else a lease later.
    BRAID_ERRAND_CONNECT, ///< Have its place in the cluster.
    BRAID_ERRAND_NEWS,    ///< Have declarations of another edition than the note's `number`.
    BRAID_ERRAND_DECLARE, ///< Have every node know the stream `name`, as the catalog has it.
    BRAID_ERRAND_DROP,    ///< Have every node forget it.
    BRAID_ERRAND_MARK,    ///< Have its readers' boxes in effect, and its rows at every node that wants them.
    BRAID_ERRAND_FLUSH,   ///< And then have run the rows that it has been delivered.
    BRAID_ERRAND_KINDS,
} braid_errand_kind;

enum {
    BRAID_DRAIN_HOLDS = 1,         ///< Take no more rows from files and clients until it is released.
    BRAID_AMENDS_ONLY_QUERIES = 1, ///< It opens no file or connection.
    BRAID_AMENDS_HOSTED = 2,       ///< Its list has only the entries that are new there.
    BRAID_FINISH_ANALYZES = 1,     ///< Give the plan and not the rows.
};

/// In the answer to a drain.
enum { BRAID_DRAIN_IS_READING = 1, BRAID_DRAIN_IS_HELD_UP = 2 };

/// A worker's share of the machine.
typedef struct {
    cpu_set_t cpus;
    size_t cores, memory_bytes;
    bool spin;
} braid_posting;

typedef enum {
    BRAID_CHANNEL_WRITER,       ///< From a client.
    BRAID_CHANNEL_SUBSCRIPTION, ///< To a client.
    BRAID_CHANNEL_MIRROR,       ///< From an entry to its mirror in another worker.
    BRAID_CHANNEL_REJECTS,      ///< From a worker to another's braid_rejects.
} braid_channel_kind;

/// How one end of a channel is to be opened.
///
/// After a crash an entry's count of rows is that of its checkpoint and its log, and a ring's is not. Comparing the two
/// shows the rows that will be repeated, and those that are lost. Between workers the counts are kept equal. A client's
/// ring counts from 0, so its end has a *base*: the entry's count less the ring's, which is the answer to the order.
typedef struct {
    braid_channel_kind kind;
    bool is_reader;
    uint64_t peer; ///< The session or worker at the other end. The rows of one peer keep their order across rings.
    int64_t grain_us;
    uint32_t shared_ring; ///< As in a braid_channel.
    bool may_pass_over;   ///< Its reader is not waited for without end.
    bool is_replayable;
    bool is_overlay, follows_overlay; ///< As in a braid_outline.
    bool after_loss;                  ///< This end was open in a worker that died.
    bool is_resumed;                  ///< The ring is new, but the entry has had rows through another before a restart.
    bool has_base, has_box;
    uint64_t base;
    braid_overlay_box box; ///< Of a bare SELECT that reads an overlay stream.
} braid_channel_terms;

/// On a ring between workers, a table's present rows stand between the first two of these marks, and the others say how
/// a `url` stream fares. Every other mark is a ticket: it comes before rows that follow those of another ring of the
/// same peer, and is greater than that one's.
///
/// On the ring of a `url` stream, the reader's flag is up while the mirror is read, and the writer's while the stream
/// is connected. So the successor of either end finds what the other has said.
enum { BRAID_MARK_REFILL = 1, BRAID_MARK_REFILLED, BRAID_MARK_CONNECTED, BRAID_MARK_DISCONNECTED };

#define BRAID_SPAN_OF(object) ((braid_span){(const char *)&(object), sizeof(object)})

static inline braid_span braid_span_in(const braid_buffer *buffer)
{
    return (braid_span){buffer->bytes, buffer->length};
}

// ---- Lists of names: each is followed by its terminator.

#define BRAID_EACH_LISTED(name, list) \
    for (const char *(name) = (list).bytes; (name) && (name) < (list).bytes + (list).length; (name) += strlen(name) + 1)

static inline void braid_list_add(braid_buffer *list, const char *name)
{
    braid_buffer_add(list, name, strlen(name) + 1);
}

// ---- answers.c

/// Where the parts of an answer go.
typedef struct {
    braid_status (*say)(void *user, const braid_message *part, braid_error *error);
    void *user;
    braid_memory *memory;
} braid_audience;

/// The script in a message's `text` and `folder`, whose rows and notices go to the audience.
braid_script braid_audience_script(braid_audience *audience, const braid_message *message);

/// As a script's `on_notice`, whose `user` is an audience.
void braid_audience_notify(const char *text, void *user);

/// Say a part whose body is a heading.
braid_status braid_audience_say_heading(const braid_audience *audience, braid_message part,
                                        const braid_heading *heading, braid_error *error);

/// The failure of a stream that is in the catalog, and no longer in the cluster.
braid_status braid_fail_undeclared(const char *stream, braid_error *error);

// ---- status_json.c

/// Begin an object of a list; and add a member, which is null if it is empty or not known.
void braid_status_open_object(braid_buffer *out, const char *name);
void braid_status_add_text(braid_buffer *out, const char *key, const char *text);
void braid_status_add_count(braid_buffer *out, const char *key, uint64_t count, bool is_known);

// ---- log.c

void braid_log_print(braid_logger *log, const char *format, ...) BRAID_PRINTF(2, 3);

/// Log a failure, with its hint, after `context`.
void braid_log_failure(braid_logger *log, const char *context, const braid_error *failure);

/// `lost` is 0 if the number is not known.
void braid_log_gap(braid_logger *log, const char *context, const char *stream, uint64_t lost);

// ---- launch.c

typedef struct {
    const char *name; ///< For a message.
    char *const *words;
    const int *inherited; ///< `count` descriptors, which it gets as its own from `first` on.
    int count, first;
} braid_launch;

braid_status braid_program_launch(const char *program, const braid_launch *launch, pid_t *out, braid_error *error);

/// As braid_runtime_new(), but a process that has just died is given a while to let go of the folder.
braid_status braid_runtime_take_over(const braid_runtime_options *options, int patience_ms, braid_runtime **out,
                                     braid_error *error);

// ---- report.c

/// What a worker says of an entry that runs there.
typedef struct {
    uint64_t key; ///< The hash of its name, by which a report's entries are sorted.
    braid_figures figures;
    double rows_per_second;
    uint64_t missed; ///< Rows that were lost on their way to it, or that its subscribers were passed over for.
} braid_entry_report;

typedef struct {
    size_t memory_bytes;
    braid_checkpoint_report checkpoints;
    BRAID_ARRAY(braid_entry_report) entries;
} braid_report;

void braid_report_pack(braid_buffer *out, const braid_report *report);
braid_status braid_report_unpack(braid_span body, braid_arena *arena, braid_report *out);

/// Of the units of an engine. False if memory ran out.
bool braid_report_list(braid_report *report, braid_figures_list units, braid_arena *arena);

/// NULL if it says nothing of that entry.
braid_entry_report *braid_report_find(const braid_report *report, const char *name);
