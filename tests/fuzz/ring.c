// A ring whose segment a peer overwrites. The input is a list of steps: either end's calls, and patches.
#include "fuzz.h"
#include "tests/shm/rig.h"

#include <sys/mman.h>

static const braid_field fields[] = {{"ok", BRAID_TYPE_BOOLEAN},
                                     {"name", BRAID_TYPE_TEXT},
                                     {"ts", BRAID_TYPE_TIMESTAMP},
                                     {"doc", BRAID_TYPE_JSON},
                                     {"raw", BRAID_TYPE_BYTES}};
enum { WIDTH = BRAID_COUNT(fields), MOST_STEPS = 100 };

typedef struct {
    braid_ring_handles handles;
    braid_ring_writer_options writing;
    braid_ring_reader_options reading;
    braid_ring_writer *writer;
    braid_ring_reader *reader;
    char *segment;
    size_t segment_bytes;
    braid_error error;
} trial;

static bool never(BRAID_UNUSED void *user)
{
    return false;
}

static void reopen_writer(trial *t)
{
    braid_ring_writer_free(t->writer);
    (void)check_outcome(braid_ring_writer_open(&memory, t->handles, &t->writing, &t->writer, &t->error), &t->error);
    t->writing.after_loss = true;
}

static void reopen_reader(trial *t)
{
    braid_ring_reader_free(t->reader);
    (void)check_outcome(braid_ring_reader_open(&memory, t->handles, &t->reading, &t->reader, &t->error), &t->error);
}

// The longest do not fit in a slot, and go in parts.
static braid_status put_rows(trial *t, size_t length)
{
    static const char zeros[256 * 8];
    const braid_value rows[][WIDTH] = {
        {braid_integer(1), braid_string("é"), braid_integer(7), braid_string("[1]"), braid_bytes(zeros, length * 8)},
        {braid_null(), braid_string(""), braid_null(), braid_null(), braid_null()},
    };
    return braid_ring_put_rows(t->writer, rows[0], BRAID_COUNT(rows), &t->error);
}

static braid_status take_record(trial *t)
{
    braid_record record;
    BRAID_TRY(braid_ring_take(t->reader, &record, &t->error));
    if (record.kind != BRAID_RECORD_ROWS)
        return BRAID_OK;
    assert_in_range(record.batch.count, 1, BRAID_BATCH_ROWS);
    braid_buffer copy = {.memory = &memory};
    for (size_t i = 0; i < record.batch.count * WIDTH; i++) {
        braid_save_value(&copy, fields[i % WIDTH].type, record.rows[i]);
        if (!t->reading.trusting)
            check_value(fields[i % WIDTH].type, record.rows[i]);
    }
    braid_buffer_fini(&copy);
    return BRAID_OK;
}

static braid_status take_step(trial *t, braid_scan *input)
{
    enum { PUT, TAKE, PATCH, WATERMARK, MARK, END, NEW_WRITER, NEW_READER, STEP_KINDS };
    switch (take_choice(input, STEP_KINDS)) {
    case PUT:
        return put_rows(t, take_choice(input, 256));
    case TAKE:
        return take_record(t);
    case PATCH:
        take_patch(input, t->segment, t->segment_bytes);
        return BRAID_OK;
    case WATERMARK:
        return braid_ring_put_watermark(t->writer, 7, &t->error);
    case MARK:
        return braid_ring_put_mark(t->writer, 7, &t->error);
    case END:
        braid_ring_put_end(t->writer);
        return BRAID_OK;
    case NEW_WRITER:
        reopen_writer(t);
        return BRAID_OK;
    default:
        reopen_reader(t);
        return BRAID_OK;
    }
}

void fuzz_ring(braid_scan input)
{
    const size_t bits = take_choice(&input, 8);
    const braid_schema schema = {fields, WIDTH};
    trial t = {.handles = new_ring(BRAID_SMALLEST_RING_BYTES),
               .writing = {.schema = schema, .keep_waiting = never},
               .reading = {.schema = schema, .trusting = bits & 2, .keep_until_done = bits & 4}};
    t.segment = (char *)map_raw(t.handles, &t.segment_bytes);
    reopen_writer(&t);
    reopen_reader(&t);
    for (size_t i = 0; i < MOST_STEPS && size_of(input) && t.writer && t.reader; i++)
        (void)check_outcome(take_step(&t, &input), &t.error);
    braid_ring_writer_free(t.writer);
    braid_ring_reader_free(t.reader);
    munmap(t.segment, t.segment_bytes);
    braid_ring_handles_free(t.handles);
    assert_int_equal(memory.used_bytes, 0);
}
