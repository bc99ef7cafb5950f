// Messages and their bodies, whole and damaged.
#include "tests/support/support.h"
#include "wire/wire.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

enum { GREETING_BYTES = 16 };

static braid_memory memory;
static braid_error error;

static const braid_field fields[] = {{"n", BRAID_TYPE_BIGINT}, {"Temp [°C]", BRAID_TYPE_TEXT}};
static const braid_heading heading = {
    "s", {fields, 2}, (const char *[]){NULL, "$.t"}, "Europe/Berlin", .is_table = true};

static braid_link *link_on(int socket)
{
    braid_link *link;
    assert_ok(braid_link_new(&memory, socket, &link, &error), error);
    return link;
}

// A link, and the bare socket at its other end.
static braid_link *open_link(int *other)
{
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
    *other = ends[1];
    return link_on(ends[0]);
}

static int lowest_free_descriptor(void)
{
    const int descriptor = dup(STDIN_FILENO);
    close(descriptor);
    return descriptor;
}

// All that a new link sends for this message.
static size_t bytes_of(const braid_message *message, char *out, size_t room)
{
    int other;
    braid_link *link = open_link(&other);
    assert_ok(braid_link_send(link, message, &error), error);
    const ssize_t length = read(other, out, room);
    assert_true(length > GREETING_BYTES);
    close(other);
    braid_link_free(link);
    return (size_t)length;
}

static void test_messages_come_in_order_with_their_descriptors_however_large(BRAID_UNUSED void **state)
{
    static char large[3 << 20];
    const int lowest = lowest_free_descriptor();
    int other, pipe_ends[2];
    braid_link *sender = open_link(&other), *receiver = link_on(other);
    assert_int_equal(pipe(pipe_ends), 0);
    memset(large, 'x', sizeof large);
    for (uint32_t i = 1; i <= 6; i++) {
        const braid_message message = {i,
                                       7,
                                       UINT64_MAX,
                                       i,
                                       braid_span_of("name"),
                                       .body = {large, i % 2 * sizeof large},
                                       {pipe_ends[1], pipe_ends[1]},
                                       i % 3};
        assert_ok(braid_link_send(sender, &message, &error), error);
    }
    close(pipe_ends[1]);
    assert_true(braid_link_backlog(sender) > 0);
    for (uint32_t i = 1; i <= 6;) {
        braid_message got;
        char byte;
        assert_ok(braid_link_drain(sender, 0, &error), error);
        assert_ok(braid_link_receive(receiver, 0, &got, &error), error);
        if (!got.kind)
            continue;
        assert_true(got.kind == i && got.flags == 7 && got.id == UINT64_MAX && got.number == i);
        assert_true(!strcmp(got.name.bytes, "name") && !*got.text.bytes && got.descriptor_count == i % 3);
        assert_int_equal(strspn(got.body.bytes, "x"), i++ % 2 * sizeof large);
        if (got.descriptor_count)
            assert_true(write(got.descriptors[0], "!", 1) == 1 && read(pipe_ends[0], &byte, 1) == 1 &&
                        fcntl(got.descriptors[0], F_GETFD) == FD_CLOEXEC);
    }
    braid_link_free(sender);
    assert_int_equal(braid_link_receive(receiver, -1, &(braid_message){0}, &error), BRAID_ERR_IO);
    assert_int_equal(braid_link_send(receiver, &(braid_message){.kind = 1}, &error), BRAID_ERR_IO);
    braid_link_free(receiver);
    assert_int_equal(read(pipe_ends[0], large, 1), 0); // Every copy has been closed.
    close(pipe_ends[0]);
    assert_int_equal(lowest_free_descriptor(), lowest);
}

static void test_a_message_may_arrive_byte_by_byte(BRAID_UNUSED void **state)
{
    char bytes[200];
    int other;
    const size_t length = bytes_of(&(braid_message){.kind = 9, .text = braid_span_of("hello")}, bytes, sizeof bytes);
    braid_link *link = open_link(&other);
    braid_message got = {0};
    for (size_t i = 0; i < length; i++) {
        assert_true(got.kind == 0 && write(other, bytes + i, 1) == 1);
        assert_ok(braid_link_receive(link, 0, &got, &error), error);
    }
    assert_string_equal(got.text.bytes, "hello");
    close(other);
    braid_link_free(link);
}

