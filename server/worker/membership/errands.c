// What the supervisor asks of the cluster, and waits for at a pipe.
#include "inside.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

enum { REPORTS_GAP = BRAID_ERRAND_KINDS }; // The membership's own: a mark, after which there is a gap.

typedef enum { WAITING, BEGUN, DELIVERING, DONE } errand_stage;

struct braid_membership_errand {
    uint32_t kind;
    errand_stage stage;
    int answer;      // -1 once it has been given, or if nobody waits for it.
    uint64_t number; // An edition, a mark, or a count of deliveries.
    braid_membership_errand *next;
    char name[];
};

static braid_membership_errand *add(braid_membership *membership, uint32_t kind, const char *name)
{
    braid_membership_errand *errand = braid_allocate(membership->memory, sizeof *errand + strlen(name) + 1);
    if (!errand)
        return NULL;
    *errand = (braid_membership_errand){.kind = kind, .answer = -1, .next = membership->errands};
    memcpy(errand->name, name, strlen(name));
    return membership->errands = errand;
}

void braid_membership_take_errand(braid_membership *membership, const braid_message *note)
{
    if (!membership || note->descriptor_count != 1)
        return;
    pthread_mutex_lock(&membership->lock);
    braid_membership_errand *errand = add(membership, note->flags, note->name.bytes);
    if (errand) {
        errand->answer = fcntl(note->descriptors[0], F_DUPFD_CLOEXEC, 0);
        errand->number = note->number;
    }
    braid_membership_unlock_and_step(membership);
}

static void say(braid_membership_errand *errand, const braid_error *failure)
{
    static const braid_error success;
    if (errand->answer < 0)
        return;
    if (write(errand->answer, failure ? failure : &success, sizeof success) < 0)
        errand->number = 0; // The supervisor has stopped waiting.
    close(errand->answer);
    errand->answer = -1;
}

static void finish(braid_membership_errand *errand, const braid_error *failure)
{
    say(errand, failure);
    errand->stage = DONE;
}

// ---- Declarations

void braid_membership_note_answer(void *user, void *request, const braid_error *refusal)
{
    braid_membership *membership = user;
    braid_membership_errand *errand = request;
    braid_membership_stream *stream = braid_membership_find_stream(membership, errand->name);
    if (stream && stream->is_proposed)
        membership->edition++;
    if (stream)
        stream->is_proposed = false;
    finish(errand, refusal);
}

static braid_status declare(braid_membership *membership, braid_membership_errand *errand, braid_error *error)
{
    const braid_membership_stream *stream = braid_membership_find_stream(membership, errand->name);
    if (!stream || !stream->local.source)
        return braid_fail(error, BRAID_ERR_STATE, "\"%s\" was dropped while it was declared", errand->name);
    const braid_cluster_declaration declaration = {stream->name, stream->local.declaration,
                                                   stream->local.attributes.count, membership->terms.balancer};
    return braid_cluster_declare(membership->node, &declaration, errand, error);
}

static void change_declarations(braid_membership *membership, braid_membership_errand *errand)
{
    braid_error error;
    errand->stage = BEGUN;
    if ((errand->kind == BRAID_ERRAND_DECLARE ? declare(membership, errand, &error)
                                              : braid_cluster_drop(membership->node, errand->name, errand, &error)))
        braid_membership_note_answer(membership, errand, &error);
}

void braid_membership_propose_streams(braid_membership *membership)
{
    for (size_t i = 0; i < membership->streams.count; i++) {
        braid_membership_stream *stream = membership->streams.items[i];
        stream->is_proposed =
            stream->local.source && !stream->shared && add(membership, BRAID_ERRAND_DECLARE, stream->name);
    }
}

// ---- Marks

static void await_mark(braid_membership *membership, braid_membership_errand *errand)
{
    if (errand->stage == WAITING && braid_membership_has_handed_over(membership)) {
        errand->stage = BEGUN;
        errand->number = braid_cluster_mark(membership->node);
    }
    if (errand->stage != BEGUN || !braid_cluster_has_passed(membership->node, errand->number))
        return;
    if (errand->kind == REPORTS_GAP)
        braid_membership_queue_gap(membership, NULL, 0);
    errand->stage = DELIVERING;
    errand->number = errand->kind == BRAID_ERRAND_FLUSH ? membership->queued : 0;
}

