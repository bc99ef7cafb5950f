#include "restarts.h"

#include <dirent.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; // Connectors tell things from their own threads.

static void note(void *self, const char *text)
{
    pthread_mutex_lock(&lock);
    braid_buffer_print(&((gateway *)self)->told, "%s\n", text);
    pthread_mutex_unlock(&lock);
}

static void note_failure(void *self, const braid_error *error)
{
    note(self, error->message);
}

static void start(gateway *self, int64_t steady_us)
{
    self->engine = rig_open((braid_runtime_options){.directory = self->folder,
                                                    .scheduler.cores = self->cores,
                                                    .on_notice = note,
                                                    .on_failure = note_failure,
                                                    .user = self});
    self->engine->steady_us = steady_us;
}

void gateway_open(gateway *self, const char *name)
{
    self->name = name;
    self->folder = scratch_path(name);
    self->told.memory = &self->memory;
    start(self, 0);
}

void gateway_close(gateway *self)
{
    rig_close(self->engine);
    braid_buffer_fini(&self->told);
}

void gateway_restart(gateway *self)
{
    const int64_t steady_us = self->engine->steady_us;
    rig_close(self->engine);
    start(self, steady_us);
}

void copy_folder(const char *from, const char *to) // NOLINT(misc-no-recursion): an engine's folder is two deep.
{
    braid_memory memory = {0};
    braid_arena arena = {.memory = &memory};
    DIR *folder = must(opendir(from));
    assert_int_equal(mkdir(to, 0700), 0);
    for (const struct dirent *file; (file = readdir(folder));) {
        const char *old = must(braid_arena_print(&arena, "%s/%s", from, file->d_name));
        const char *new = must(braid_arena_print(&arena, "%s/%s", to, file->d_name));
        struct stat facts;
        size_t length;
        if (file->d_name[0] == '.' || stat(old, &facts) != 0)
            continue;
        if (S_ISDIR(facts.st_mode)) {
            copy_folder(old, new);
            continue;
        }
        const char *bytes = read_whole_file(&arena, old, &length);
        FILE *copy = must(fopen(new, "w"));
        assert_int_equal(fwrite(bytes, 1, length, copy), length);
        assert_int_equal(fclose(copy), 0);
    }
    closedir(folder);
    braid_arena_fini(&arena);
}

void gateway_crash(gateway *self)
{
    const char *copy = scratch_path(braid_arena_print(&self->engine->arena, "%s-%u", self->name, ++self->crashes));
    copy_folder(self->folder, copy);
    self->folder = copy;
    gateway_restart(self);
}

braid_status gateway_start_up(gateway *self, const char *script)
{
    rig *engine = self->engine;
    BRAID_TRY(braid_runtime_exec(engine->runtime,
                                 &(braid_script){.text = script, .length = strlen(script), .is_startup = true},
                                 &engine->error));
    return braid_runtime_finish_startup(engine->runtime, &engine->error);
}

void gateway_push(gateway *self, const char *stream, const braid_value *row)
{
    rig *engine = self->engine;
    braid_inlet inlet;
    assert_ok(braid_inlet_open(engine->runtime, stream, &inlet, &engine->error), engine->error);
    assert_int_equal(braid_source_push(inlet.source, row, 1), BRAID_OK);
    assert_ok(braid_runtime_flush(engine->runtime, &engine->error), engine->error);
    assert_int_equal(braid_inlet_close(engine->runtime, &inlet), BRAID_OK);
}

const char *gateway_told(gateway *self)
{
    pthread_mutex_lock(&lock);
    const char *text = braid_arena_print(&self->engine->arena, "%s", braid_buffer_string(&self->told));
    self->told.length = 0;
    pthread_mutex_unlock(&lock);
    return must(text);
}
