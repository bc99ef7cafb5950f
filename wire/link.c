// Messages on a socket. Both ends are on one machine, so frames are in its byte order.
#include "wire.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

enum { SPAN_COUNT = 4, READ_STEP_BYTES = 1 << 20, KEPT_BUFFER_BYTES = 64 * 1024 };

// The one thing that no version may change.
typedef struct {
    char magic[8];
    uint64_t version;
} greeting;

static const greeting our_greeting = {{'B', 'R', 'A', 'I', 'D', 'I', 'P', 'C'}, BRAID_PROTOCOL_VERSION};

// It is followed by its spans, each with a terminator. Descriptors travel with its first byte.
typedef struct {
    uint16_t kind, descriptor_count;
    uint32_t flags;
    uint64_t id, number;
    uint32_t lengths[SPAN_COUNT];
} frame;

typedef struct {
    int items[BRAID_MAX_DESCRIPTORS];
    size_t count;
} descriptor_set;

typedef union {
    struct cmsghdr alignment;
    char bytes[CMSG_SPACE(sizeof(int) * BRAID_MAX_DESCRIPTORS)];
} control_space;

// A message that the socket has not yet taken.
typedef struct parcel {
    struct parcel *next;
    descriptor_set descriptors;
    size_t length, sent;
    char bytes[];
} parcel;

struct braid_link {
    braid_memory *memory;
    int socket;

    pthread_mutex_t sending; // Guards these three.
    parcel *first, *last;
    size_t backlog;

    braid_buffer incoming; // The message so far.
    descriptor_set received;
    bool is_greeted, is_delivered;
};

static void close_descriptors(descriptor_set *set)
{
    while (set->count)
        close(set->items[--set->count]);
}

static void empty_incoming(braid_link *link)
{
    close_descriptors(&link->received);
    link->incoming.length = 0;
    link->is_delivered = false;
    if (link->incoming.capacity > KEPT_BUFFER_BYTES)
        braid_buffer_fini(&link->incoming);
}

static void free_parcel(parcel *done)
{
    close_descriptors(&done->descriptors);
    braid_free(done);
}

static braid_status fail_gone(braid_error *error)
{
    return braid_fail(error, BRAID_ERR_IO, "the connection has been closed");
}

// Returns false if the time is up. `deadline_ns` is negative for none.
static bool await(const braid_link *link, short events, int64_t deadline_ns)
{
    const int64_t left_ns = deadline_ns - braid_steady_clock_ns();
    if (deadline_ns >= 0 && left_ns <= 0)
        return false;
    poll(&(struct pollfd){link->socket, events, 0}, 1, deadline_ns < 0 ? -1 : (int)((left_ns + 999999) / 1000000));
    return true;
}

static int64_t deadline_in(int timeout_ms)
{
    return timeout_ms < 0 ? -1 : braid_steady_clock_ns() + timeout_ms * INT64_C(1000000);
}

// ---- Sending

