// Making a sink that has a url, and packing its rows.
#include "sender.h"

#include <endian.h>
#include <inttypes.h>

enum { PACKED_BYTES = 16 << 10, LEAST_SPILL_BYTES = 64 << 10, GRACE_STEP_US = 20 * 1000, GRACE_US = 2 * 1000 * 1000 };

// ---- Packing

// A value is begun as an empty one, and given its length once its bytes have been written.
static size_t begin_bytes(braid_buffer *out)
{
    braid_save_value(out, BRAID_TYPE_BYTES, braid_bytes("", 0));
    return out->length;
}

static void set_word_before(braid_buffer *out, size_t start, uint64_t word)
{
    word = htole64(word);
    if (!out->failed)
        memcpy(out->bytes + start - sizeof word, &word, sizeof word);
}

static void pack_message(braid_sender *self, const braid_batch *batch, size_t at)
{
    braid_buffer *out = &self->packed;
    size_t start = begin_bytes(out);
    braid_address_fill(&self->address, batch->columns, at, out);
    braid_buffer_add_char(out, '\0');
    set_word_before(out, start, out->length - start);
    start = begin_bytes(out);
    if (braid_formatter_row(self->formatter, batch->columns, at, batch->stamps[at].flags, out) == BRAID_OK)
        out->length--; // The line end.
    set_word_before(out, start, out->length - start);
}

static void pack(braid_sender *self, const braid_batch *batch, size_t at)
{
    braid_buffer *out = &self->packed;
    braid_save_word(out, 0);
    const size_t start = out->length;
    if (!self->sink.takes_rows)
        pack_message(self, batch, at);
    for (size_t i = 0; self->sink.takes_rows && i < self->schema.count; i++)
        braid_save_value(out, self->schema.fields[i].type, braid_column_get(&batch->columns[i], at));
    const bool is_delete = batch->stamps[at].flags & BRAID_ROW_DELETE;
    out->failed |= out->length - start > INT32_MAX;
    set_word_before(out, start, (uint64_t)self->shape << 32 | (out->length - start) << 1 | is_delete);
}

static braid_status write_rows(void *user, const braid_batch *batch, braid_error *error)
{
    braid_sender *self = user;
    braid_buffer *packed = &self->packed;
    for (size_t i = 0, first = 0; i < batch->count; i++) {
        pack(self, batch, braid_batch_at(batch, i));
        if (packed->length < PACKED_BYTES && i + 1 < batch->count)
            continue;
        if (packed->failed ||
            braid_backlog_add(self->backlog, packed->bytes, packed->length, i + 1 - first) != BRAID_OK)
            return braid_fail_memory(error);
        packed->length = 0;
        first = i + 1;
    }
    return BRAID_OK;
}

// ---- As an endpoint

static bool is_busy(braid_endpoint *base)
{
    braid_flow_flush(base->runtime->flow);
    return !braid_backlog_await_empty(((braid_sender *)base)->backlog, 0);
}

static void count(braid_endpoint *base, braid_connection_figures *figures)
{
    braid_backlog_count(((braid_sender *)base)->backlog, figures);
}

static void release(braid_endpoint *base)
{
    braid_sender *self = (braid_sender *)base;
    if (self->backlog && !self->is_loose)
        braid_backlog_loosen(self->backlog, self->is_loose = true);
}

static bool is_failing(braid_endpoint *base)
{
    pthread_mutex_lock(&base->lock);
    const bool is_retrying = base->state == BRAID_CONNECTION_RETRYING;
    pthread_mutex_unlock(&base->lock);
    return is_retrying;
}

static void end_thread(braid_sender *self)
{
    braid_endpoint_close(&self->base);
    if (self->backlog)
        braid_backlog_wake(self->backlog);
    braid_endpoint_join(&self->base);
}

// With a folder, what is left goes out after the next start.
static void report_undelivered(braid_sender *self)
{
    braid_runtime *runtime = self->base.runtime;
    braid_connection_figures figures;
    braid_error error;
    braid_backlog_count(self->backlog, &figures);
    if (figures.dropped)
        braid_runtime_tell_of(runtime, "sink", self->base.request.name, "has dropped %" PRIu64 " rows in all",
                              figures.dropped);
    if (figures.queued && runtime->keeping.home) {
        braid_runtime_tell_of(runtime, "sink", self->base.request.name, "keeps %" PRIu64 " rows for the next start",
                              figures.queued);
    } else if (figures.queued) {
        braid_error_set(&error, BRAID_ERR_IO, (braid_position){0},
                        "the sink \"%s\" stopped with %" PRIu64 " rows that it had not delivered",
                        self->base.request.name, figures.queued);
        braid_error_hint(&error, "An engine with a folder (--dir) keeps them for its next start.");
        braid_runtime_note_failure(runtime, &error);
    }
}

