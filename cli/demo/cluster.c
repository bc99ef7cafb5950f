#include "cluster.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <ftw.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LOOK_MS = 20, MOST_LOOKS = 3000, MOST_OPEN_FOLDERS = 16 };

static volatile sig_atomic_t signalled;

static void on_signal(BRAID_UNUSED int number)
{
    signalled = 1;
}

braid_status braid_demo_pause(int pause_ms, braid_error *error)
{
    if (!signalled)
        (void)poll(NULL, 0, pause_ms);
    return signalled ? braid_fail(error, BRAID_ERR_STATE, "the demo was interrupted") : BRAID_OK;
}

// ---- Processes

// It has a process group of its own, so that Ctrl-C leaves the order of stopping to us; and it ends if we die.
static pid_t start_quietly(const char *program, char *const *words)
{
    const pid_t parent = getpid(), child = fork();
    if (child)
        return child;
    const int nowhere = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (setpgid(0, 0) == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent &&
        dup2(nowhere, STDOUT_FILENO) >= 0 && dup2(nowhere, STDERR_FILENO) >= 0)
        execv(program, words);
    _exit(EXIT_FAILED);
}

static bool has_ended(pid_t *process)
{
    if (*process > 0 && waitpid(*process, NULL, WNOHANG) != 0)
        *process = 0;
    return *process <= 0;
}

static void end(pid_t process, int signal)
{
    if (process > 0 && kill(process, signal) == 0)
        waitpid(process, NULL, 0);
}

// ---- NATS

static braid_status find_broker(char program[PATH_MAX], braid_error *error)
{
    const char *const lists[] = {getenv("PATH"), "/usr/sbin:/usr/local/sbin"};
    for (size_t i = 0; i < BRAID_COUNT(lists); i++) {
        for (const char *rest = lists[i]; rest && *rest; rest += *rest == ':') {
            const size_t length = strcspn(rest, ":");
            (void)snprintf(program, PATH_MAX, "%.*s/nats-server", (int)length, rest);
            if (length && access(program, X_OK) == 0)
                return BRAID_OK;
            rest += length;
        }
    }
    braid_error_set(error, BRAID_ERR_NOT_FOUND, (braid_position){0},
                    "this demo needs nats-server, which is not installed");
    braid_error_hint(error, "On Debian: sudo apt install nats-server. \"./dev demo overlay\" does that for you.");
    return BRAID_ERR_NOT_FOUND;
}

// With port 0 this finds a free one; with another it tells whether that is listened on.
static bool try_port(struct sockaddr_in *address)
{
    struct sockaddr *any = (struct sockaddr *)address;
    socklen_t size = sizeof *address;
    const int probe = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return false;
    const bool works = address->sin_port ? connect(probe, any, size) == 0
                                         : bind(probe, any, size) == 0 && getsockname(probe, any, &size) == 0;
    close(probe);
    return works;
}

static braid_status start_broker(braid_demo_cluster *cluster, const char *program, braid_error *error)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    char port[8];
    if (!try_port(&address))
        return braid_fail_system(error, "find a free port on", "127.0.0.1");
    (void)snprintf(port, sizeof port, "%u", ntohs(address.sin_port));
    (void)snprintf(cluster->url, sizeof cluster->url, "nats://127.0.0.1:%s", port);
    cluster->broker = start_quietly(
        program, (char *const[]){"nats-server", "-a", "127.0.0.1", "-p", port, "-js", "-sd", cluster->folder, NULL});
    for (int looks = 0; !try_port(&address); looks++) {
        if (has_ended(&cluster->broker) || looks == MOST_LOOKS)
            return braid_fail(error, BRAID_ERR_IO, "\"%s\" did not start", program);
        BRAID_TRY(braid_demo_pause(LOOK_MS, error));
    }
    return BRAID_OK;
}

// ---- Nodes

static braid_status connect_to(braid_demo_node *node, braid_error *error)
{
    for (int looks = 0; braid_connect(node->folder, &node->engine, error) != BRAID_OK; looks++) {
        if (has_ended(&node->process) || looks == MOST_LOOKS) {
            braid_error_set(error, BRAID_ERR_IO, (braid_position){0}, "the node \"%s\" did not start", node->name);
            braid_error_hint(error, "\"braid serve --cluster nats://127.0.0.1\" may say why.");
            return BRAID_ERR_IO;
        }
        BRAID_TRY(braid_demo_pause(LOOK_MS, error));
    }
    return BRAID_OK;
}

static void start_node(braid_demo_cluster *cluster, braid_demo_node *node)
{
    (void)snprintf(node->folder, sizeof node->folder, "%s/%s", cluster->folder, node->name);
    node->process = start_quietly("/proc/self/exe",
                                  (char *const[]){"braid", "serve", "--dir", node->folder, "--cores", "1", "--cluster",
                                                  cluster->url, "--node", (char *)node->name, "--set",
                                                  "cluster_interval=2s", "--set", "cluster_lease=8s", NULL});
}

// What the environment says is for the user's own cluster and service manager.
static void prepare_process(void)
{
    static const char *const variables[] = {"NATS_USER", "NATS_PASSWORD", "NATS_TOKEN", "NATS_CREDS",
                                            "NATS_CA",   "NATS_CERT",     "NATS_KEY",   "NOTIFY_SOCKET"};
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    for (size_t i = 0; i < BRAID_COUNT(variables); i++)
        unsetenv(variables[i]);
    for (size_t i = 0; i < BRAID_COUNT(signals); i++)
        sigaction(signals[i], &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART}, NULL);
}

braid_status braid_demo_cluster_start(braid_demo_cluster *cluster, braid_error *error)
{
    const char *temporary = getenv("TMPDIR");
    char program[PATH_MAX], folder[PATH_MAX];
    *cluster = (braid_demo_cluster){.nodes = {{.name = "ash"}, {.name = "birch"}, {.name = "cedar"}}};
    prepare_process();
    BRAID_TRY(find_broker(program, error));
    (void)snprintf(folder, sizeof folder, "%s/braid-overlay-XXXXXX", temporary && *temporary ? temporary : "/tmp");
    if (!mkdtemp(folder))
        return braid_fail_system(error, "make", folder);
    memcpy(cluster->folder, folder, sizeof folder);
    BRAID_TRY(start_broker(cluster, program, error));
    for (size_t i = 0; i < BRAID_DEMO_NODES; i++)
        start_node(cluster, &cluster->nodes[i]);
    for (size_t i = 0; i < BRAID_DEMO_NODES; i++)
        BRAID_TRY(connect_to(&cluster->nodes[i], error));
    return BRAID_OK;
}

static int remove_entry(const char *path, BRAID_UNUSED const struct stat *facts, BRAID_UNUSED int kind,
                        BRAID_UNUSED struct FTW *place)
{
    (void)remove(path);
    return 0;
}

void braid_demo_cluster_stop(braid_demo_cluster *cluster)
{
    for (size_t i = 0; i < BRAID_DEMO_NODES; i++) {
        end(cluster->nodes[i].process, SIGTERM);
        braid_close(cluster->nodes[i].engine);
    }
    end(cluster->broker, SIGKILL);
    if (*cluster->folder)
        (void)nftw(cluster->folder, remove_entry, MOST_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}
