// The index of filters changes while rows pass and figures are read, and while memory runs out.
// Runs under ThreadSanitizer.
#include "rig.h"

#include <unistd.h>

enum { PUSHERS = 2, STEADY = 40, CHANGES = 240, BATCH = 5, ROWS_FOR_EACH_CHANGE = 40 };
enum { PUSHER, NUMBER, KEY, WIDTH };

// The subscriber of a rule that wants the rows with one key, and wants them under every plan.
typedef struct {
    int64_t key, heard[PUSHERS], faults;
} subscriber;

typedef struct {
    rig *rig;
    braid_inlet inlet;
    _Atomic int64_t next_pusher, changes, faults;
    subscriber subscribers[STEADY];
} trial;

static braid_status check_rows(void *user, const braid_batch *batch, BRAID_UNUSED braid_error *error)
{
    subscriber *self = user;
    for (size_t i = 0; i < batch->count; i++) {
        braid_value row[WIDTH];
        braid_columns_gather(batch->columns, WIDTH, braid_batch_at(batch, i), row);
        self->faults += row[NUMBER].integer != self->key + STEADY * self->heard[row[PUSHER].integer]++;
    }
    return BRAID_OK;
}

static braid_status open_checker(void *self, BRAID_UNUSED braid_schema schema, BRAID_UNUSED bool deletes,
                                 braid_receiver *out, BRAID_UNUSED braid_error *error)
{
    *out = (braid_receiver){.write = check_rows, .user = self};
    return BRAID_OK;
}

static braid_status push(const braid_inlet *inlet, int64_t pusher, int64_t first, size_t count)
{
    braid_value rows[BATCH][WIDTH];
    for (size_t i = 0; i < count; i++) {
        rows[i][PUSHER] = braid_integer(pusher);
        rows[i][NUMBER] = braid_integer(first + (int64_t)i);
        rows[i][KEY] = braid_integer((first + (int64_t)i) % STEADY);
    }
    return braid_source_push(inlet->source, *rows, count);
}

// No filter can have had more rows than there will be.
static void read_figures(trial *self)
{
    braid_arena arena = {.memory = &self->rig->memory};
    braid_figures_list all;
    self->faults += braid_flow_read_figures(braid_runtime_flow(self->rig->runtime), &arena, &all) != BRAID_OK;
    for (size_t i = 0; i < all.count; i++)
        self->faults +=
            all.items[i].rows_in + all.items[i].skipped > (uint64_t)PUSHERS * CHANGES * ROWS_FOR_EACH_CHANGE;
    braid_arena_fini(&arena);
}

// A pusher keeps within a change of the changes, so that they overlap.
static void *push_rows(void *user)
{
    trial *self = user;
    const int64_t pusher = self->next_pusher++, step = pusher ? BATCH : 1;
    for (int64_t number = 0; number < (int64_t)CHANGES * ROWS_FOR_EACH_CHANGE; number += step) {
        while (number / ROWS_FOR_EACH_CHANGE > self->changes + 1)
            usleep(100);
        self->faults += push(&self->inlet, pusher, number, (size_t)step) != BRAID_OK;
        if (pusher && number % 400 == 0)
            read_figures(self);
    }
    return NULL;
}

static void change(rig *r, int number)
{
    const int rule = number / 6 % STEADY;
    if (number % 6 == 0)
        run(r, "CREATE OR REPLACE QUERY r%d AS SELECT * FROM q WHERE key = %d AND number > -%d", rule, rule,
            number + 1);
    else if (number % 6 == 1)
        run(r, "CREATE OR REPLACE QUERY q AS SELECT * FROM s WHERE number > -%d", number);
    else if (number % 6 == 2)
        run(r, "CREATE QUERY passing AS SELECT number FROM q WHERE key IN (%d, 7) AND 1 / (key + 1) < 5", rule);
    else
        run(r, "%s QUERY passing", number % 6 == 3 ? "PAUSE" : number % 6 == 4 ? "RESUME" : "DROP");
}