static ssize_t send_parcel(int socket, parcel *next)
{
    control_space control = {0};
    const size_t size = next->descriptors.count * sizeof(int);
    struct msghdr header = {.msg_iov = &(struct iovec){next->bytes + next->sent, next->length - next->sent},
                            .msg_iovlen = 1};
    if (size) {
        control.alignment = (struct cmsghdr){CMSG_LEN(size), SOL_SOCKET, SCM_RIGHTS};
        memcpy(control.bytes + CMSG_LEN(0), next->descriptors.items, size);
        header.msg_control = &control;
        header.msg_controllen = CMSG_SPACE(size);
    }
    return sendmsg(socket, &header, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static braid_status send_backlog(braid_link *link, braid_error *error)
{
    for (parcel *next = link->first; next; next = link->first) {
        const ssize_t sent = send_parcel(link->socket, next);
        if (sent < 0)
            return errno == EAGAIN || errno == EINTR ? BRAID_OK : fail_gone(error);
        close_descriptors(&next->descriptors);
        next->sent += (size_t)sent;
        link->backlog -= (size_t)sent;
        if (next->sent == next->length) {
            link->first = next->next;
            free_parcel(next);
        }
    }
    return BRAID_OK;
}

// `added` may be NULL.
static braid_status post(braid_link *link, parcel *added, braid_error *error)
{
    pthread_mutex_lock(&link->sending);
    if (added) {
        *(link->first ? &link->last->next : &link->first) = added;
        link->last = added;
        link->backlog += added->length;
    }
    const braid_status status = send_backlog(link, error);
    pthread_mutex_unlock(&link->sending);
    return status;
}

static parcel *new_parcel(const braid_link *link, size_t length)
{
    parcel *made = braid_allocate_raw(link->memory, sizeof *made + length);
    if (made)
        *made = (parcel){.length = length};
    return made;
}

static braid_status enclose(parcel *into, const braid_message *message, braid_error *error)
{
    for (size_t i = 0; i < message->descriptor_count; i++) {
        const int copy = fcntl(message->descriptors[i], F_DUPFD_CLOEXEC, 0);
        if (copy < 0) {
            const braid_status status = braid_fail_system(error, "pass on", "a descriptor");
            free_parcel(into);
            return status;
        }
        into->descriptors.items[into->descriptors.count++] = copy;
    }
    return BRAID_OK;
}

braid_status braid_link_send(braid_link *link, const braid_message *message, braid_error *error)
{
    const braid_span spans[SPAN_COUNT] = {message->name, message->folder, message->text, message->body};
    frame head = {(uint16_t)message->kind, (uint16_t)message->descriptor_count,
                  message->flags,          message->id,
                  message->number,         {0}};
    size_t length = sizeof head;
    for (size_t i = 0; i < SPAN_COUNT; i++) {
        head.lengths[i] = (uint32_t)spans[i].length;
        length += spans[i].length + 1;
    }
    if (length > BRAID_MAX_MESSAGE_BYTES || message->descriptor_count > BRAID_MAX_DESCRIPTORS)
        return braid_fail(error, BRAID_ERR_LIMIT, "a message is larger than the limit of 64 MiB");
    parcel *made = new_parcel(link, length);
    if (!made)
        return braid_fail_memory(error);
    char *next = mempcpy(made->bytes, &head, sizeof head);
    for (size_t i = 0; i < SPAN_COUNT; i++) {
        next = spans[i].length ? mempcpy(next, spans[i].bytes, spans[i].length) : next;
        *next++ = '\0';
    }
    BRAID_TRY(enclose(made, message, error));
    return post(link, made, error);
}

braid_status braid_link_send_done(braid_link *link, uint64_t id, uint64_t number, const braid_error *failure,
                                  braid_error *error)
{
    braid_buffer body = {.memory = link->memory};
    if (failure)
        braid_error_pack(&body, failure);
    const braid_message done = {.kind = BRAID_SAY_DONE, .id = id, .number = number, .body = {body.bytes, body.length}};
    const braid_status status = body.failed ? braid_fail_memory(error) : braid_link_send(link, &done, error);
    braid_buffer_fini(&body);
    return status;
}

size_t braid_link_backlog(braid_link *link)
{
    pthread_mutex_lock(&link->sending);
    const size_t backlog = link->backlog;
    pthread_mutex_unlock(&link->sending);
    return backlog;
}

braid_status braid_link_drain(braid_link *link, int timeout_ms, braid_error *error)
{
    const int64_t deadline_ns = deadline_in(timeout_ms);
    do
        BRAID_TRY(post(link, NULL, error));
    while (braid_link_backlog(link) && await(link, POLLOUT, deadline_ns));
    return BRAID_OK;
}

// ---- Receiving

static braid_status fail_foreign(const char *cause, braid_error *error)
{
    return braid_fail(error, BRAID_ERR_DATA, "the other side does not speak Braid's protocol: %s", cause);
}

static braid_status keep_descriptors(braid_link *link, struct msghdr *header, braid_error *error)
{
    bool too_many = false;
    for (struct cmsghdr *part = CMSG_FIRSTHDR(header); part; part = CMSG_NXTHDR(header, part)) {
        const bool has_some = part->cmsg_level == SOL_SOCKET && part->cmsg_type == SCM_RIGHTS;
        for (size_t at = 0; has_some && CMSG_LEN(at) < part->cmsg_len; at += sizeof(int)) {
            int descriptor;
            memcpy(&descriptor, CMSG_DATA(part) + at, sizeof descriptor);
            too_many |= link->received.count == BRAID_MAX_DESCRIPTORS;
            if (too_many)
                close(descriptor);
            else
                link->received.items[link->received.count++] = descriptor;
        }
    }
    if (header->msg_flags & MSG_CTRUNC)
        return braid_fail(error, BRAID_ERR_IO, "cannot take the descriptors of a message: too many files are open");
    return too_many ? fail_foreign("it sends too many descriptors", error) : BRAID_OK;
}

// Read until `incoming` holds `wanted` bytes or the time is up. Memory is taken as bytes come, not as promised.
static braid_status fill(braid_link *link, size_t wanted, int64_t deadline_ns, braid_error *error)
{
    while (link->incoming.length < wanted) {
        const size_t step = BRAID_MIN(wanted - link->incoming.length, READ_STEP_BYTES);
        struct iovec room = {braid_buffer_room(&link->incoming, step), step};
        control_space control;
        struct msghdr header = {
            .msg_iov = &room, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
        if (!room.iov_base)
            return braid_fail_memory(error);
        const ssize_t got = recvmsg(link->socket, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
        if (got > 0) {
            link->incoming.length += (size_t)got;
            BRAID_TRY(keep_descriptors(link, &header, error));
        } else if (got == 0 || (errno != EAGAIN && errno != EINTR)) {
            return fail_gone(error);
        } else if (!await(link, POLLIN, deadline_ns)) {
            break;
        }
    }
    return BRAID_OK;
}

static braid_status take_greeting(braid_link *link, int64_t deadline_ns, braid_error *error)
{
    greeting theirs;
    BRAID_TRY(fill(link, sizeof theirs, deadline_ns, error));
    if (link->incoming.length < sizeof theirs)
        return BRAID_OK;
    memcpy(&theirs, link->incoming.bytes, sizeof theirs);
    if (memcmp(theirs.magic, our_greeting.magic, sizeof theirs.magic) != 0)
        return fail_foreign("it starts with other bytes", error);
    if (theirs.version != our_greeting.version) {
        braid_error_set(error, BRAID_ERR_INVALID, (braid_position){0},
                        "the other side speaks version %" PRIu64 " of the protocol, and Braid %s speaks version %d",
                        theirs.version, BRAID_VERSION, BRAID_PROTOCOL_VERSION);
        braid_error_hint(error, "Use the same release of Braid for the server and its clients.");
        return BRAID_ERR_INVALID;
    }
    link->is_greeted = true;
    empty_incoming(link);
    return BRAID_OK;
}

braid_status braid_link_greet(braid_link *link, int timeout_ms, braid_error *error)
{
    if (!link->is_greeted)
        BRAID_TRY(take_greeting(link, deadline_in(timeout_ms), error));
    return link->is_greeted ? BRAID_OK : braid_fail(error, BRAID_ERR_IO, "it does not answer");
}

static braid_status open_message(braid_link *link, const frame *head, braid_message *out, braid_error *error)
{
    braid_message message = {.kind = head->kind, .flags = head->flags, .id = head->id, .number = head->number};
    braid_span *const spans[SPAN_COUNT] = {&message.name, &message.folder, &message.text, &message.body};
    const char *next = link->incoming.bytes + sizeof *head;
    for (size_t i = 0; i < SPAN_COUNT; next += head->lengths[i++] + 1) {
        if (next[head->lengths[i]])
            return fail_foreign("the lengths in a message do not add up", error);
        *spans[i] = (braid_span){next, head->lengths[i]};
    }
    if (head->descriptor_count != link->received.count)
        return fail_foreign("a message does not have the descriptors that it names", error);
    message.descriptor_count = link->received.count;
    memcpy(message.descriptors, link->received.items, sizeof message.descriptors);
    link->is_delivered = true;
    *out = message;
    return BRAID_OK;
}

braid_status braid_link_receive(braid_link *link, int timeout_ms, braid_message *out, braid_error *error)
{
    const int64_t deadline_ns = deadline_in(timeout_ms);
    frame head;
    *out = (braid_message){0};
    if (link->is_delivered)
        empty_incoming(link);
    if (!link->is_greeted)
        BRAID_TRY(take_greeting(link, deadline_ns, error));
    if (link->is_greeted)
        BRAID_TRY(fill(link, sizeof head, deadline_ns, error));
    if (link->incoming.length < sizeof head)
        return BRAID_OK;
    memcpy(&head, link->incoming.bytes, sizeof head);
    size_t length = sizeof head;
    for (size_t i = 0; i < SPAN_COUNT; i++)
        length += (size_t)head.lengths[i] + 1;
    if (!head.kind || length > BRAID_MAX_MESSAGE_BYTES)
        return fail_foreign(head.kind ? "a message is larger than the limit of 64 MiB" : "a message has no kind",
                            error);
    BRAID_TRY(fill(link, length, deadline_ns, error));
    return link->incoming.length < length ? BRAID_OK : open_message(link, &head, out, error);
}

// ---- Making

// If the peer has gone already, what it sent before can still be read, so that is left for the next call to find.
braid_status braid_link_new(braid_memory *memory, int socket, braid_link **out, braid_error *error)
{
    braid_link *link = BRAID_NEW(memory, braid_link, 1);
    *out = NULL;
    if (!link) {
        close(socket);
        return braid_fail_memory(error);
    }
    *link = (braid_link){.memory = memory, .socket = socket, .incoming.memory = memory};
    pthread_mutex_init(&link->sending, NULL);
    parcel *first = new_parcel(link, sizeof our_greeting);
    if (!first) {
        braid_link_free(link);
        return braid_fail_memory(error);
    }
    memcpy(first->bytes, &our_greeting, sizeof our_greeting);
    (void)post(link, first, NULL);
    *out = link;
    return BRAID_OK;
}

void braid_link_free(braid_link *link)
{
    if (!link)
        return;
    for (parcel *next; link->first; link->first = next) {
        next = link->first->next;
        free_parcel(link->first);
    }
    close_descriptors(&link->received);
    braid_buffer_fini(&link->incoming);
    pthread_mutex_destroy(&link->sending);
    close(link->socket);
    braid_free(link);
}

int braid_link_socket(const braid_link *link)
{
    return link->socket;
}
