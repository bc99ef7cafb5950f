// What the supervisor asks of the cluster, and waits for at a pipe.
#include "inside.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

enum { REPORTS_GAP = BRAID_ERRAND_KINDS }; // The member's own: a mark, after which there is a gap.

typedef enum { WAITING, BEGUN, DELIVERING, DONE } errand_stage;

struct braid_member_errand {
    uint32_t kind;
    errand_stage stage;
    int answer;      // -1 once it has been given, or if nobody waits for it.
    uint64_t number; // An edition, a mark, or a count of deliveries.
    braid_member_errand *next;
    char name[];
};

static braid_member_errand *add(braid_member *member, uint32_t kind, const char *name)
{
    braid_member_errand *errand = braid_allocate(member->memory, sizeof *errand + strlen(name) + 1);
    if (!errand)
        return NULL;
    *errand = (braid_member_errand){.kind = kind, .answer = -1, .next = member->errands};
    memcpy(errand->name, name, strlen(name));
    return member->errands = errand;
}

void braid_member_take_errand(braid_member *member, const braid_message *note)
{
    if (!member || note->descriptor_count != 1)
        return;
    pthread_mutex_lock(&member->lock);
    braid_member_errand *errand = add(member, note->flags, note->name.bytes);
    if (errand) {
        errand->answer = fcntl(note->descriptors[0], F_DUPFD_CLOEXEC, 0);
        errand->number = note->number;
    }
    braid_member_unlock_and_step(member);
}

static void say(braid_member_errand *errand, const braid_error *failure)
{
    static const braid_error success;
    if (errand->answer < 0)
        return;
    if (write(errand->answer, failure ? failure : &success, sizeof success) < 0)
        errand->number = 0; // The supervisor has stopped waiting.
    close(errand->answer);
    errand->answer = -1;
}

static void finish(braid_member_errand *errand, const braid_error *failure)
{
    say(errand, failure);
    errand->stage = DONE;
}

// ---- Declarations

void braid_member_note_answer(void *user, void *request, const braid_error *refusal)
{
    braid_member *member = user;
    braid_member_errand *errand = request;
    braid_member_stream *stream = braid_member_find_stream(member, errand->name);
    if (stream && stream->is_proposed)
        member->edition++;
    if (stream)
        stream->is_proposed = false;
    finish(errand, refusal);
}

static braid_status declare(braid_member *member, braid_member_errand *errand, braid_error *error)
{
    const braid_member_stream *stream = braid_member_find_stream(member, errand->name);
    if (!stream || !stream->local.source)
        return braid_fail(error, BRAID_ERR_STATE, "\"%s\" was dropped while it was declared", errand->name);
    const braid_cluster_declaration declaration = {stream->name, stream->local.declaration,
                                                   stream->local.attributes.count, member->terms.balancer};
    return braid_cluster_declare(member->node, &declaration, errand, error);
}

static void change_declarations(braid_member *member, braid_member_errand *errand)
{
    braid_error error;
    errand->stage = BEGUN;
    if ((errand->kind == BRAID_ERRAND_DECLARE ? declare(member, errand, &error)
                                              : braid_cluster_drop(member->node, errand->name, errand, &error)))
        braid_member_note_answer(member, errand, &error);
}

void braid_member_propose_streams(braid_member *member)
{
    for (size_t i = 0; i < member->streams.count; i++) {
        braid_member_stream *stream = member->streams.items[i];
        stream->is_proposed =
            stream->local.source && !stream->shared && add(member, BRAID_ERRAND_DECLARE, stream->name);
    }
}

// ---- Marks

static void await_mark(braid_member *member, braid_member_errand *errand)
{
    if (errand->stage == WAITING && braid_member_has_handed_over(member)) {
        errand->stage = BEGUN;
        errand->number = braid_cluster_mark(member->node);
    }
    if (errand->stage != BEGUN || !braid_cluster_has_passed(member->node, errand->number))
        return;
    if (errand->kind == REPORTS_GAP)
        braid_member_queue_gap(member, NULL, 0);
    errand->stage = DELIVERING;
    errand->number = errand->kind == BRAID_ERRAND_FLUSH ? member->queued : 0;
}

