// Making the endpoint of a stream or table, and letting it start.
#include "inflow.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>

enum { INTERRUPT_CHECK_US = 50 * 1000 };

// ---- Its life

static void follow_choice(braid_readiness *readiness)
{
    braid_inflow_follow_readers(BRAID_OWNER(readiness, braid_inflow, readiness));
}

bool braid_inflow_keeps_source(const braid_endpoint *endpoint, const braid_sql_statement *create)
{
    return braid_endpoint_has_options_of(endpoint, ((const braid_inflow *)endpoint)->source.options, create);
}

// A place that was saved for another url or other options says nothing of this one.
static void recall_place(braid_inflow *self)
{
    braid_entry *entry = self->base.entry;
    braid_snapshot in = entry->keeping.place;
    if (braid_load_word(&in) == self->base.hash)
        self->identity = braid_load_word(&in);
    else
        entry->keeping.place = (braid_snapshot){self->place.bytes, self->place.bytes + self->place.length, false};
    (void)snprintf(self->identity_text, sizeof self->identity_text, "%016" PRIx64, self->identity);
    if (!braid_inflow_is_table(self) && entry->runtime->keeping.home)
        self->base.request.identity = self->identity_text;
    atomic_store(&self->is_settled, braid_inflow_is_table(self) ? !braid_inflow_position(self).is_null
                                                                : braid_unit_look(entry->input->source).ended);
    atomic_store(&self->readiness.is_connected, atomic_load(&self->is_settled));
}

static void allow(braid_inflow *self)
{
    if (!self->may_start)
        recall_place(self);
    pthread_mutex_lock(&self->base.lock);
    self->may_start = true;
    pthread_mutex_unlock(&self->base.lock);
    braid_inflow_follow_readers(self);
}

// A server holds its input until its script has run. An edit there may take the stream down, with whatever it had
// taken from the far end and could not admit, so it does not begin before.
static void review(braid_endpoint *base)
{
    const braid_runtime *runtime = base->runtime;
    const bool has_script_run = runtime->options.mode == BRAID_EMBEDDED
                                    ? !runtime->script && !atomic_load(&runtime->keeping.is_starting)
                                    : runtime->script_is_whole;
    braid_inflow *self = (braid_inflow *)base;
    if (base->entry->is_remote)
        braid_inflow_follow_readers(self);
    else if (has_script_run && !atomic_load(&runtime->interrupted) &&
             (self->may_start || !atomic_load(&runtime->keeping.holds_input)))
        allow(self);
}

static bool is_busy(braid_endpoint *base)
{
    const braid_inflow *self = (braid_inflow *)base;
    braid_unit *source = base->entry->input->source;
    return !braid_inflow_is_table(self) && !atomic_load(&self->is_settled) && !atomic_load(&self->has_no_thread) &&
           braid_unit_look(source).readers && braid_source_is_needed(source, false);
}

// An entry that is taken down for an edit comes back, as does one whose runtime stops.
static void stop(braid_endpoint *base)
{
    const braid_runtime *runtime = base->runtime;
    atomic_store(&((braid_inflow *)base)->is_dropped, !atomic_load(&runtime->interrupted) && !runtime->keeping.image);
    braid_endpoint_close(base);
    braid_endpoint_join(base);
}

static void fini(braid_endpoint *base)
{
    braid_inflow *self = (braid_inflow *)base;
    braid_tray_fini(&self->tray);
    braid_buffer_fini(&self->next_place);
    braid_buffer_fini(&self->place);
}

static const braid_endpoint_class inflow_class = {braid_inflow_run, review, is_busy, NULL, stop, stop, fini};

// ---- Making one

static braid_status take_refresh(braid_inflow *self, const braid_sql_option *option, braid_error *error)
{
    const char *value;
    BRAID_TRY(braid_option_expand(option, &self->base.entry->arena, &value, error));
    if (braid_interval_parse(value, strlen(value), &self->refresh_us) && self->refresh_us >= 1000)
        return BRAID_OK;
    return braid_option_refuse_value(option, "a length of time from 1 ms up, such as '1 minute'", error);
}

typedef struct {
    braid_inflow *inflow;
    braid_option_taker *take;
} relay;

