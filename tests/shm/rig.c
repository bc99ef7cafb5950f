#include "rig.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LONGEST_TEXT = 3 * BRAID_SMALLEST_RING_BYTES, MOST_AT_ONCE = 40 };

braid_memory memory;

static const braid_field fields[] = {{"n", BRAID_TYPE_BIGINT}, {"t", BRAID_TYPE_TEXT}, {"x", BRAID_TYPE_DOUBLE}};
const braid_schema numbered_schema = {fields, BRAID_COUNT(fields)};

static char letters[LONGEST_TEXT + 26];

__attribute__((constructor)) static void fill_letters(void)
{
    for (size_t i = 0; i < sizeof letters; i++)
        letters[i] = (char)('a' + i % 26);
}

void numbered_row(uint64_t number, braid_value row[NUMBERED_WIDTH])
{
    const uint64_t bits = braid_hash_word(7, number);
    row[0] = braid_integer((int64_t)number);
    row[1] = braid_bytes(letters + number % 26, (bits >> 8) % (bits % 50 ? 40 : LONGEST_TEXT));
    row[2] = number % 3 ? braid_real((double)number / 4) : braid_null();
}

braid_status put_numbered(braid_ring_writer *writer, size_t count)
{
    braid_value rows[MOST_AT_ONCE][NUMBERED_WIDTH];
    for (size_t some; count; count -= some) {
        const uint64_t first = braid_ring_rows_written(writer);
        some = BRAID_MIN(count, 1 + first % MOST_AT_ONCE);
        for (size_t i = 0; i < some; i++)
            numbered_row(first + i, rows[i]);
        BRAID_TRY(braid_ring_put_rows(writer, rows[0], some, NULL));
    }
    return BRAID_OK;
}

bool is_numbered(const braid_record *record)
{
    bool same = true;
    for (size_t i = 0; i < record->batch.count; i++) {
        braid_value row[NUMBERED_WIDTH];
        numbered_row(record->batch.stamps[i].sequence, row);
        for (size_t column = 0; column < NUMBERED_WIDTH; column++)
            same &= braid_value_same(fields[column].type, row[column], record->rows[i * NUMBERED_WIDTH + column]);
    }
    return same;
}

braid_ring_handles new_ring(size_t bytes)
{
    braid_ring_handles ring;
    braid_error error;
    assert_ok(braid_ring_handles_new(bytes, &ring, &error), error);
    return ring;
}

braid_ring_writer *open_writer(braid_ring_handles ring, braid_ring_writer_options options)
{
    braid_ring_writer *writer;
    braid_error error;
    options.schema = options.schema.fields ? options.schema : numbered_schema;
    assert_ok(braid_ring_writer_open(&memory, ring, &options, &writer, &error), error);
    return writer;
}

braid_ring_reader *open_reader(braid_ring_handles ring, braid_ring_reader_options options)
{
    braid_ring_reader *reader;
    braid_error error;
    options.schema = options.schema.fields ? options.schema : numbered_schema;
    assert_ok(braid_ring_reader_open(&memory, ring, &options, &reader, &error), error);
    return reader;
}

braid_record take(braid_ring_reader *reader)
{
    braid_record record;
    braid_error error;
    assert_ok(braid_ring_take(reader, &record, &error), error);
    return record;
}

braid_record take_rows(braid_ring_reader *reader, uint64_t *rows)
{
    for (;;) {
        const uint64_t expected = braid_ring_rows_read(reader);
        const braid_record record = take(reader);
        if (record.kind != BRAID_RECORD_ROWS)
            return record;
        assert_int_equal(record.batch.stamps[0].sequence, expected);
        assert_true(is_numbered(&record));
        *rows += record.batch.count;
    }
}

unsigned char *map_raw(braid_ring_handles ring, size_t *size)
{
    *size = (size_t)lseek(ring.segment, 0, SEEK_END);
    unsigned char *bytes = mmap(NULL, *size, PROT_READ | PROT_WRITE, MAP_SHARED, ring.segment, 0);
    assert_ptr_not_equal(bytes, MAP_FAILED);
    return bytes;
}