static void test_every_rule_gets_its_rows_once_while_the_rules_change(BRAID_UNUSED void **state)
{
    static trial self;
    pthread_t pushers[PUSHERS];
    rig *r = self.rig = rig_open((braid_runtime_options){.scheduler.cores = 2});
    run(r, "CREATE STREAM s (pusher BIGINT, number BIGINT, key BIGINT); CREATE QUERY q AS SELECT * FROM s");
    for (int i = 0; i < STEADY; i++) {
        const char *name = braid_arena_print(&r->arena, "r%d", i);
        braid_outlet *outlet;
        self.subscribers[i].key = i;
        run(r, "CREATE QUERY %s AS SELECT * FROM q WHERE key = %d", name, i);
        assert_ok(braid_outlet_open(r->runtime, name, open_checker, &self.subscribers[i], &outlet, &r->error),
                  r->error);
    }
    assert_ok(braid_inlet_open(r->runtime, "s", &self.inlet, &r->error), r->error);
    for (size_t i = 0; i < PUSHERS; i++)
        assert_int_equal(pthread_create(&pushers[i], NULL, push_rows, &self), 0);
    for (; self.changes < CHANGES; self.changes++)
        change(r, (int)self.changes);
    for (size_t i = 0; i < PUSHERS; i++)
        pthread_join(pushers[i], NULL);
    assert_ok(braid_runtime_flush(r->runtime, &r->error), r->error);
    assert_int_equal(self.faults, 0);
    for (const subscriber *each = self.subscribers; each < self.subscribers + STEADY; each++) {
        assert_int_equal(each->faults, 0);
        for (size_t i = 0; i < PUSHERS; i++)
            assert_int_equal(each->heard[i], CHANGES * ROWS_FOR_EACH_CHANGE / STEADY);
    }
    rig_close(r);
}

static braid_status subscribe_and_push(braid_runtime *runtime, subscriber *subscribers, size_t count)
{
    static const char *const conditions[] = {"key = 0",   "key IN (1, -1)",          "key BETWEEN 2 AND 2",
                                             "key = 3.0", "key = 4 AND 1 / key = 0", "key > 4 AND key < 6"};
    const char *sql = "CREATE STREAM s (pusher BIGINT, number BIGINT, key BIGINT)";
    braid_error error;
    braid_inlet inlet;
    braid_outlet *outlet;
    BRAID_TRY(braid_runtime_exec(runtime, &(braid_script){.text = sql, .length = strlen(sql)}, &error));
    BRAID_TRY(braid_inlet_open(runtime, "s", &inlet, &error));
    for (size_t i = 0; i < count; i++) {
        subscribers[i].key = (int64_t)i;
        BRAID_TRY(
            braid_outlet_open_where(runtime, "s", conditions[i], open_checker, NULL, &subscribers[i], &outlet, &error));
    }
    for (int64_t number = 0; number < (int64_t)count; number++)
        BRAID_TRY(push(&inlet, 0, number, 1));
    return braid_runtime_flush(runtime, &error);
}

static braid_status attempt(braid_memory *memory, BRAID_UNUSED void *user)
{
    const braid_runtime_options options = {.scheduler.cores = 1, .allocator = memory->allocator};
    subscriber subscribers[6] = {0};
    braid_runtime *runtime;
    BRAID_TRY(braid_runtime_new(&options, &runtime, &(braid_error){0}));
    const braid_status status = subscribe_and_push(runtime, subscribers, BRAID_COUNT(subscribers));
    braid_runtime_free(runtime);
    for (size_t i = 0; status == BRAID_OK && i < BRAID_COUNT(subscribers); i++)
        assert_true(subscribers[i].heard[0] == 1 && !subscribers[i].faults);
    return status;
}

static void test_no_row_is_lost_when_the_index_finds_no_memory(BRAID_UNUSED void **state)
{
    fail_each_allocation(attempt, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_rule_gets_its_rows_once_while_the_rules_change),
        cmocka_unit_test(test_no_row_is_lost_when_the_index_finds_no_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
