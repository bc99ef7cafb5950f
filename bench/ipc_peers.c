// What Braid is set against: the least that shared memory can cost, a Unix socket, and iceoryx.
#include "ipc.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

// As large as the row that Braid carries.
typedef struct {
    uint64_t number, rest[2];
} sample;

static pid_t echo;

static void stop_echo(void)
{
    ipc_stop(echo, SIGKILL);
}

static int64_t arrived(uint64_t sent, uint64_t received)
{
    const int64_t now_ns = braid_steady_clock_ns();
    if (sent != received)
        bench_fail("a number came back changed");
    return now_ns;
}

// ---- A bare ring each way: fixed slots with the sequence number inside, and no checks

enum { SLOTS = 1024 };

static struct {
    alignas(BRAID_CACHE_LINE) _Atomic uint64_t sequence;
    sample payload;
} (*rings)[SLOTS];

static void put_in_ring(size_t way, uint64_t turn, sample payload)
{
    rings[way][turn % SLOTS].payload = payload;
    atomic_store_explicit(&rings[way][turn % SLOTS].sequence, turn + 1, memory_order_release);
}

static sample take_from_ring(size_t way, uint64_t turn)
{
    while (atomic_load_explicit(&rings[way][turn % SLOTS].sequence, memory_order_acquire) != turn + 1)
        continue;
    return rings[way][turn % SLOTS].payload;
}

static void open_rings(BRAID_UNUSED bool sleeps)
{
    rings = mmap(NULL, 2 * sizeof *rings, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (rings == MAP_FAILED)
        bench_fail("cannot map a ring");
    echo = ipc_fork(true);
    for (uint64_t turn = 0; !echo; turn++)
        put_in_ring(1, turn, take_from_ring(0, turn));
}

static int64_t trip_by_ring(uint64_t number)
{
    put_in_ring(0, number, (sample){.number = number});
    return arrived(number, take_from_ring(1, number).number);
}

const ipc_contender ipc_bare_ring = {"bare ring", open_rings, trip_by_ring, stop_echo};

// ---- A Unix socket

static int sockets[2];

static void open_socket(BRAID_UNUSED bool sleeps)
{
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) != 0)
        bench_fail("cannot make a socket");
    echo = ipc_fork(true);
    for (sample payload; !echo;)
        if (read(sockets[1], &payload, sizeof payload) != sizeof payload ||
            write(sockets[1], &payload, sizeof payload) != sizeof payload)
            _exit(1);
}

static int64_t trip_by_socket(uint64_t number)
{
    sample payload = {.number = number};
    if (write(sockets[0], &payload, sizeof payload) != sizeof payload ||
        read(sockets[0], &payload, sizeof payload) != sizeof payload)
        bench_fail("the socket's echo has gone");
    return arrived(number, payload.number);
}

const ipc_contender ipc_socket = {"Unix socket", open_socket, trip_by_socket, stop_echo};

// ---- iceoryx 2, polling. It is loaded here, so that nothing needs it in order to build.

static const char iceoryx_library[] = "libiceoryx_binding_c.so.2";

static struct {
    void (*runtime_init)(const char *name);
    void *(*pub_init)(void *storage, const char *service, const char *instance, const char *event, const void *options);
    void *(*sub_init)(void *storage, const char *service, const char *instance, const char *event, const void *options);
    bool (*pub_has_subscribers)(void *publisher);
    int (*pub_loan_chunk)(void *publisher, sample **out, uint32_t size);
    void (*pub_publish_chunk)(void *publisher, sample *chunk);
    int (*sub_take_chunk)(void *subscriber, const sample **out);
    void (*sub_release_chunk)(void *subscriber, const sample *chunk);
    void *publisher, *subscriber;
    uint64_t storage[2][8];
} iox;

static void *find(const char *name)
{
    void *library = dlopen(iceoryx_library, RTLD_NOW), *function = library ? dlsym(library, name) : NULL;
    if (!function)
        bench_fail("cannot load %s from %s", name, iceoryx_library);
    return function;
}