static void stop(braid_endpoint *base)
{
    braid_sender *self = (braid_sender *)base;
    const bool is_sending = base->has_thread && self->is_open;
    for (int64_t waited_us = 0; is_sending && waited_us < GRACE_US && !is_failing(base); waited_us += GRACE_STEP_US)
        if (braid_backlog_await_empty(self->backlog, GRACE_STEP_US))
            break;
    end_thread(self);
    if (is_sending && atomic_load(&base->runtime->interrupted))
        report_undelivered(self);
}

static void fini(braid_endpoint *base)
{
    braid_sender *self = (braid_sender *)base;
    if (self->is_loose)
        braid_backlog_loosen(self->backlog, false);
    braid_backlog_disclaim(self->backlog);
    braid_formatter_free(self->formatter);
    braid_buffer_fini(&self->packed);
}

static const braid_endpoint_class sender_class = {braid_sender_run, NULL, is_busy, count, release, stop, fini};

void braid_sender_save(const braid_entry *entry, braid_buffer *out)
{
    braid_backlog *backlog = ((braid_sender *)entry->endpoint)->backlog;
    if (backlog)
        braid_backlog_save(backlog, out);
}

// ---- Options

static bool runs_here(const braid_entry *entry)
{
    return !entry->is_remote && entry->runtime->options.mode != BRAID_PLANNING;
}

static braid_status take_overflow(braid_sender *self, const braid_sql_option *option, const char *value,
                                  braid_error *error)
{
    static const char *const names[] = {"spill", "block", "drop"};
    size_t chosen = 0;
    while (chosen < BRAID_COUNT(names) && !braid_name_equal(names[chosen], value))
        chosen++;
    if (chosen == BRAID_COUNT(names))
        return braid_option_refuse_value(option, "'spill', 'block' or 'drop'", error);
    self->policy.overflow = (braid_overflow)chosen;
    if (chosen != BRAID_OVERFLOW_SPILL || self->base.runtime->keeping.home || !runs_here(self->base.entry))
        return BRAID_OK;
    braid_error_set(error, BRAID_ERR_INVALID, option->value.position, "this engine has no folder to spill to");
    braid_error_hint(error, "Give it one with --dir, or choose 'block' or 'drop'.");
    return BRAID_ERR_INVALID;
}

static braid_status take_option(void *user, const braid_sql_option *option, braid_error *error)
{
    braid_sender *self = user;
    const char *key = option->key.text, *value;
    BRAID_TRY(braid_option_expand(option, &self->base.entry->arena, &value, error));
    if (braid_name_equal(key, "overflow"))
        return take_overflow(self, option, value, error);
    if (braid_name_equal(key, "spill_limit"))
        return braid_size_parse(value, &self->policy.spill_limit_bytes) &&
                       self->policy.spill_limit_bytes >= LEAST_SPILL_BYTES
                   ? BRAID_OK
                   : braid_option_refuse_value(option, "a size from 64K up, such as '100M' or '1 GiB'", error);
    if (braid_name_equal(key, "escape_formulas"))
        return braid_option_read_flag(option, value, &self->options.escape_formulas, error);
    return braid_option_read_format(option, value, &self->format, error);
}

static braid_status parse_address(braid_sender *self, braid_error *error)
{
    braid_endpoint *base = &self->base;
    self->address = (braid_address){
        .schema = self->schema, .owner = base->entry->feeder->relation.name, .separators = self->sink.separators};
    for (size_t i = 0; i < base->option_count; i++) {
        if (!(self->sink.options[i].flags & BRAID_OPTION_ADDRESS) || !base->request.options[i])
            continue;
        const braid_status status =
            braid_address_parse(&self->address, base->request.options[i], &base->entry->arena, error);
        if (status != BRAID_OK)
            braid_error_place(error, (base->given[i] ? base->given[i] : base->url)->value.position);
        return status;
    }
    return BRAID_OK;
}

