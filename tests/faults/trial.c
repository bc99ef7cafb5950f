#include "trial.h"

#include "engine/inside.h"

#include <dirent.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { TURN_SECONDS = 15, CHECKPOINT_TURN = 3, LAST_TURN = 4 };

typedef struct {
    const story *story;
    const char *scratch, *state, *out;
    braid_arena *arena;
    void (*inspect)(braid_runtime *runtime);
    braid_runtime *runtime;
    braid_buffer printed;
    braid_error error;
    unsigned turns;
    bool is_doomed; // This start is to be killed.
    bool has_failed, lost_stream;
} trial;

// ---- Files

static int remove_entry(const char *path, BRAID_UNUSED const struct stat *facts, BRAID_UNUSED int kind,
                        BRAID_UNUSED struct FTW *walk)
{
    return remove(path);
}

static void clear_folders(const trial *self)
{
    nftw(self->state, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    nftw(self->out, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    assert_int_equal(mkdir(self->out, 0700), 0);
}

static size_t count_descriptors(void)
{
    DIR *folder = must(opendir("/proc/self/fd"));
    size_t count = 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static const char *read_answer(trial *self)
{
    struct dirent **files;
    const char *answer =
        braid_arena_print(self->arena, "%cprinted\n%s", PART_MARK, braid_buffer_string(&self->printed));
    const int count = scandir(self->out, &files, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        const char *name = files[i]->d_name, *path = must(braid_arena_print(self->arena, "%s/%s", self->out, name));
        if (*name != '.')
            answer = braid_arena_print(self->arena, "%s%c%s\n%s", answer, PART_MARK, name,
                                       read_whole_file(self->arena, path, NULL));
        free(files[i]);
    }
    free(files);
    return must(answer);
}

// ---- An engine

static bool succeeds(trial *self, braid_status status, const braid_error *error)
{
    if (status != BRAID_OK && !faults_have_killed()) {
        self->has_failed = true;
        if (self->error.status == BRAID_OK)
            self->error = *error;
    }
    return status == BRAID_OK;
}

// An embedded engine would go on without the query that has failed, so its host starts it again.
static void on_failure(void *user, const braid_error *error)
{
    trial *self = user;
    succeeds(self, error->status, error);
    self->lost_stream |= strncmp(error->message, "stream ", strlen("stream ")) == 0;
    if (self->story->steps)
        faults_kill();
}

static int64_t read_clock(void *user)
{
    return (INT64_C(1704067200) + (int64_t)((trial *)user)->turns * TURN_SECONDS) * BRAID_SECOND_US;
}

static bool start(trial *self)
{
    const braid_runtime_options options = {.mode = self->story->script ? BRAID_SCRIPTED : BRAID_EMBEDDED,
                                           .scheduler = {.cores = 1, .synthetic = "pu:1"},
                                           .allocator = &faulty_allocator,
                                           .memory_limit_bytes = 1 << 30,
                                           .directory = self->story->has_folder ? self->state : NULL,
                                           .clock = {read_clock, read_clock, self},
                                           .on_failure = on_failure,
                                           .user = self};
    braid_error error = {0};
    self->turns = 0;
    self->has_failed = false;
    return succeeds(self, braid_runtime_new(&options, &self->runtime, &error), &error) &&
           succeeds(self, braid_runtime_set(self->runtime, "checkpoint_interval", "1 day", &error), &error);
}

static void stop(trial *self)
{
    braid_runtime_free(self->runtime);
    self->runtime = NULL;
    faults_pause();
}

typedef struct {
    braid_formatter *formatter;
    braid_buffer *out;
} printer;

static braid_status print_rows(void *user, const braid_batch *batch, BRAID_UNUSED braid_error *error)
{
    const printer *self = user;
    for (size_t i = 0; i < batch->count; i++) {
        const size_t at = braid_batch_at(batch, i);
        BRAID_TRY(braid_formatter_row(self->formatter, batch->columns, at, batch->stamps[at].flags, self->out));
    }
    return BRAID_OK;
}

static void close_printer(void *user)
{
    braid_formatter_free(((printer *)user)->formatter);
}

static braid_status open_printer(void *user, braid_schema schema, BRAID_UNUSED bool deletes, braid_receiver *out,
                                 BRAID_UNUSED braid_error *error)
{
    trial *self = user;
    printer *made = must(BRAID_ARENA_NEW(self->arena, printer, 1));
    made->out = &self->printed;
    *out = (braid_receiver){.write = print_rows, .close = close_printer, .user = made};
    return braid_formatter_new(self->arena->memory, BRAID_OUTPUT_JSON, schema,
                               (braid_formatter_options)BRAID_FORMATTER_DEFAULTS, &made->formatter);
}

static bool execute(trial *self, const char *text)
{
    const braid_script script = {.text = text,
                                 .length = strlen(text),
                                 .folder = self->scratch,
                                 .open_rows = open_printer,
                                 .user = self,
                                 .is_startup = self->story->script};
    braid_error error = {0};
    return succeeds(self, braid_runtime_exec(self->runtime, &script, &error), &error);
}

// ---- A script

static void on_turn(void *user, BRAID_UNUSED braid_read_progress progress)
{
    trial *self = user;
    braid_error error = {0};
    self->turns++;
    if (self->is_doomed && self->turns == CHECKPOINT_TURN)
        succeeds(self, braid_runtime_checkpoint(self->runtime, &error), &error);
    if (self->is_doomed && self->turns == LAST_TURN) {
        faults_kill();
        braid_runtime_interrupt(self->runtime);
    }
    braid_pump_wake(self->runtime->pump);
}

static bool run_script(trial *self, bool is_doomed)
{
    braid_error error = {0};
    self->is_doomed = is_doomed;
    if (start(self) && execute(self, self->story->script)) {
        if (self->inspect)
            self->inspect(self->runtime);
        succeeds(self, braid_runtime_run(self->runtime, on_turn, self, &error), &error);
    }
    stop(self);
    return !self->has_failed;
}

static const char *flaw_after(trial *self, const braid_error *first)
{
    const braid_error second = self->error;
    self->error = *first;
    return braid_arena_print(self->arena, "the next start fails too: %s", second.message);
}

static void follow_script(trial *self, outcome *result)
{
    const bool has_folder = self->story->has_folder;
    bool is_done = run_script(self, has_folder);
    if (is_done && has_folder) {
        faults_resume();
        is_done = run_script(self, false);
    }
    if (!is_done)
        result->so_far = read_answer(self);
    if (!is_done && has_folder) {
        const braid_error first = self->error;
        self->error.status = BRAID_OK;
        is_done = run_script(self, false);
        result->flaw = is_done ? NULL : flaw_after(self, &first);
        self->error = first;
    }
    result->answer = is_done ? read_answer(self) : NULL;
}

// ---- An embedded engine

static bool push(trial *self, int64_t number)
{
    braid_inlet inlet;
    braid_error error = {0};
    if (!succeeds(self, braid_inlet_open(self->runtime, "s", &inlet, &error), &error))
        return false;
    const braid_value row[] = {braid_integer(number * BRAID_SECOND_US), braid_integer(number)};
    const bool is_pushed = braid_source_push(inlet.source, row, 1) == BRAID_OK;
    const bool is_accepted = succeeds(self, braid_runtime_flush(self->runtime, &error), &error);
    assert_int_equal(braid_inlet_close(self->runtime, &inlet), BRAID_OK);
    return is_pushed && is_accepted;
}

static bool take_step(trial *self, const char *step)
{
    const bool kills = strcmp(step, "kill") == 0;
    if (kills)
        faults_kill();
    if (kills || strcmp(step, "stop") == 0) {
        stop(self);
        if (!faults_victim())
            faults_resume();
        return start(self);
    }
    const bool is_done = strncmp(step, "push ", 5) == 0 ? push(self, strtol(step + 5, NULL, 10)) : execute(self, step);
    return is_done && !faults_have_killed();
}

// A step that fails is tried again once the fault has gone: in the same engine, and failing that in another.
static bool insist(trial *self, const char *step)
{
    if (self->runtime && take_step(self, step))
        return true;
    if (self->runtime && !faults_have_killed()) {
        faults_pause();
        if (take_step(self, step))
            return true;
    }
    return take_step(self, "kill") && take_step(self, step);
}

static void follow_steps(trial *self, outcome *result)
{
    if (!start(self))
        stop(self);
    for (const char *const *step = self->story->steps; *step && !result->flaw; step++)
        if (!insist(self, *step))
            result->flaw = braid_arena_print(self->arena, "the next start fails too, at %s", *step);
    stop(self);
    result->answer = read_answer(self);
}

outcome run_trial(const story *told, fault plan, void (*inspect)(braid_runtime *runtime), braid_arena *arena)
{
    static const char *scratch;
    scratch = scratch ? scratch : scratch_path("");
    trial self = {.story = told,
                  .scratch = scratch,
                  .state = must(braid_arena_print(arena, "%sstate", scratch)),
                  .out = must(braid_arena_print(arena, "%sout", scratch)),
                  .arena = arena,
                  .inspect = inspect,
                  .printed.memory = arena->memory};
    outcome result = {0};
    const size_t descriptors = count_descriptors(), live_bytes = faulty_allocator_live_bytes();
    clear_folders(&self);
    faults_begin(plan);
    (told->script ? follow_script : follow_steps)(&self, &result);
    braid_buffer_fini(&self.printed);
    result.error = self.error;
    result.lost_stream = self.lost_stream;
    if (count_descriptors() != descriptors)
        result.flaw = "a descriptor is left open";
    if (faulty_allocator_live_bytes() != live_bytes)
        result.flaw = "memory is left allocated";
    return result;
}