static braid_status receive_bytes(const char *bytes, size_t length)
{
    int other;
    braid_link *link = open_link(&other);
    assert_true(write(other, bytes, length) == (ssize_t)length && shutdown(other, SHUT_WR) == 0);
    const braid_status status = braid_link_receive(link, -1, &(braid_message){0}, &error);
    assert_true(memory.used_bytes < 4 << 20); // A length that is only promised takes little.
    close(other);
    braid_link_free(link);
    return status;
}

static void test_another_version_or_protocol_and_damage_are_refused(BRAID_UNUSED void **state)
{
    char bytes[200];
    const size_t length = bytes_of(&(braid_message){.kind = 1, .text = braid_span_of("SELECT 1")}, bytes, sizeof bytes);
    size_t refused = 0;
    for (size_t cut = 0; cut < length; cut++)
        assert_int_equal(receive_bytes(bytes, cut), BRAID_ERR_IO);
    for (size_t bit = 0; bit < 8 * length; bit++) {
        bytes[bit / 8] = (char)(bytes[bit / 8] ^ 1 << bit % 8);
        refused += receive_bytes(bytes, length) != BRAID_OK;
        bytes[bit / 8] = (char)(bytes[bit / 8] ^ 1 << bit % 8);
    }
    assert_true(refused >= (size_t)8 * (GREETING_BYTES + 16));
    bytes[8] = 9;
    assert_int_equal(receive_bytes(bytes, length), BRAID_ERR_INVALID);
    assert_contains(error.message, "speaks version 9 of the protocol");
    assert_int_equal(receive_bytes("GET / HTTP/1.1\r\n\r\n", 18), BRAID_ERR_DATA);
}

static void test_a_message_past_the_limit_is_not_sent(BRAID_UNUSED void **state)
{
    int other;
    braid_link *link = open_link(&other);
    assert_int_equal(braid_link_send(link, &(braid_message){1, .body = {"", BRAID_MAX_MESSAGE_BYTES}}, &error),
                     BRAID_ERR_LIMIT);
    assert_ok(braid_link_send(link, &(braid_message){.kind = 1}, &error), error);
    close(other);
    braid_link_free(link);
}

enum { HEADING, ROWS, FAILURE, BODY_KINDS };

static void pack(int kind, braid_buffer *body)
{
    const braid_value rows[] = {braid_integer(-1), braid_string("warm"), braid_null(), braid_string("")};
    const braid_stamp stamps[] = {{0}, {.flags = BRAID_ROW_DELETE}};
    braid_column columns[2];
    braid_columns_view(columns, 2, rows, 2);
    if (kind == HEADING)
        braid_heading_pack(body, &heading);
    else if (kind == ROWS)
        assert_int_equal(braid_rows_pack(body, heading.schema, &(braid_batch){2, NULL, columns, stamps}, 0), 2);
    else
        braid_error_pack(body, &(braid_error){BRAID_ERR_SYNTAX, 2, 3, 11, "100%s wrong", "Try again."});
}

typedef struct {
    braid_heading heading;
    braid_batch batch;
} unpacked;

static braid_status unpack(int kind, braid_span body, braid_arena *arena, unpacked *out)
{
    if (kind == HEADING)
        return braid_heading_unpack(body, arena, &out->heading, &error);
    return kind == ROWS ? braid_rows_unpack(body, heading.schema, arena, &out->batch, &error)
                        : braid_error_unpack(body, &error);
}