#define LOAD(name) (iox.name = (__typeof__(iox.name))find("iox_" #name))

static void join_iceoryx(const char *mine, const char *theirs, pid_t round)
{
    char name[48], instance[16];
    (void)snprintf(instance, sizeof instance, "%d", round);
    (void)snprintf(name, sizeof name, "braid-bench-%s-%d", mine, round);
    ((void (*)(int))find("iox_set_loglevel"))(0);
    LOAD(pub_has_subscribers), LOAD(pub_loan_chunk), LOAD(pub_publish_chunk), LOAD(sub_take_chunk),
        LOAD(sub_release_chunk);
    LOAD(runtime_init)(name);
    iox.publisher = LOAD(pub_init)(iox.storage[0], "braid-bench", instance, mine, NULL);
    iox.subscriber = LOAD(sub_init)(iox.storage[1], "braid-bench", instance, theirs, NULL);
    while (!iox.pub_has_subscribers(iox.publisher))
        usleep(1000);
}

static void publish(sample payload)
{
    sample *chunk = NULL;
    iox.pub_loan_chunk(iox.publisher, &chunk, sizeof *chunk);
    if (!chunk)
        bench_fail("iceoryx has no chunk to lend");
    *chunk = payload;
    iox.pub_publish_chunk(iox.publisher, chunk);
}

static sample receive(void)
{
    const sample *chunk = NULL;
    while (!chunk)
        iox.sub_take_chunk(iox.subscriber, &chunk);
    const sample payload = *chunk;
    iox.sub_release_chunk(iox.subscriber, chunk);
    return payload;
}

// Both sides leave through exit(), which takes them off the daemon's list and removes their files.
static void open_iceoryx(BRAID_UNUSED bool sleeps)
{
    const pid_t round = getpid();
    echo = ipc_fork(true);
    join_iceoryx(echo ? "there" : "back", echo ? "back" : "there", round);
    if (echo)
        return;
    for (sample payload; (payload = receive()).number != UINT64_MAX;)
        publish(payload);
    exit(0);
}

static int64_t trip_by_iceoryx(uint64_t number)
{
    publish((sample){.number = number});
    return arrived(number, receive().number);
}

static void close_iceoryx(void)
{
    publish((sample){.number = UINT64_MAX});
    ipc_stop(echo, 0);
}

const ipc_contender ipc_iceoryx = {"iceoryx", open_iceoryx, trip_by_iceoryx, close_iceoryx};

static _Noreturn void become_roudi(int output)
{
    char path[4096];
    (void)snprintf(path, sizeof path, "%s/roudi.toml", ipc_folder);
    FILE *file = fopen(path, "w");
    if (file &&
        fputs("[general]\nversion = 1\n[[segment]]\n[[segment.mempool]]\nsize = 128\ncount = 1024\n", file) >= 0 &&
        fclose(file) == 0 && dlopen(iceoryx_library, RTLD_NOW) && dup2(output, STDOUT_FILENO) >= 0 &&
        dup2(output, STDERR_FILENO) >= 0)
        execlp("iox-roudi", "iox-roudi", "--config-file", path, "--log-level", "off", NULL);
    _exit(1);
}

// A machine has one such daemon. If another is running, ours ends at once, and that one is left alone.
pid_t ipc_start_roudi(void)
{
    int output[2];
    char line[512];
    if (pipe(output) != 0)
        bench_fail("cannot make a pipe");
    const pid_t roudi = ipc_fork(false);
    if (!roudi)
        become_roudi(output[1]);
    close(output[1]);
    static FILE *said; // It stays open, so that the daemon can go on writing.
    said = fdopen(output[0], "r");
    while (said && fgets(line, sizeof line, said))
        if (strstr(line, "ready for clients"))
            return roudi;
    ipc_stop(roudi, 0);
    bench_note("iceoryx is left out: install iceoryx and libiceoryx-binding-c2, and stop any other iox-roudi.");
    return 0;
}
