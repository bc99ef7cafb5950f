// The thread of a sink: connect, hand over what is queued, and after a failure start again.
#include "sender.h"

enum { MOST_PARCELS = 1024, MOST_VALUES = 32 << 10, IDLE_US = 1000 * 1000 };

// The oldest rows of the backlog, which they point into.
typedef struct {
    BRAID_ARRAY(braid_outgoing) parcels;
    BRAID_ARRAY(braid_value) values;
    BRAID_ARRAY(size_t) ends; // How many bytes the rows up to each one take.
} consignment;

typedef struct {
    braid_snapshot values;
    uint32_t shape;
    bool is_delete;
} packed_row;

static packed_row next_row(braid_snapshot *in)
{
    const uint64_t word = braid_load_word(in);
    const size_t length = BRAID_MIN((uint32_t)word >> 1, (size_t)(in->end - in->next));
    const packed_row row = {{in->next, in->next + length, in->damaged}, (uint32_t)(word >> 32), word & 1};
    in->next = in->damaged ? in->end : in->next + length;
    return row;
}

// False if it is not a row that this sink can send. `values` is NULL for a message.
static bool unpack(const braid_sender *self, packed_row row, braid_value *values, braid_outgoing *out)
{
    *out = (braid_outgoing){braid_null(), braid_null(), values, row.is_delete};
    for (size_t i = 0; values && i < self->schema.count; i++)
        values[i] = braid_load_value(&row.values, self->schema.fields[i].type);
    if (!values) {
        out->address = braid_load_value(&row.values, BRAID_TYPE_BYTES);
        out->payload = braid_load_value(&row.values, BRAID_TYPE_BYTES);
        row.values.damaged |= !out->address.length--;
    }
    return !row.values.damaged;
}

static bool make_room(consignment *load, braid_memory *memory, size_t rows, size_t width)
{
    return braid_array_reserve(memory, &load->parcels, rows) && braid_array_reserve(memory, &load->ends, rows) &&
           braid_array_reserve(memory, &load->values, rows * width);
}

// Takes the rows up to the first that cannot be sent.
static bool gather(const braid_sender *self, braid_snapshot in, consignment *load)
{
    const size_t width = self->sink.takes_rows ? self->schema.count : 0;
    const char *start = in.next;
    size_t rows = 0;
    for (braid_snapshot ahead = in; ahead.next < ahead.end && rows < MOST_PARCELS && rows * width < MOST_VALUES; rows++)
        (void)next_row(&ahead);
    if (!make_room(load, &self->base.runtime->memory, rows, width))
        return false;
    size_t *count = &load->parcels.count;
    for (*count = 0; *count < rows; ++*count) {
        const packed_row row = next_row(&in);
        load->ends.items[*count] = (size_t)(in.next - start);
        braid_value *values = width ? load->values.items + *count * width : NULL;
        if (row.shape != self->shape || !unpack(self, row, values, &load->parcels.items[*count]))
            break;
    }
    return true;
}

static void spell_row(const braid_sender *self, const braid_value *row, braid_buffer *out)
{
    for (size_t i = 0; i < self->schema.count; i++) {
        braid_buffer_add_char(out, i ? ',' : '{');
        braid_json_quote(out, self->schema.fields[i].name, strlen(self->schema.fields[i].name));
        braid_buffer_add_char(out, ':');
        braid_value_print_json(out, self->schema.fields[i].type, row[i]);
    }
    braid_buffer_add_char(out, '}');
}

