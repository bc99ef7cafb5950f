// The client, against a thread that plays a server. Runs under ThreadSanitizer.
#include "tests/support/support.h"
#include "wire/wire.h"

#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

static braid_memory memory;
static braid_error error;

typedef struct {
    pthread_t thread;
    const char *folder;
    int listener;
    /// Answers one request. NULL to greet with another version.
    void (*answer)(braid_link *link, const braid_message *request);
    braid_client *client;
    int notices;
} scene;

static void *play_server(void *user)
{
    const scene *self = user;
    braid_link *link;
    braid_message request;
    poll(&(struct pollfd){self->listener, POLLIN, 0}, 1, -1);
    const int socket = accept(self->listener, NULL, NULL);
    if (!self->answer && send(socket, "BRAIDIPC\7\0\0\0\0\0\0\0", 16, MSG_NOSIGNAL) < 0)
        return NULL;
    if (braid_link_new(&memory, socket, &link, NULL) == BRAID_OK &&
        braid_link_receive(link, -1, &request, NULL) == BRAID_OK && self->answer)
        self->answer(link, &request);
    braid_link_free(link);
    return NULL;
}

// The folder's name is too long for the address of a socket.
static braid_status begin(scene *self, void (*answer)(braid_link *link, const braid_message *request))
{
    char name[200] = {0};
    *self = (scene){.folder = scratch_path(memset(name, 'd', sizeof name - 1)), .answer = answer};
    mkdir(self->folder, 0777);
    assert_ok(braid_socket_listen(self->folder, &self->listener, &error), error);
    assert_int_equal(pthread_create(&self->thread, NULL, play_server, self), 0);
    return braid_client_connect(&memory, self->folder, &self->client, &error);
}

static void end(scene *self)
{
    braid_client_free(self->client);
    assert_int_equal(pthread_join(self->thread, NULL), 0);
    close(self->listener);
}

static void say(braid_link *link, braid_message_kind kind, uint64_t id, const char *text)
{
    (void)braid_link_send(
        link, &(braid_message){kind, .id = id, .text = braid_span_of(text), .body = braid_span_of(text)}, NULL);
}

static void refuse_with_folder(braid_link *link, const braid_message *request)
{
    braid_error failure;
    braid_error_set(&failure, BRAID_ERR_NOT_FOUND, (braid_position){1, 8, 7}, "%s", request->folder.bytes);
    say(link, BRAID_SAY_NOTICE, request->id, "careful");
    (void)braid_link_send_done(link, request->id, 5, &failure, NULL);
}

static void count_notice(void *user, const char *text)
{
    ((scene *)user)->notices += strcmp(text, "careful") == 0;
}

static void test_an_answer_is_read_even_if_the_server_then_goes(BRAID_UNUSED void **state)
{
    scene played;
    braid_answer answer = {.on_notice = count_notice, .user = &played};
    assert_ok(begin(&played, refuse_with_folder), error);
    assert_int_equal(chdir("/usr"), 0);
    assert_int_equal(braid_client_ask(played.client, (braid_message){BRAID_ASK_EXEC, .folder = braid_span_of("lib/..")},
                                      &answer, &error),
                     BRAID_ERR_NOT_FOUND);
    assert_string_equal(error.message, "/usr");
    assert_true(error.column == 8 && answer.number == 5 && played.notices == 1);
    poll(&(struct pollfd){braid_client_lifeline(played.client), POLLIN, 0}, 1, -1);
    assert_true(braid_client_is_cut_off(played.client));
    for (int i = 0; i < 2; i++) {
        assert_int_equal(braid_client_ask(played.client, (braid_message){.kind = BRAID_ASK_FLUSH}, NULL, &error),
                         BRAID_ERR_IO);
        assert_contains(error.message, "has gone");
    }
    end(&played);
}

static void await_cancellation(braid_link *link, const braid_message *request)
{
    const uint64_t id = request->id;
    braid_message next;
    say(link, BRAID_SAY_TEXT, id, "some");
    if (braid_link_receive(link, -1, &next, NULL) == BRAID_OK && next.kind == BRAID_TELL_CANCEL && next.id == id)
        (void)braid_link_send_done(link, id, 0, NULL, NULL);
}

static braid_status cancel(void *client, BRAID_UNUSED braid_span text, BRAID_UNUSED braid_error *failure)
{
    braid_client_cancel(client);
    return BRAID_OK;
}

static braid_status fail_to_print(BRAID_UNUSED void *client, BRAID_UNUSED braid_span text, braid_error *failure)
{
    return braid_fail(failure, BRAID_ERR_LIMIT, "no room");
}

static void test_a_request_is_cancelled_when_asked_or_when_a_callback_fails(BRAID_UNUSED void **state)
{
    for (int fails = 0; fails < 2; fails++) {
        scene played;
        assert_ok(begin(&played, await_cancellation), error);
        braid_answer answer = {.on_text = fails ? fail_to_print : cancel, .user = played.client};
        assert_int_equal(braid_client_ask(played.client, (braid_message){.kind = BRAID_ASK_STATUS}, &answer, &error),
                         fails ? BRAID_ERR_LIMIT : BRAID_OK);
        end(&played);
    }
}

// The request's number is the kind of the part to send, with a body that suits none.
static void answer_wrongly(braid_link *link, const braid_message *request)
{
    const uint64_t id = request->id;
    say(link, (braid_message_kind)request->number, id + (request->number == BRAID_SAY_NOTICE), "nonsense");
    (void)braid_link_send_done(link, id, 0, NULL, NULL);
    (void)braid_link_receive(link, -1, &(braid_message){0}, NULL);
}

static void test_parts_that_make_no_sense_fail_the_request(BRAID_UNUSED void **state)
{
    static const uint64_t kinds[] = {BRAID_SAY_DONE, BRAID_SAY_NOTICE, BRAID_SAY_HEADING,
                                     BRAID_SAY_ROWS, BRAID_SAY_OPENED, BRAID_ASK_EXEC};
    for (size_t i = 0; i < BRAID_COUNT(kinds); i++) {
        scene played;
        assert_ok(begin(&played, answer_wrongly), error);
        assert_int_equal(
            braid_client_ask(played.client, (braid_message){BRAID_ASK_FLUSH, .number = kinds[i]}, NULL, &error),
            BRAID_ERR_DATA);
        end(&played);
    }
}

static void test_another_version_and_a_missing_server_are_named(BRAID_UNUSED void **state)
{
    scene played;
    struct stat socket;
    braid_arena arena = {.memory = &memory};
    assert_int_equal(begin(&played, NULL), BRAID_ERR_INVALID);
    assert_contains(error.message, "speaks version 7 of the protocol");
    assert_contains(error.hint, "same release");
    end(&played);
    assert_int_equal(stat(must(braid_arena_print(&arena, "%s/socket", played.folder)), &socket), 0);
    assert_int_equal(socket.st_mode & 0777, 0600);
    assert_int_equal(setenv("BRAID_DIR", played.folder, 1), 0);
    for (int removed = 0; removed < 2; removed++) {
        assert_int_equal(braid_client_connect(&memory, NULL, &played.client, &error), BRAID_ERR_IO);
        assert_contains(error.message, "no server is running in");
        assert_contains(error.message, played.folder);
        braid_socket_remove(played.folder);
    }
    braid_arena_fini(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_an_answer_is_read_even_if_the_server_then_goes),
        cmocka_unit_test(test_a_request_is_cancelled_when_asked_or_when_a_callback_fails),
        cmocka_unit_test(test_parts_that_make_no_sense_fail_the_request),
        cmocka_unit_test(test_another_version_and_a_missing_server_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
