#include "rig.h"

static rig *rig_of(braid_step *step)
{
    return BRAID_OWNER(step, rig, step);
}

rig_row rig_make_row(rig *r, braid_stamp stamp, const braid_value *values, size_t width)
{
    braid_value *block = must(braid_arena_take(r->arena, braid_row_size(values, width) + 1));
    braid_row_copy(block, values, width);
    return (rig_row){stamp, block};
}

static braid_status record_rows(braid_step *step, const braid_batch *batch)
{
    rig *r = rig_of(step);
    const size_t width = r->op->width;
    assert_in_range(batch->count, 1, BRAID_BATCH_ROWS);
    braid_value *values = must(BRAID_NEW(&r->own_memory, braid_value, width + 1));
    for (size_t i = 0; i < batch->count; i++) {
        const size_t at = braid_batch_at(batch, i);
        assert_true(!r->rows.count || r->rows.items[r->rows.count - 1].stamp.sequence <= batch->stamps[at].sequence);
        braid_columns_gather(batch->columns, width, at, values);
        const rig_row row = rig_make_row(r, batch->stamps[at], values, width);
        assert_true(braid_arena_push(r->arena, &r->rows, row));
    }
    braid_free(values);
    return BRAID_OK;
}

static braid_status record_reject(braid_step *step, const braid_stamp *stamp, braid_reject_reason reason,
                                  const char *detail)
{
    rig *r = rig_of(step);
    const rig_reject reject = {*stamp, reason, must(braid_arena_print(r->arena, "%s", detail ? detail : ""))};
    assert_true(braid_arena_push(r->arena, &r->rejects, reject));
    return BRAID_OK;
}

void rig_init(rig *r, braid_memory *memory, size_t input_count, uint64_t seed)
{
    *r = (rig){.site = {.arena = &r->plan, .memory = &r->operator_memory, .lineage = 1},
               .turn.scratch.memory = &r->operator_memory,
               .step = {&r->turn, record_rows, record_reject},
               .arena = &r->records,
               .seed = seed,
               .passed_us = BRAID_NO_TIME,
               .input_count = input_count,
               .records.memory = &r->own_memory,
               .plan.memory = &r->operator_memory};
    if (memory)
        braid_memory_init(&r->operator_memory, memory);
    for (size_t i = 0; i < input_count; i++)
        r->watermarks[i] = BRAID_NO_TIME;
}

void rig_fini(rig *r)
{
    braid_operator_fini(r->op);
    braid_arena_fini(&r->turn.scratch);
    braid_arena_fini(&r->plan);
    braid_arena_fini(&r->records);
    assert_int_equal(r->operator_memory.used_bytes, 0);
}

static braid_status check_scratch(rig *r, braid_arena_mark before, braid_status status)
{
    braid_arena emptied = r->turn.scratch; // An arena keeps its first block, so an empty one has two forms.
    if (status == BRAID_OK && !before.next)
        braid_arena_rewind(&emptied, before);
    if (status == BRAID_OK)
        assert_ptr_equal(r->turn.scratch.next, before.next ? before.next : emptied.next);
    return status;
}

braid_status rig_feed(rig *r, size_t input, size_t width, const rig_row *rows, size_t count)
{
    const size_t spread = 2 * count <= BRAID_BATCH_ROWS && random_below(&r->seed, 2) ? 2 : 1;
    braid_arena arena = {.memory = &r->own_memory};
    braid_value *values = must(BRAID_ARENA_NEW(&arena, braid_value, spread * count * width + 1));
    braid_stamp *stamps = must(BRAID_ARENA_NEW(&arena, braid_stamp, spread * count));
    uint16_t *selection = must(BRAID_ARENA_NEW(&arena, uint16_t, count));
    braid_column *columns = must(BRAID_ARENA_NEW(&arena, braid_column, width + 1));
    for (size_t i = 0; i < count; i++) {
        const size_t at = spread * i + random_below(&r->seed, spread);
        braid_value *copy = must(braid_arena_take(&arena, braid_row_size(rows[i].values, width) + 1));
        braid_row_copy(copy, rows[i].values, width);
        memcpy(values + at * width, copy, width * sizeof *copy);
        stamps[at] = rows[i].stamp;
        selection[i] = (uint16_t)at;
    }
    braid_columns_view(columns, width, values, width);
    r->turn.sequence = rows[count - 1].stamp.sequence;

    const braid_batch batch = {count, spread > 1 ? selection : NULL, columns, stamps};
    const braid_arena_mark mark = braid_arena_here(&r->turn.scratch);
    const braid_status status = r->op->class->process(r->op, input, &batch, &r->step);
    braid_arena_fini(&arena);
    return check_scratch(r, mark, status);
}