static braid_status take_option(void *user, const braid_sql_option *option, braid_error *error)
{
    const relay *to = user;
    return braid_name_equal(option->key.text, "refresh") ? take_refresh(to->inflow, option, error)
                                                         : to->take(to->inflow->base.entry, option, error);
}

braid_status braid_inflow_read_options(braid_entry *entry, const braid_sql_statement *create, braid_option_taker *take,
                                       braid_error *error)
{
    static const char *const stream_keys[] = {"durable", "idle_timeout", "max_future", NULL};
    static const char *const table_keys[] = {"refresh", NULL};
    braid_inflow *self = braid_endpoint_new(entry, &inflow_class, sizeof *self);
    braid_connector connector;
    if (!self)
        return braid_fail_memory(error);
    self->tray.bytes.memory = self->next_place.memory = self->place.memory = &entry->runtime->memory;
    BRAID_TRY(braid_endpoint_find_connector(&self->base, create, &connector, error));
    const bool is_table = braid_inflow_is_table(self);
    if (!connector.source || !(is_table ? connector.source->for_tables : connector.source->for_streams))
        return braid_endpoint_refuse_kind(&self->base, error);
    self->source = *connector.source;
    self->base.request.user = self->source.user;
    entry->input->shown_path = self->base.url->value.text;
    const braid_option_rules rules = {self->source.options, is_table ? table_keys : stream_keys,
                                      !self->source.gives_rows, take_option, &(relay){self, take}};
    return braid_endpoint_read_options(&self->base, create, &rules, error);
}

static braid_status find_metadata(const braid_inflow *self, const braid_sql_column *column, size_t *out,
                                  braid_error *error)
{
    const braid_connector_column *offered = self->source.metadata;
    braid_buffer names = {.memory = &self->base.runtime->memory};
    for (*out = 0; offered && offered[*out].name && !braid_name_equal(offered[*out].name, column->metadata.text);
         ++*out)
        braid_buffer_print(&names, "%s%s", *out ? ", " : "", offered[*out].name);
    const braid_connector_column *found = offered && offered[*out].name ? &offered[*out] : NULL;
    if (!found) {
        braid_error_set(error, BRAID_ERR_NOT_FOUND, column->metadata.position, "the connector has no METADATA \"%s\"",
                        column->metadata.text);
        braid_error_hint(error, "It has %s.", *out ? braid_buffer_string(&names) : "none");
    } else if (found->type != column->type) {
        braid_error_set(error, BRAID_ERR_INVALID, column->name.position, "the METADATA \"%s\" is %s, not %s",
                        found->name, braid_type_name(found->type), braid_type_name(column->type));
    }
    braid_buffer_fini(&names);
    return found && found->type == column->type ? BRAID_OK : error->status;
}

// The request keeps only the columns that come from a message or a row.
static braid_status sort_columns(braid_inflow *self, const braid_sql_statement *create, braid_field *fields,
                                 braid_declared_column *content, braid_error *error)
{
    braid_tray *tray = &self->tray;
    braid_column_origin *origin = tray->origins;
    for (const braid_sql_column *column = create->columns.items; column < create->columns.items + create->columns.count;
         column++) {
        if (column->computed)
            continue;
        *origin = (braid_column_origin){tray->content_width, column->metadata.text};
        if (column->path.text && (origin->is_metadata || self->source.gives_rows))
            return braid_fail_at(error, BRAID_ERR_INVALID, column->path.position,
                                 "the column \"%s\" has a PATH, but is not read from JSON", column->name.text);
        if (origin->is_metadata) {
            BRAID_TRY(find_metadata(self, column, &origin->place, error));
        } else {
            fields[origin->place] = (braid_field){column->name.text, column->type};
            content[tray->content_width++] =
                (braid_declared_column){column->name.text, column->type, column->path.text};
        }
        origin++;
    }
    return BRAID_OK;
}

