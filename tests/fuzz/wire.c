// The control protocol: what a peer sends on a socket pair, with each body read as a heading, as rows and as a failure.
#include "wire/wire.h"
#include "fuzz.h"

#include <sys/socket.h>
#include <unistd.h>

enum { MOST_BYTES = 32 << 10 }; // The socket takes this many without a reader.

static void read_rows(braid_span body, braid_schema schema, braid_arena *arena)
{
    braid_buffer text = {.memory = arena->memory};
    braid_batch batch;
    braid_error error;
    if (!check_outcome(braid_rows_unpack(body, schema, arena, &batch, &error), &error))
        return;
    for (size_t row = 0; row < batch.count; row++)
        for (size_t i = 0; i < schema.count; i++)
            braid_value_print_json(&text, schema.fields[i].type, braid_column_get(&batch.columns[i], row));
    text.length = 0;
    assert_int_equal(braid_rows_pack(&text, schema, &batch, 0), batch.count);
    assert_int_equal(text.length, body.length);
    braid_buffer_fini(&text);
}

static void read_message(const braid_message *message, braid_schema *schema, braid_arena *arena)
{
    const braid_span spans[] = {message->name, message->folder, message->text, message->body};
    for (size_t i = 0; i < BRAID_COUNT(spans); i++)
        assert_int_equal(spans[i].bytes[spans[i].length], '\0');
    // In a piece of its own, so that the sanitizer sees a read past its end.
    const braid_span body = {must(braid_arena_copy(arena, spans[3].bytes, spans[3].length)), spans[3].length};
    braid_heading heading;
    braid_error error;
    read_rows(body, *schema, arena);
    if (check_outcome(braid_heading_unpack(body, arena, &heading, &error), &error))
        *schema = heading.schema;
    (void)braid_error_unpack(body, &error);
}

// Send the bytes in steps, and give a hash of the messages that they make.
static uint64_t receive(braid_scan bytes, size_t step)
{
    braid_memory memory = {.limit_bytes = FUZZ_MEMORY_BYTES};
    braid_arena arena = {.memory = &memory};
    braid_schema schema = {0};
    braid_link *link;
    braid_error error;
    int ends[2];
    uint64_t hash = 0;
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
    assert_ok(braid_link_new(&memory, ends[0], &link, &error), error);
    for (braid_message message; check_outcome(braid_link_receive(link, 0, &message, &error), &error);) {
        const size_t size = BRAID_MIN(step, size_of(bytes));
        if (message.kind) {
            read_message(&message, &schema, &arena);
            hash = braid_hash_bytes(hash + message.kind + message.id, message.body.bytes, message.body.length);
        } else if (size) {
            assert_int_equal(write(ends[1], bytes.next, size), size);
            bytes.next += size;
        } else {
            break;
        }
    }
    braid_link_free(link);
    close(ends[1]);
    braid_arena_fini(&arena);
    assert_int_equal(memory.used_bytes, 0);
    return hash;
}

void fuzz_wire(braid_scan input)
{
    input.end = input.next + BRAID_MIN(size_of(input), MOST_BYTES);
    assert_int_equal(receive(input, MOST_BYTES), receive(input, 1 + size_of(input) / 7));
}
