#include "rig.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct {
    rig *owner;
    const char *name; // NULL for a statement's rows.
    braid_schema schema;
} scribe;

static int64_t steady_us(void *self)
{
    return ((rig *)self)->steady_us;
}

static int64_t wall_us(void *self)
{
    return ((rig *)self)->steady_us + ((rig *)self)->wall_offset_us;
}

rig *rig_open(braid_runtime_options options)
{
    static braid_memory rigs;
    rig *self = must(BRAID_NEW(&rigs, rig, 1));
    self->arena.memory = self->said.memory = self->heard.memory = &self->memory;
    self->wall_offset_us = START_US;
    pthread_mutex_init(&self->lock, NULL);
    options.clock = (braid_clock){wall_us, steady_us, self};
    options.scheduler.cores = BRAID_MAX(options.scheduler.cores, 1);
    assert_ok(braid_runtime_new(&options, &self->runtime, &self->error), self->error);
    return self;
}

void rig_close(rig *self)
{
    braid_runtime_free(self->runtime);
    braid_arena_fini(&self->arena);
    braid_buffer_fini(&self->said);
    braid_buffer_fini(&self->heard);
    pthread_mutex_destroy(&self->lock);
    braid_free(self);
}

int rig_set_up(void **state)
{
    *state = rig_open((braid_runtime_options){0});
    return 0;
}

int rig_tear_down(void **state)
{
    rig_close(*state);
    return 0;
}

static void write_value(braid_buffer *out, braid_type type, braid_value value)
{
    if (value.is_null)
        return;
    if (type == BRAID_TYPE_TIMESTAMP)
        braid_value_print(out, BRAID_TYPE_BIGINT, braid_integer((value.integer - START_US) / BRAID_SECOND_US));
    else
        braid_value_print(out, type, value);
}

static braid_status write_rows(void *user, const braid_batch *batch, BRAID_UNUSED braid_error *error)
{
    const scribe *by = user;
    braid_buffer *out = by->name ? &by->owner->heard : &by->owner->said;
    pthread_mutex_lock(&by->owner->lock);
    for (size_t i = 0; i < batch->count; i++) {
        const size_t at = braid_batch_at(batch, i);
        if (by->name)
            braid_buffer_print(out, "%s: ", by->name);
        braid_buffer_add_string(out, batch->stamps[at].flags & BRAID_ROW_DELETE ? "-" : "");
        for (size_t column = 0; column < by->schema.count; column++) {
            write_value(out, by->schema.fields[column].type, braid_column_get(&batch->columns[column], at));
            braid_buffer_add_char(out, column + 1 < by->schema.count ? ',' : '\n');
        }
    }
    pthread_mutex_unlock(&by->owner->lock);
    return BRAID_OK;
}

static void write_giving_up(void *user, BRAID_UNUSED const braid_error *why)
{
    const scribe *by = user;
    pthread_mutex_lock(&by->owner->lock);
    braid_buffer_print(&by->owner->heard, "%s: gives up\n", by->name);
    pthread_mutex_unlock(&by->owner->lock);
}

static braid_status open_rows(void *model, braid_schema schema, BRAID_UNUSED bool deletes, braid_receiver *out,
                              BRAID_UNUSED braid_error *error)
{
    scribe *by = must(braid_arena_copy(&((scribe *)model)->owner->arena, model, sizeof *by));
    by->schema = schema;
    *out = (braid_receiver){.write = write_rows, .give_up = write_giving_up, .user = by};
    return BRAID_OK;
}

static void write_notice(const char *text, void *by)
{
    braid_buffer_print(&((scribe *)by)->owner->said, "! %s\n", text);
}

static const char *take_text(rig *self, braid_buffer *buffer)
{
    pthread_mutex_lock(&self->lock);
    const char *text = braid_arena_print(&self->arena, "%s", braid_buffer_string(buffer));
    buffer->length = 0;
    pthread_mutex_unlock(&self->lock);
    return must(text);
}

static BRAID_PRINTF(2, 0) braid_status execute(rig *self, const char *format, va_list arguments)
{
    char *sql;
    assert_true(vasprintf(&sql, format, arguments) >= 0);
    scribe *by = must(braid_arena_copy(&self->arena, &(scribe){.owner = self}, sizeof *by));
    const braid_script script = {
        .text = sql, .length = strlen(sql), .open_rows = open_rows, .on_notice = write_notice, .user = by};
    const braid_status status = braid_runtime_exec(self->runtime, &script, &self->error);
    free(sql);
    return status;
}

const char *run(rig *self, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const braid_status status = execute(self, format, arguments);
    va_end(arguments);
    if (status != BRAID_OK)
        stop_test("%s\nin: %s", self->error.message, format);
    return take_text(self, &self->said);
}

const char *refusal(rig *self, braid_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const braid_status found = execute(self, format, arguments);
    va_end(arguments);
    if (found != status)
        stop_test("status %d (%s), not %d, in: %s", found, found ? self->error.message : "", status, format);
    take_text(self, &self->said);
    return self->error.message;
}

braid_status try_listen(rig *self, const char *name, braid_outlet **out)
{
    return braid_outlet_open(self->runtime, name, open_rows, &(scribe){.owner = self, .name = name}, out, &self->error);
}

braid_outlet *listen_where(rig *self, const char *name, const char *condition, const char *label)
{
    braid_outlet *outlet;
    assert_ok(braid_outlet_open_where(self->runtime, name, condition, open_rows, NULL,
                                      &(scribe){.owner = self, .name = label}, &outlet, &self->error),
              self->error);
    return outlet;
}

braid_outlet *listen_to(rig *self, const char *name)
{
    braid_outlet *outlet;
    assert_ok(try_listen(self, name, &outlet), self->error);
    return outlet;
}

const char *heard_so_far(rig *self)
{
    assert_ok(braid_runtime_flush(self->runtime, &self->error), self->error);
    return take_text(self, &self->heard);
}

const char *heard(rig *self)
{
    assert_ok(braid_runtime_wait_for_files(self->runtime, &self->error), self->error);
    return heard_so_far(self);
}

void assert_heard_alike(rig *self, rig *model, const char *part)
{
    const char *wanted = heard(model);
    assert_contains(wanted, part);
    assert_string_equal(heard(self), wanted);
}

braid_figures figures_of(rig *self, const char *name)
{
    braid_figures_list list;
    assert_int_equal(braid_flow_read_figures(braid_runtime_flow(self->runtime), &self->arena, &list), BRAID_OK);
    for (size_t i = 0; i < list.count; i++)
        if (strcmp(list.items[i].name, name) == 0)
            return list.items[i];
    stop_test("there are no figures for %s", name);
}

void pass_time(rig *self, int64_t us)
{
    self->steady_us += us;
    braid_flow_tick(braid_runtime_flow(self->runtime));
}

const char *file_of(const char *name, const char *text)
{
    return scratch_file(name, text, strlen(text));
}