static void test_bodies_come_back_as_they_were_packed(BRAID_UNUSED void **state)
{
    braid_arena arena = {.memory = &memory};
    braid_buffer bodies[BODY_KINDS];
    unpacked got;
    for (int kind = 0; kind < BODY_KINDS; kind++) {
        bodies[kind] = (braid_buffer){.memory = &memory};
        pack(kind, &bodies[kind]);
        assert_int_equal(unpack(kind, (braid_span){bodies[kind].bytes, bodies[kind].length}, &arena, &got),
                         kind == FAILURE ? BRAID_ERR_SYNTAX : BRAID_OK);
    }
    assert_true(got.heading.is_table && !got.heading.deletes && !got.heading.paths[0] && got.heading.schema.count == 2);
    assert_string_equal(got.heading.schema.fields[1].name, "Temp [°C]");
    assert_string_equal(got.heading.paths[1], "$.t");
    assert_string_equal(got.heading.timezone, "Europe/Berlin");
    assert_true(braid_column_get(&got.batch.columns[0], 0).integer == -1 &&
                braid_column_get(&got.batch.columns[0], 1).is_null);
    assert_memory_equal(braid_column_get(&got.batch.columns[1], 0).bytes, "warm", 4);
    assert_int_equal(got.batch.stamps[1].flags, BRAID_ROW_DELETE);
    assert_true(error.line == 2 && error.column == 3 && error.offset == 11);
    assert_true(!strcmp(error.message, "100%s wrong") && !strcmp(error.hint, "Try again."));
    for (int kind = 0; kind < BODY_KINDS; kind++)
        braid_buffer_fini(&bodies[kind]);
    braid_arena_fini(&arena);
}

static void test_a_body_that_is_cut_is_refused_and_one_that_is_changed_is_safe(BRAID_UNUSED void **state)
{
    for (int kind = 0; kind < BODY_KINDS; kind++) {
        braid_arena arena = {.memory = &memory};
        braid_buffer body = {.memory = &memory};
        unpacked got;
        pack(kind, &body);
        for (size_t length = 1; length < body.length; length++)
            assert_int_equal(
                unpack(kind, (braid_span){braid_arena_copy(&arena, body.bytes, length), length}, &arena, &got),
                BRAID_ERR_DATA);
        for (size_t bit = 0; bit < 8 * body.length; bit++) {
            char *copy = must(braid_arena_copy(&arena, body.bytes, body.length));
            copy[bit / 8] = (char)(copy[bit / 8] ^ 1 << bit % 8);
            assert_in_range(unpack(kind, (braid_span){copy, body.length}, &arena, &got), BRAID_OK, BRAID_ERR_STATE);
        }
        braid_buffer_fini(&body);
        braid_arena_fini(&arena);
    }
}

static braid_status send_heading(braid_link *link, braid_memory *account)
{
    braid_buffer body = {.memory = account};
    braid_heading_pack(&body, &heading);
    const braid_message part = {.kind = BRAID_SAY_HEADING, .body = {body.bytes, body.length}};
    const braid_status status = body.failed ? BRAID_ERR_NO_MEMORY : braid_link_send(link, &part, NULL);
    braid_buffer_fini(&body);
    return status;
}

static braid_status pass_a_heading(braid_memory *account, BRAID_UNUSED void *user)
{
    braid_arena arena = {.memory = account};
    braid_link *sender, *receiver;
    braid_message got;
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    const braid_status first = braid_link_new(account, ends[0], &sender, NULL);
    braid_status status = braid_link_new(account, ends[1], &receiver, NULL);
    if (status == BRAID_OK)
        status = first == BRAID_OK ? send_heading(sender, account) : first;
    if (status == BRAID_OK)
        status = braid_link_receive(receiver, -1, &got, NULL);
    if (status == BRAID_OK)
        status = braid_heading_unpack(got.body, &arena, &(braid_heading){0}, NULL);
    braid_arena_fini(&arena);
    braid_link_free(sender);
    braid_link_free(receiver);
    return status;
}

static void test_any_allocation_may_fail(BRAID_UNUSED void **state)
{
    fail_each_allocation(pass_a_heading, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_messages_come_in_order_with_their_descriptors_however_large),
        cmocka_unit_test(test_a_message_may_arrive_byte_by_byte),
        cmocka_unit_test(test_another_version_or_protocol_and_damage_are_refused),
        cmocka_unit_test(test_a_message_past_the_limit_is_not_sent),
        cmocka_unit_test(test_bodies_come_back_as_they_were_packed),
        cmocka_unit_test(test_a_body_that_is_cut_is_refused_and_one_that_is_changed_is_safe),
        cmocka_unit_test(test_any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