braid_status rig_advance(rig *r, size_t input, int64_t watermark_us)
{
    if (watermark_us <= r->watermarks[input])
        return BRAID_OK;
    r->watermarks[input] = watermark_us;
    int64_t passed_us = BRAID_END_OF_TIME;
    for (size_t i = 0; i < r->input_count; i++)
        passed_us = BRAID_MIN(passed_us, r->watermarks[i]);

    const braid_arena_mark mark = braid_arena_here(&r->turn.scratch);
    if (r->op->class->advance)
        BRAID_TRY(r->op->class->advance(r->op, r->watermarks, &passed_us, &r->step));
    assert_true(passed_us >= r->passed_us);
    r->passed_us = passed_us;
    return check_scratch(r, mark, BRAID_OK);
}

braid_status rig_end(rig *r)
{
    for (size_t i = 0; i < r->input_count; i++)
        BRAID_TRY(rig_advance(r, i, BRAID_END_OF_TIME));
    return BRAID_OK;
}

static bool crosses_grain(const rig *r, const rig_event *event)
{
    const int64_t grain_us = r->op->grain_us;
    return grain_us && braid_floor_divide(event->watermark_us, grain_us) >
                           braid_floor_divide(r->watermarks[event->input], grain_us);
}

braid_status rig_play(rig *r, const rig_event *events, size_t count)
{
    rig_row rows[BRAID_BATCH_ROWS];
    for (size_t next = 0; next < count;) {
        const size_t most = 1 + random_below(&r->seed, (size_t)1 << random_below(&r->seed, 11));
        const rig_event *last;
        size_t taken = 0;
        do {
            last = &events[next++];
            rows[taken++] = last->row;
        } while (next < count && taken < most && events[next].input == last->input && !crosses_grain(r, last));
        BRAID_TRY(rig_feed(r, last->input, last->width, rows, taken));
        BRAID_TRY(rig_advance(r, last->input, last->watermark_us));
    }
    return BRAID_OK;
}

static braid_status restore_from(rig *r, braid_operator *old)
{
    braid_buffer saved = {.memory = &r->own_memory};
    braid_status status = old->class->save(old, &saved);
    braid_snapshot in = {saved.bytes, saved.bytes + saved.length, false};
    if (status == BRAID_OK)
        status = r->op->class->restore(r->op, &in, &r->turn);
    if (status == BRAID_OK)
        assert_ptr_equal(in.next, in.end);
    braid_buffer_fini(&saved);
    return status;
}

braid_status rig_hand_over(rig *r, braid_operator *successor, bool adopt)
{
    braid_operator *old = r->op;
    assert_int_equal(successor->fingerprint, old->fingerprint);
    r->op = successor;
    const braid_status status = adopt ? braid_operator_take_over(successor, old, &r->turn) : restore_from(r, old);
    braid_operator_fini(old);
    return status;
}

void assert_same_values(const braid_type *types, const braid_value *got, const braid_value *wanted, size_t width)
{
    for (size_t i = 0; i < width; i++) {
        assert_int_equal(got[i].is_null, wanted[i].is_null);
        assert_int_equal(got[i].length, wanted[i].length);
        if (wanted[i].length)
            assert_memory_equal(got[i].bytes, wanted[i].bytes, wanted[i].length);
        else if (!wanted[i].is_null && !braid_type_has_bytes(types[i]))
            assert_int_equal(got[i].integer, wanted[i].integer);
    }
}

void assert_same_stamp(braid_stamp got, braid_stamp wanted)
{
    assert_int_equal(got.sequence, wanted.sequence);
    assert_int_equal(got.time_us, wanted.time_us);
    assert_int_equal(got.flags, wanted.flags);
}