// ---- All kinds

static bool is_abandoned(const braid_member_errand *errand)
{
    return errand->answer >= 0 && poll(&(struct pollfd){errand->answer, 0, 0}, 1, 0) > 0;
}

static void fail_unconnected(const braid_member *member, braid_member_errand *errand)
{
    braid_error failure = member->fault;
    if (!*failure.message)
        (void)braid_fail(&failure, BRAID_ERR_STATE, "it has not been given a place there");
    braid_error_prefix(&failure, "this node is not connected to its cluster");
    failure.status = member->figures.state == BRAID_CLUSTER_REFUSED ? BRAID_ERR_INVALID : BRAID_ERR_IO;
    say(errand, &failure);
}

// A known cause is given a moment to pass. A node that has none may need a lease to learn whether its name is free.
static int64_t deadline_ns(const braid_member *member, const braid_member_errand *errand)
{
    if (errand->kind != BRAID_ERRAND_START)
        return member->faulted_ns + BRAID_PATIENCE_NS;
    const int64_t latest_ns = member->faulted_ns + braid_node_terms_patience_ns(&member->terms);
    return *member->fault.message ? BRAID_MIN(member->explained_ns + BRAID_PATIENCE_NS / 4, latest_ns) : latest_ns;
}

static bool has_waited_in_vain(const braid_member *member, const braid_member_errand *errand)
{
    if (member->fault.status == BRAID_OK || errand->stage >= DELIVERING || errand->kind == BRAID_ERRAND_NEWS)
        return false;
    return member->figures.state == BRAID_CLUSTER_REFUSED || braid_steady_clock_ns() > deadline_ns(member, errand);
}

static bool has_come_true(const braid_member *member, const braid_member_errand *errand)
{
    if (errand->kind == BRAID_ERRAND_NEWS)
        return errand->number != member->edition;
    return errand->kind <= BRAID_ERRAND_CONNECT && member->fault.status == BRAID_OK &&
           braid_member_is_up_to_date(member);
}

// The node holds on to a declaration or a drop that has begun, until it has answered.
static bool run(braid_member *member, braid_member_errand *errand)
{
    const bool changes = errand->kind == BRAID_ERRAND_DECLARE || errand->kind == BRAID_ERRAND_DROP;
    const bool is_connected = member->fault.status == BRAID_OK;
    if (changes && errand->stage == WAITING && is_connected && !is_abandoned(errand)) {
        change_declarations(member, errand);
        return true;
    }
    if (errand->kind >= BRAID_ERRAND_MARK)
        await_mark(member, errand);
    const bool gives_up = errand->answer >= 0 && has_waited_in_vain(member, errand);
    if (gives_up)
        fail_unconnected(member, errand);
    const bool is_over = gives_up || has_come_true(member, errand) || (changes && is_abandoned(errand));
    if (is_over && !(changes && errand->stage == BEGUN))
        finish(errand, NULL);
    return false;
}

void braid_member_finish_errands(braid_member *member)
{
    for (braid_member_errand **place = &member->errands, *errand; (errand = *place);) {
        if (errand->stage == DELIVERING && errand->number <= member->delivered)
            finish(errand, NULL);
        if (errand->stage == DONE) {
            *place = errand->next;
            braid_free(errand);
        } else {
            place = &errand->next;
        }
    }
}

bool braid_member_run_errands(braid_member *member)
{
    bool has_work = false;
    if (member->owes_gap && add(member, REPORTS_GAP, ""))
        member->owes_gap = false;
    for (braid_member_errand *errand = member->errands; errand; errand = errand->next)
        has_work |= run(member, errand);
    braid_member_finish_errands(member);
    return has_work;
}

void braid_member_free_errands(braid_member *member)
{
    for (braid_member_errand *errand; (errand = member->errands); braid_free(errand)) {
        member->errands = errand->next;
        if (errand->answer >= 0)
            close(errand->answer);
    }
}
