#include "cores.h"

#include "scheduler/worker.h"

braid_scheduler *cores_new(size_t count, bool spin)
{
    static braid_memory memory;
    braid_scheduler *scheduler;
    braid_error error;
    const braid_scheduler_options options = {.cores = count, .spin = spin};
    assert_ok(braid_scheduler_new(&memory, &options, &scheduler, &error), error);
    return scheduler;
}

void cores_register(braid_registry *registry, braid_function function, braid_type argument_type)
{
    braid_error error;
    function.size = sizeof function;
    function.argument_types = (braid_type[]){argument_type, argument_type};
    assert_in_range(function.argument_count, 1, 2);
    assert_ok(braid_registry_add(registry, &function, &error), error);
}

const char *cores_describe(const rig *r)
{
    braid_buffer text = {.memory = r->arena->memory};
    r->op->class->describe(r->op, true, &text);
    const char *copy = must(braid_arena_print(r->arena, "%s", braid_buffer_string(&text)));
    braid_buffer_fini(&text);
    return copy;
}

void assert_same_records(const rig *got, const rig *wanted, const braid_type *types)
{
    assert_int_equal(got->rows.count, wanted->rows.count);
    for (size_t i = 0; i < wanted->rows.count; i++) {
        assert_same_stamp(got->rows.items[i].stamp, wanted->rows.items[i].stamp);
        assert_same_values(types, got->rows.items[i].values, wanted->rows.items[i].values, wanted->op->width);
    }
    assert_int_equal(got->rejects.count, wanted->rejects.count);
    for (size_t i = 0; i < wanted->rejects.count; i++) {
        assert_same_stamp(got->rejects.items[i].stamp, wanted->rejects.items[i].stamp);
        assert_int_equal(got->rejects.items[i].reason, wanted->rejects.items[i].reason);
        assert_string_equal(got->rejects.items[i].detail, wanted->rejects.items[i].detail);
    }
}

void gate_init(gate *g)
{
    *g = (gate){.scheduler = cores_new(2, true), .holder = pthread_self()};
    assert_int_equal(sem_init(&g->entered, 0, 0), 0);
    assert_int_equal(sem_init(&g->opened, 0, 0), 0);
}

void gate_fini(gate *g)
{
    braid_scheduler_free(g->scheduler);
    sem_destroy(&g->entered);
    sem_destroy(&g->opened);
}

static void wait_at(gate *g)
{
    sem_post(&g->entered);
    sem_wait(&g->opened);
}

void gate_pass(gate *g)
{
    if (!pthread_equal(pthread_self(), g->holder)) {
        if (!g->worker_calls++)
            wait_at(g);
        return;
    }
    if (g->plan != GATE_UNSTEERED)
        sem_wait(&g->entered);
    if (g->plan == GATE_LET_IT_FINISH) {
        gate_open(g);
        gate_drain(g);
    }
    g->plan = GATE_UNSTEERED;
    g->holder_calls++;
}

void gate_open(gate *g)
{
    sem_post(&g->opened);
}

static void do_nothing(braid_task *task BRAID_UNUSED)
{
}

void gate_drain(gate *g)
{
    braid_task task = {.run = do_nothing};
    braid_task_post(g->scheduler, 1, &task);
    braid_task_await(&task);
}

static void stall(braid_task *task)
{
    atomic_store(&braid_worker_self()->mood, BRAID_SPINNING);
    wait_at(BRAID_OWNER(task, gate, task));
}

void gate_stall_worker(gate *g)
{
    g->task.run = stall;
    braid_task_post(g->scheduler, 1, &g->task);
    sem_wait(&g->entered);
}