braid_status braid_inflow_bind(braid_entry *entry, const braid_sql_statement *create, braid_error *error)
{
    braid_inflow *self = (braid_inflow *)entry->endpoint;
    braid_tray *tray = &self->tray;
    braid_read_request request = entry->input->request;
    tray->schema = entry->input->read;
    braid_field *fields = BRAID_ARENA_NEW(&entry->arena, braid_field, tray->schema.count);
    braid_declared_column *content = BRAID_ARENA_NEW(&entry->arena, braid_declared_column, tray->schema.count);
    tray->origins = BRAID_ARENA_NEW(&entry->arena, braid_column_origin, tray->schema.count);
    tray->content = BRAID_ARENA_NEW(&entry->arena, braid_column, tray->schema.count);
    if (!fields || !content || !tray->origins || !tray->content)
        return braid_fail_memory(error);
    BRAID_TRY(sort_columns(self, create, fields, content, error));
    request.columns = content;
    request.column_count = tray->content_width;
    request.shown_path = entry->relation.name;
    if (!self->source.gives_rows && tray->content_width)
        BRAID_TRY(braid_decoder_new(&request, &entry->runtime->memory, &tray->decoder, error));
    BRAID_TRY(
        braid_endpoint_check(&self->base, (braid_schema){fields, tray->content_width}, self->source.check, error));
    self->replays = self->source.replays && self->source.replays(&self->base.request);
    entry->keeping.is_durable &= !self->replays; // Its rows would come twice.
    return BRAID_OK;
}

// The caller holds the lock. A script waits for a server that is down, and an embedded engine goes on meanwhile.
static bool must_wait(const braid_inflow *self)
{
    const braid_endpoint *base = &self->base;
    const bool may_come = base->failure.status == BRAID_OK ||
                          (base->failure.status == BRAID_ERR_STATE && base->runtime->options.mode != BRAID_EMBEDDED);
    return may_come && !atomic_load(&self->is_settled) && !atomic_load(&base->runtime->interrupted);
}

static braid_status load_table(braid_inflow *self, braid_error *error)
{
    braid_endpoint *base = &self->base;
    atomic_store(&self->is_awaited, true);
    allow(self);
    pthread_mutex_lock(&base->lock);
    while (must_wait(self)) {
        const struct timespec deadline = braid_deadline_after(CLOCK_MONOTONIC, INTERRUPT_CHECK_US);
        pthread_cond_clockwait(&base->changed, &base->lock, CLOCK_MONOTONIC, &deadline);
    }
    const bool is_refused = !atomic_load(&self->is_settled) && base->failure.status != BRAID_ERR_STATE;
    const braid_status status = is_refused ? base->failure.status : BRAID_OK;
    if (status != BRAID_OK)
        *error = base->failure;
    atomic_store(&self->is_awaited, status != BRAID_OK);
    pthread_mutex_unlock(&base->lock);
    base->runtime->input_failed |= status != BRAID_OK;
    return status;
}

static void offer_readiness(braid_inflow *self)
{
    self->readiness.on_choice = follow_choice;
    self->base.entry->relation.readiness = &self->readiness;
}

static braid_status install_mirror(braid_inflow *self, braid_error *error)
{
    if (braid_inflow_is_table(self) || !self->base.runtime->options.hosting.want)
        return BRAID_OK;
    offer_readiness(self);
    return braid_endpoint_enlist(&self->base, error);
}

braid_status braid_inflow_install(braid_entry *entry, braid_error *error)
{
    braid_inflow *self = (braid_inflow *)entry->endpoint;
    if (entry->is_remote)
        return install_mirror(self, error);
    if (entry->runtime->options.mode == BRAID_PLANNING)
        return BRAID_OK;
    if (getrandom(&self->identity, sizeof self->identity, GRND_NONBLOCK) != sizeof self->identity)
        self->identity = braid_hash_word((uint64_t)braid_wall_clock_us(), (uint64_t)braid_steady_clock_ns());
    if (!braid_inflow_draft_place(self, braid_null()))
        return braid_fail_memory(error);
    braid_inflow_keep_place(self);
    BRAID_TRY(braid_endpoint_enlist(&self->base, error));
    if (braid_inflow_is_table(self))
        return braid_table_awaits_saved_rows(entry) ? BRAID_OK : load_table(self, error);
    offer_readiness(self);
    entry->keeping.has_unlogged_rows = !self->replays && !entry->keeping.is_durable;
    braid_source_set_connected(entry->input->source, false);
    return BRAID_OK;
}
