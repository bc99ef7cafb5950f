// The key-value store. The library's own calls for it would wait for each write, and its watcher would need a thread to
// wait on it. So writes are published with their condition, and the watch is a plain consumer of the bucket's stream.
#include "bus.h"

#include <inttypes.h>
#include <stdio.h>

#define STREAM "KV_" BRAID_NATS_BUCKET

static const int64_t heartbeat_ns = INT64_C(500) * 1000 * 1000, most_silence_ns = INT64_C(3000) * 1000 * 1000;

natsStatus braid_nats_store_write(braid_nats_bus *self, const braid_bus_event *entry)
{
    char subject[sizeof BRAID_NATS_KEYS + BRAID_NATS_NAME_BYTES], expected[BRAID_NUMBER_CHARS];
    (void)snprintf(subject, sizeof subject, BRAID_NATS_KEYS "%s", entry->key);
    (void)snprintf(expected, sizeof expected, "%" PRIu64, entry->revision);
    natsMsg *message = NULL;
    natsStatus outcome = natsMsg_Create(&message, subject, self->inbox, entry->bytes, (int)entry->length);
    if (outcome == NATS_OK && entry->revision != BRAID_BUS_ANY_REVISION)
        outcome = natsMsgHeader_Set(message, "Nats-Expected-Last-Subject-Sequence", expected);
    if (outcome == NATS_OK && !entry->length)
        outcome = natsMsgHeader_Set(message, "KV-Operation", "DEL");
    if (outcome == NATS_OK)
        outcome = natsConnection_PublishMsg(self->connection, message);
    natsMsg_Destroy(message);
    return outcome;
}

// ---- What the watch brings. All of this runs under the lock.

void braid_nats_watch_interrupt(braid_nats_bus *self)
{
    if (!self->watch.subscription)
        return;
    self->watch = (braid_nats_watch){0};
    self->entries.filling.length = 0;
    self->is_interrupted = true;
    braid_nats_bus_signal(self);
    pthread_cond_broadcast(&self->changed);
}

void braid_nats_watch_check(braid_nats_bus *self)
{
    if (braid_steady_clock_ns() - self->watch.heard_ns > most_silence_ns)
        braid_nats_watch_interrupt(self);
}

static void report(braid_nats_bus *self, const braid_bus_event *event)
{
    if (braid_nats_queue_add(&self->entries, event))
        braid_nats_bus_signal(self);
    else
        braid_nats_watch_interrupt(self);
}

static void become_current(braid_nats_bus *self)
{
    if (self->watch.is_current || !self->watch.subscription)
        return;
    self->watch.is_current = true;
    braid_nats_bus_blame(self, NULL);
    report(self, &(braid_bus_event){.kind = BRAID_BUS_CURRENT});
}

static void take_entry(braid_nats_bus *self, natsMsg *message)
{
    jsMsgMetaData *facts = NULL;
    if (natsMsg_GetMetaData(&facts, message) != NATS_OK || facts->Sequence.Consumer != ++self->watch.delivered) {
        braid_nats_watch_interrupt(self);
    } else {
        report(self, &(braid_bus_event){BRAID_BUS_ENTRY, natsMsg_GetSubject(message) + strlen(BRAID_NATS_KEYS),
                                        facts->Sequence.Stream, natsMsg_GetData(message),
                                        (size_t)natsMsg_GetDataLength(message)});
        if (!facts->NumPending && facts->Sequence.Stream >= self->watch.last_revision)
            become_current(self);
    }
    jsMsgMetaData_Destroy(facts);
}

// The server has had nothing to send for a while, and says how many entries it has sent.
static void take_heartbeat(braid_nats_bus *self, const char *sent)
{
    int64_t count;
    if (braid_integer_parse(sent, strlen(sent), &count) && (uint64_t)count == self->watch.delivered)
        become_current(self);
    else
        braid_nats_watch_interrupt(self);
}

static bool member(braid_json object, const char *name, braid_json *out)
{
    return braid_json_member(object, name, strlen(name), out);
}

// Losing a race for a key is no fault, but a full disk is.
static void take_answer(braid_nats_bus *self, braid_json answer)
{
    braid_json refusal, code, words;
    int64_t number = 0;
    braid_error fault = {0};
    if (!self->watch.is_current || !braid_json_valid(answer.bytes, answer.length, NULL))
        return;
    if (!member(answer, "error", &refusal)) {
        braid_nats_bus_blame(self, NULL);
    } else if (member(refusal, "err_code", &code) && braid_integer_parse(code.bytes, code.length, &number) &&
               number != JSStreamWrongLastSequenceErr && member(refusal, "description", &words)) {
        braid_error_set(&fault, BRAID_ERR_IO, (braid_position){0}, "JetStream refused a write: %.*s", (int)words.length,
                        words.bytes);
        braid_nats_bus_blame(self, &fault);
    }
}