// The feeder's schema goes when its plan is replaced, so the sink takes the names from the request's copy.
static braid_status take_columns(braid_sender *self, braid_error *error)
{
    braid_endpoint *base = &self->base;
    const braid_relation *fed = braid_entry_relation(base->entry->feeder);
    braid_field *fields = BRAID_ARENA_NEW(&base->entry->arena, braid_field, fed->schema.count);
    uint64_t hash = 0;
    if (!fields)
        return braid_fail_memory(error);
    base->request.has_deletes = self->options.deletes = fed->deletes;
    BRAID_TRY(braid_endpoint_check(base, fed->schema, self->sink.check, error));
    for (size_t i = 0; i < fed->schema.count; i++) {
        fields[i] = (braid_field){base->request.columns[i].name, base->request.columns[i].type};
        hash = braid_hash_word(hash ^ braid_name_hash(fields[i].name), fields[i].type);
    }
    self->schema = (braid_schema){fields, fed->schema.count};
    self->shape = self->sink.takes_rows ? (uint32_t)hash | 1 : 0;
    return parse_address(self, error);
}

static braid_status read_options(braid_sender *self, const braid_sql_statement *create, braid_error *error)
{
    static const char *const keys[] = {"format", "escape_formulas", "overflow", "spill_limit", NULL};
    braid_endpoint *base = &self->base;
    braid_connector connector;
    BRAID_TRY(braid_endpoint_find_connector(base, create, &connector, error));
    if (!connector.sink)
        return braid_endpoint_refuse_kind(base, error);
    self->sink = *connector.sink;
    base->request.user = self->sink.user;
    base->entry->shown_sink_path = base->url->value.text;
    const braid_option_rules rules = {self->sink.options, self->sink.takes_rows ? keys + 2 : keys, false, take_option,
                                      self};
    BRAID_TRY(braid_endpoint_read_options(base, create, &rules, error));
    return take_columns(self, error);
}

// ---- Starting

static braid_status give_receiver(void *sender, BRAID_UNUSED braid_schema schema, BRAID_UNUSED bool deletes,
                                  braid_receiver *out, BRAID_UNUSED braid_error *error)
{
    *out = (braid_receiver){.write = write_rows, .user = sender};
    return BRAID_OK;
}

static bool is_rejects(const braid_entry *entry)
{
    return strcmp(entry->relation.name, "braid_rejects") == 0;
}

// A forerunner that is blocked would keep the new sink from taking its place.
static braid_status attach(braid_sender *self, braid_entry *old, braid_error *error)
{
    braid_entry *entry = self->base.entry;
    const braid_outlet_spec spec = {"sink", entry->relation.name, give_receiver, self,
                                    .replaced = old ? old->outlet : NULL};
    braid_backlog_loosen(self->backlog, true);
    const braid_status status = braid_outlet_attach(entry->feeder, &spec, &entry->outlet, error);
    if (status == BRAID_OK && old) {
        old->outlet = NULL;
        if (old->endpoint)
            end_thread((braid_sender *)old->endpoint);
    }
    if (status == BRAID_OK)
        braid_backlog_set_policy(self->backlog, self->policy);
    braid_backlog_loosen(self->backlog, false);
    return status;
}

static braid_status start(braid_sender *self, braid_entry *old, braid_error *error)
{
    braid_endpoint *base = &self->base;
    braid_runtime *runtime = base->runtime;
    self->reads_rejects = braid_entry_find_upstream(base->entry->feeder, is_rejects);
    if (!self->sink.takes_rows)
        BRAID_TRY(braid_formatter_new(&runtime->memory, self->format, self->schema, self->options, &self->formatter));
    BRAID_TRY(braid_backlog_claim(base->entry, old, self->policy, &self->backlog, error));
    BRAID_TRY(braid_endpoint_enlist(base, error));
    BRAID_TRY(braid_endpoint_start(base, error));
    BRAID_TRY(attach(self, old, error));
    pthread_mutex_lock(&base->lock);
    self->is_open = true;
    base->state = BRAID_CONNECTION_STARTING;
    pthread_cond_broadcast(&base->changed);
    pthread_mutex_unlock(&base->lock);
    return BRAID_OK;
}

braid_status braid_sender_make(braid_entry *entry, const braid_statement *statement)
{
    braid_runtime *runtime = entry->runtime;
    braid_sender *self = braid_endpoint_new(entry, &sender_class, sizeof *self);
    if (!self)
        return braid_fail_memory(statement->error);
    self->packed.memory = &runtime->memory;
    self->options = BRAID_FORMATTER_DEFAULTS;
    self->policy =
        (braid_backlog_policy){runtime->keeping.home ? BRAID_OVERFLOW_SPILL : BRAID_OVERFLOW_BLOCK, (size_t)1 << 30};
    entry->is_remote = !braid_entry_is_hosted(entry);
    BRAID_TRY(read_options(self, statement->syntax, statement->error));
    BRAID_TRY(braid_runtime_seal(runtime));
    return runs_here(entry) ? start(self, statement->replaced, statement->error) : BRAID_OK;
}