// ---- All kinds

static bool is_abandoned(const braid_membership_errand *errand)
{
    return errand->answer >= 0 && poll(&(struct pollfd){errand->answer, 0, 0}, 1, 0) > 0;
}

static void fail_unconnected(const braid_membership *membership, braid_membership_errand *errand)
{
    braid_error failure = membership->fault;
    if (!*failure.message)
        (void)braid_fail(&failure, BRAID_ERR_STATE, "it has not been given a place there");
    braid_error_prefix(&failure, "this node is not connected to its cluster");
    failure.status = membership->figures.state == BRAID_CLUSTER_REFUSED ? BRAID_ERR_INVALID : BRAID_ERR_IO;
    say(errand, &failure);
}

// A known cause is given a moment to pass. A node that has none may need a lease to learn whether its name is free.
static int64_t deadline_ns(const braid_membership *membership, const braid_membership_errand *errand)
{
    if (errand->kind != BRAID_ERRAND_START)
        return membership->faulted_ns + BRAID_PATIENCE_NS;
    const int64_t latest_ns = membership->faulted_ns + braid_node_terms_patience_ns(&membership->terms);
    return *membership->fault.message ? BRAID_MIN(membership->explained_ns + BRAID_PATIENCE_NS / 4, latest_ns)
                                      : latest_ns;
}

static bool has_waited_in_vain(const braid_membership *membership, const braid_membership_errand *errand)
{
    if (membership->fault.status == BRAID_OK || errand->stage >= DELIVERING || errand->kind == BRAID_ERRAND_NEWS)
        return false;
    return membership->figures.state == BRAID_CLUSTER_REFUSED ||
           braid_steady_clock_ns() > deadline_ns(membership, errand);
}

static bool has_come_true(const braid_membership *membership, const braid_membership_errand *errand)
{
    if (errand->kind == BRAID_ERRAND_NEWS)
        return errand->number != membership->edition;
    return errand->kind <= BRAID_ERRAND_CONNECT && membership->fault.status == BRAID_OK &&
           braid_membership_is_up_to_date(membership);
}

// The node holds on to a declaration or a drop that has begun, until it has answered.
static bool run(braid_membership *membership, braid_membership_errand *errand)
{
    const bool changes = errand->kind == BRAID_ERRAND_DECLARE || errand->kind == BRAID_ERRAND_DROP;
    const bool is_connected = membership->fault.status == BRAID_OK;
    if (changes && errand->stage == WAITING && is_connected && !is_abandoned(errand)) {
        change_declarations(membership, errand);
        return true;
    }
    if (errand->kind >= BRAID_ERRAND_MARK)
        await_mark(membership, errand);
    const bool gives_up = errand->answer >= 0 && has_waited_in_vain(membership, errand);
    if (gives_up)
        fail_unconnected(membership, errand);
    const bool is_over = gives_up || has_come_true(membership, errand) || (changes && is_abandoned(errand));
    if (is_over && !(changes && errand->stage == BEGUN))
        finish(errand, NULL);
    return false;
}

void braid_membership_finish_errands(braid_membership *membership)
{
    for (braid_membership_errand **place = &membership->errands, *errand; (errand = *place);) {
        if (errand->stage == DELIVERING && errand->number <= membership->delivered)
            finish(errand, NULL);
        if (errand->stage == DONE) {
            *place = errand->next;
            braid_free(errand);
        } else {
            place = &errand->next;
        }
    }
}

bool braid_membership_run_errands(braid_membership *membership)
{
    bool has_work = false;
    if (membership->owes_gap && add(membership, REPORTS_GAP, ""))
        membership->owes_gap = false;
    for (braid_membership_errand *errand = membership->errands; errand; errand = errand->next)
        has_work |= run(membership, errand);
    braid_membership_finish_errands(membership);
    return has_work;
}

void braid_membership_free_errands(braid_membership *membership)
{
    for (braid_membership_errand *errand; (errand = membership->errands); braid_free(errand)) {
        membership->errands = errand->next;
        if (errand->answer >= 0)
            close(errand->answer);
    }
}
