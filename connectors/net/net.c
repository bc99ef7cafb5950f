#include "net.h"

#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum { CONNECT_MS = 5000 };

// ---- URLs

static braid_status refuse_url(const char *fault, braid_error *error)
{
    braid_error_set(error, BRAID_ERR_INVALID, (braid_position){0}, "the url %s", fault);
    braid_error_hint(error, "Write scheme://host or scheme://host:port, and give the rest as options.");
    return BRAID_ERR_INVALID;
}

// Gives the place after the terminator that it writes.
static char *decode(const char *at, const char *end, char *out)
{
    for (braid_scan scan = {at, end}; scan.next < scan.end;)
        *out++ = braid_scan_url_byte(&scan);
    *out = '\0';
    return out + 1;
}

static void read_credentials(const char *at, const char *end, braid_net_target *out)
{
    const char *colon = memchr(at, ':', (size_t)(end - at));
    char *password = decode(at, colon ? colon : end, out->credentials);
    out->username = out->credentials;
    if (colon) {
        decode(colon + 1, end, password);
        out->password = password;
    }
}

static braid_status read_place(const char *at, braid_net_target *out, braid_error *error)
{
    const bool has_brackets = *at == '[';
    const size_t length = strcspn(at += has_brackets, has_brackets ? "]" : ":/?# ");
    if (!length || length >= sizeof out->host || (has_brackets && !at[length]))
        return refuse_url("names no host", error);
    memcpy(out->host, at, length);
    at += length + has_brackets;
    if (*at == ':') {
        const size_t digits = strcspn(++at, "/");
        int64_t port;
        if (!braid_integer_parse(at, digits, &port) || port < 1 || port > UINT16_MAX)
            return refuse_url("has a port that is not from 1 to 65535", error);
        out->port = (int)port;
        at += digits;
    }
    return at[*at == '/'] ? refuse_url("goes on after its host and port", error) : BRAID_OK;
}

braid_status braid_net_parse(const braid_connector_request *request, int usual_port, braid_net_target *out,
                             braid_error *error)
{
    const char *start = strstr(request->url, "://") + strlen("://"), *sign = strrchr(start, '@');
    const char *const *options = request->options;
    *out = (braid_net_target){.port = usual_port};
    if (sign && (size_t)(sign - start) >= sizeof out->credentials)
        return refuse_url("has a name and password that are too long", error);
    if (sign)
        read_credentials(start, sign, out);
    out->username = options[BRAID_NET_USERNAME] ? options[BRAID_NET_USERNAME] : out->username;
    out->password = options[BRAID_NET_PASSWORD] ? options[BRAID_NET_PASSWORD] : out->password;
    return read_place(sign ? sign + 1 : start, out, error);
}

braid_status braid_net_check(const braid_connector_request *request, size_t *option, braid_error *error)
{
    const char *const *options = request->options;
    braid_net_target target;
    BRAID_TRY(braid_net_parse(request, 1, &target, error));
    if (target.password && !target.username) {
        *option = BRAID_NET_PASSWORD;
        return braid_fail(error, BRAID_ERR_INVALID, "a password needs a username");
    }
    if (!options[BRAID_NET_CERT] == !options[BRAID_NET_KEY])
        return BRAID_OK;
    *option = options[BRAID_NET_CERT] ? BRAID_NET_CERT : BRAID_NET_KEY;
    return braid_fail(error, BRAID_ERR_INVALID, "cert_file and key_file go together");
}

// ---- Reaching a host

int braid_net_wait(const braid_connector_request *request, int descriptor, short events, int timeout_ms)
{
    struct pollfd watched[] = {{descriptor, events, 0}, {request->stop_descriptor, POLLIN, 0}};
    (void)poll(watched, BRAID_COUNT(watched), timeout_ms);
    return watched[1].revents ? -1 : watched[0].revents;
}

// Gives 0, or an errno.
static int knock(const braid_connector_request *request, const struct addrinfo *address)
{
    const int descriptor = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (descriptor < 0)
        return errno;
    int failure = connect(descriptor, address->ai_addr, address->ai_addrlen) == 0 ? 0 : errno;
    if (failure == EINPROGRESS) {
        failure = ETIMEDOUT;
        if (braid_net_wait(request, descriptor, POLLOUT, CONNECT_MS) > 0)
            getsockopt(descriptor, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){sizeof failure});
    }
    close(descriptor);
    return failure;
}

braid_status braid_net_reach(const braid_connector_request *request, const braid_net_target *target, braid_error *error)
{
    for (size_t i = BRAID_NET_CA; i <= BRAID_NET_KEY; i++)
        if (request->options[i] && access(request->options[i], R_OK) != 0)
            return braid_fail_system(error, i == BRAID_NET_KEY ? "read the key" : "read the certificate",
                                     request->options[i]);
    char port[BRAID_NUMBER_CHARS], cause[128];
    struct addrinfo *addresses;
    (void)snprintf(port, sizeof port, "%d", target->port);
    int failure = getaddrinfo(target->host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &addresses);
    if (failure)
        return braid_fail(error, BRAID_ERR_STATE, "cannot find the host \"%s\": %s", target->host,
                          gai_strerror(failure));
    for (const struct addrinfo *address = addresses; address && (failure = knock(request, address));)
        address = address->ai_next;
    freeaddrinfo(addresses);
    return failure ? braid_fail(error, BRAID_ERR_STATE, "cannot reach %s, port %d: %s", target->host, target->port,
                                strerror_r(failure, cause, sizeof cause))
                   : BRAID_OK;
}

// ---- The host's signals and memory

static pthread_mutex_t guard = PTHREAD_MUTEX_INITIALIZER;
static struct sigaction hosts_action;

void braid_net_guard_signals(void)
{
    pthread_mutex_lock(&guard);
    sigaction(SIGPIPE, NULL, &hosts_action);
}

void braid_net_restore_signals(void)
{
    sigaction(SIGPIPE, &hosts_action, NULL);
    pthread_mutex_unlock(&guard);
}

void *braid_net_allocate(const braid_connector_request *request, size_t size)
{
    void *block = request->allocator->allocate(request->allocator->user, size);
    return block ? memset(block, 0, size) : NULL;
}

void braid_net_release(const braid_connector_request *request, void *block, size_t size)
{
    request->allocator->release(request->allocator->user, block, size);
}