static void take(braid_nats_bus *self, natsMsg *message)
{
    const char *sent = NULL;
    if (strncmp(natsMsg_GetSubject(message), BRAID_NATS_KEYS, strlen(BRAID_NATS_KEYS)) == 0) {
        self->watch.heard_ns = braid_steady_clock_ns();
        take_entry(self, message);
    } else if (natsMsg_GetDataLength(message)) {
        take_answer(self, (braid_json){natsMsg_GetData(message), (size_t)natsMsg_GetDataLength(message)});
    } else if (natsMsgHeader_Get(message, "Nats-Last-Consumer", &sent) == NATS_OK) {
        self->watch.heard_ns = braid_steady_clock_ns();
        take_heartbeat(self, sent);
    } else { // Nobody took a write, or the consumer has been deleted.
        braid_nats_watch_interrupt(self);
    }
}

static void on_store_message(BRAID_UNUSED natsConnection *connection, natsSubscription *subscription, natsMsg *message,
                             void *bus)
{
    braid_nats_bus *self = bus;
    pthread_mutex_lock(&self->lock);
    if (subscription == self->watch.subscription)
        take(self, message);
    pthread_mutex_unlock(&self->lock);
    natsMsg_Destroy(message);
}

// ---- Starting a watch

static braid_status judge_store(braid_nats_bus *self, natsStatus outcome, jsErrCode code, braid_error *error)
{
    if (outcome == NATS_NO_RESPONDERS || code == JSNotEnabledErr || code == JSNotEnabledForAccountErr) {
        braid_error_set(error, BRAID_ERR_INVALID, (braid_position){0}, "the NATS server has no JetStream");
        braid_error_hint(error, "Start nats-server with --jetstream, and enable it for this account.");
        return BRAID_ERR_INVALID;
    }
    if (outcome == NATS_TIMEOUT && natsConnection_GetLastError(self->connection, &(const char *){NULL}) != NATS_OK)
        BRAID_TRY(braid_nats_confirm(self->connection, error));
    return braid_nats_judge(outcome, error);
}

// A bucket that is there is taken as it is, so that it can be made beforehand with several replicas.
static braid_status find_bucket(braid_nats_bus *self, jsCtx *jetstream, uint64_t *last_revision, braid_error *error)
{
    jsStreamInfo *facts = NULL;
    jsErrCode code = 0;
    natsStatus outcome = js_GetStreamInfo(&facts, jetstream, STREAM, NULL, &code);
    if (outcome == NATS_NOT_FOUND) {
        kvStore *store = NULL;
        outcome = js_CreateKeyValue(&store, jetstream, &(kvConfig){.Bucket = BRAID_NATS_BUCKET, .History = 1});
        kvStore_Destroy(store);
        if (outcome == NATS_OK)
            outcome = js_GetStreamInfo(&facts, jetstream, STREAM, NULL, &code);
    }
    *last_revision = facts && facts->State.Msgs ? facts->State.LastSeq : 0;
    jsStreamInfo_Destroy(facts);
    return judge_store(self, outcome, code, error);
}

static braid_status add_consumer(braid_nats_bus *self, jsCtx *jetstream, braid_error *error)
{
    jsConsumerConfig how;
    jsErrCode code = 0;
    jsConsumerConfig_Init(&how);
    how.DeliverSubject = self->inbox;
    how.DeliverPolicy = js_DeliverAll;
    how.AckPolicy = js_AckNone;
    how.Heartbeat = heartbeat_ns;
    how.MemoryStorage = true;
    how.Replicas = 1;
    const natsStatus outcome = js_AddConsumer(NULL, jetstream, STREAM, &how, NULL, &code);
    return judge_store(self, outcome, code, error);
}

static braid_status start_with(braid_nats_bus *self, jsCtx *jetstream, braid_error *error)
{
    uint64_t last_revision;
    BRAID_TRY(find_bucket(self, jetstream, &last_revision, error));
    BRAID_TRY(braid_nats_judge(natsInbox_Create(&self->inbox), error));
    BRAID_TRY(braid_nats_bus_subscribe(self, self->inbox, on_store_message, &self->watching, error));
    pthread_mutex_lock(&self->lock);
    self->watch = (braid_nats_watch){.subscription = self->watching, .last_revision = last_revision};
    pthread_mutex_unlock(&self->lock);
    BRAID_TRY(add_consumer(self, jetstream, error));
    pthread_mutex_lock(&self->lock);
    self->watch.heard_ns = braid_steady_clock_ns();
    if (!last_revision)
        become_current(self);
    pthread_mutex_unlock(&self->lock);
    return BRAID_OK;
}

braid_status braid_nats_watch_start(braid_nats_bus *self, braid_error *error)
{
    jsCtx *jetstream = NULL;
    braid_nats_watch_end(self);
    BRAID_TRY(braid_nats_judge(natsConnection_JetStream(&jetstream, self->connection, NULL), error));
    const braid_status status = start_with(self, jetstream, error);
    jsCtx_Destroy(jetstream);
    return status;
}

// The server removes a consumer to which nobody listens.
void braid_nats_watch_end(braid_nats_bus *self)
{
    natsSubscription_Destroy(self->watching);
    natsInbox_Destroy(self->inbox);
    self->watching = NULL;
    self->inbox = NULL;
}