// The stream of rejects may be in a strand that waits for this very queue. A script is not done until the row has
// been settled, so that comes last.
static void reject(braid_sender *self, const braid_outgoing *parcel, size_t length, const char *cause)
{
    braid_buffer text = {.memory = &self->base.runtime->memory};
    if (parcel->row)
        spell_row(self, parcel->row, &text);
    braid_reject reject = {.source = self->base.request.name,
                           .line = braid_backlog_settle(self->backlog, 0, 0, BRAID_FATE_REJECTED) + 1,
                           .reason = BRAID_REJECT_ERROR,
                           .detail = cause,
                           .raw = parcel->row ? braid_bytes(text.bytes, text.length) : parcel->payload};
    if (text.failed || text.length > BRAID_MAX_ROW_BYTES)
        reject.raw = braid_null();
    braid_backlog_loosen(self->backlog, true);
    braid_flow_report(self->base.runtime->flow, &reject, !self->reads_rejects);
    braid_backlog_loosen(self->backlog, false);
    braid_buffer_fini(&text);
    (void)braid_backlog_settle(self->backlog, length, 1, BRAID_FATE_REJECTED);
}

// The first row is of another shape, or too large to be read back.
static void pass_over(braid_sender *self, braid_snapshot in)
{
    const char *start = in.next;
    const uint32_t shape = next_row(&in).shape;
    const size_t length = (size_t)(in.next - start);
    if (shape == self->shape)
        reject(self, &(braid_outgoing){.payload = braid_null()}, length,
               "the message is larger than the limit of 16 MiB");
    else
        (void)braid_backlog_settle(self->backlog, length, 1, BRAID_FATE_DROPPED);
}

static braid_status hand_over(braid_sender *self, void *sink, const consignment *load, braid_error *error)
{
    const size_t count = load->parcels.count;
    size_t taken = 0;
    const braid_status status = self->sink.write(sink, load->parcels.items, count, &taken, error);
    taken = BRAID_MIN(taken, count);
    const size_t length = taken ? load->ends.items[taken - 1] : 0;
    (void)braid_backlog_settle(self->backlog, length, taken, BRAID_FATE_SENT);
    if (status != BRAID_ERR_DATA || taken == count)
        return status;
    braid_endpoint_clean_error(&self->base, status, error);
    reject(self, &load->parcels.items[taken], load->ends.items[taken] - length, error->message);
    *error = (braid_error){0};
    return BRAID_OK;
}

static braid_status send_some(braid_sender *self, void *sink, consignment *load, braid_error *error)
{
    const braid_snapshot rows = braid_backlog_peek(self->backlog, IDLE_US, &self->base.is_closing);
    if (rows.next == rows.end)
        return self->sink.idle ? self->sink.idle(sink, error) : BRAID_OK;
    if (!gather(self, rows, load))
        return braid_fail_memory(error);
    if (load->parcels.count)
        return hand_over(self, sink, load, error);
    pass_over(self, rows);
    return BRAID_OK;
}

static braid_status connect_and_send(braid_sender *self, braid_error *error)
{
    consignment load = {0};
    void *sink = NULL;
    braid_status status = BRAID_OK;
    BRAID_TRY(self->sink.open(&self->base.request, &sink, error));
    braid_endpoint_set_state(&self->base, BRAID_CONNECTION_UP);
    while (status == BRAID_OK && !atomic_load(&self->base.is_closing))
        status = send_some(self, sink, &load, error);
    self->sink.close(sink);
    braid_free(load.parcels.items);
    braid_free(load.values.items);
    braid_free(load.ends.items);
    return status;
}

void *braid_sender_run(void *sender)
{
    braid_sender *self = sender;
    braid_endpoint *base = &self->base;
    braid_heap_forgo_cache();
    pthread_mutex_lock(&base->lock);
    while (!self->is_open && !atomic_load(&base->is_closing))
        pthread_cond_wait(&base->changed, &base->lock);
    pthread_mutex_unlock(&base->lock);
    while (!atomic_load(&base->is_closing)) {
        braid_error error = {0};
        const braid_status status = connect_and_send(self, &error);
        if (atomic_load(&base->is_closing))
            break;
        braid_endpoint_note_failure(base, status, &error, true);
        braid_endpoint_back_off(base);
    }
    return NULL;
}
