// The address of --http, and the names that requests may call it by.
#include "inside.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <strings.h>
#include <unistd.h>

typedef struct {
    char host[NI_MAXHOST]; // Without brackets.
    const char *port;      // Empty if there is none.
} authority;

static bool is_port(const char *text)
{
    int64_t port = 0;
    return braid_is_digit(*text) && braid_integer_parse(text, strlen(text), &port) && port <= UINT16_MAX;
}

static bool split(const char *text, authority *out)
{
    const bool has_brackets = *text == '[';
    const size_t length = strcspn(text + has_brackets, has_brackets ? "]" : ":");
    const char *rest = text + has_brackets + length;
    if (length >= sizeof out->host || (has_brackets && *rest++ != ']'))
        return false;
    memcpy(out->host, text + has_brackets, length);
    out->host[length] = '\0';
    out->port = *rest ? rest + 1 : rest;
    return !*rest || (*rest == ':' && is_port(out->port));
}

static bool read_address(const char *address, authority *out)
{
    *out = (authority){.port = address};
    if (!is_port(address) && !(split(address, out) && *out->port))
        return false;
    if (!*out->host)
        *out = (authority){"127.0.0.1", out->port};
    return true;
}

bool braid_http_is_address(const char *address)
{
    return read_address(address, &(authority){0});
}

typedef enum { HOST_NAME, HOST_LOOPBACK, HOST_ANY, HOST_NUMBER } host_kind;

static host_kind classify(const char *host)
{
    struct in_addr four;
    struct in6_addr six;
    if (inet_pton(AF_INET6, host, &six) == 1)
        return IN6_IS_ADDR_LOOPBACK(&six) ? HOST_LOOPBACK : IN6_IS_ADDR_UNSPECIFIED(&six) ? HOST_ANY : HOST_NUMBER;
    if (inet_pton(AF_INET, host, &four) != 1)
        return strcasecmp(host, "localhost") == 0 ? HOST_LOOPBACK : HOST_NAME;
    if (four.s_addr == INADDR_ANY)
        return HOST_ANY;
    return ntohl(four.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET ? HOST_LOOPBACK : HOST_NUMBER;
}

// A page from elsewhere can have its own name resolve to this machine, but it cannot pass for a number. The port is
// free, for the sake of tunnels.
bool braid_http_is_own_host(const char *address, bool is_loopback, const char *host)
{
    authority asked, own;
    char machine[NI_MAXHOST];
    if (!split(host, &asked) || !read_address(address, &own))
        return false;
    const host_kind kind = classify(asked.host);
    if (kind == HOST_LOOPBACK || strcasecmp(asked.host, own.host) == 0)
        return true;
    return !is_loopback &&
           (kind != HOST_NAME || (gethostname(machine, sizeof machine) == 0 && strcasecmp(asked.host, machine) == 0));
}

// Keep-alive probes end the live SELECT of a client that has vanished without a word.
static braid_status listen_at(const struct addrinfo *place, const char *address, int *out, braid_error *error)
{
    const int yes = 1;
    *out = socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (*out < 0 || setsockopt(*out, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) != 0 ||
        setsockopt(*out, SOL_SOCKET, SO_KEEPALIVE, &yes, sizeof yes) != 0 ||
        bind(*out, place->ai_addr, place->ai_addrlen) != 0 || listen(*out, SOMAXCONN) != 0) {
        (void)braid_fail_system(error, "listen for HTTP on", address);
        braid_error_hint(error, "Give --http another address. Port 0 takes a free one.");
        return BRAID_ERR_IO;
    }
    return BRAID_OK;
}

static braid_status describe(int listener, bool *is_loopback, braid_buffer *url, braid_error *error)
{
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    char host[NI_MAXHOST], port[NI_MAXSERV];
    if (getsockname(listener, (struct sockaddr *)&bound, &size) != 0 ||
        getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return braid_fail_system(error, "find the address of", "--http");
    const char *shown = classify(host) == HOST_ANY ? "localhost" : host;
    *is_loopback = classify(host) == HOST_LOOPBACK;
    braid_buffer_print(url, strchr(shown, ':') ? "http://[%s]:%s/" : "http://%s:%s/", shown, port);
    return BRAID_OK;
}

// A name with both kinds of address gets that of IPv4, which every client tries.
braid_status braid_http_listen(const char *address, int *out, bool *is_loopback, braid_buffer *url, braid_error *error)
{
    authority own;
    struct addrinfo *places;
    if (!read_address(address, &own))
        return braid_fail(error, BRAID_ERR_INVALID, "\"%s\" is neither PORT nor HOST:PORT", address);
    const int failure = getaddrinfo(own.host, own.port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &places);
    if (failure)
        return braid_fail(error, BRAID_ERR_IO, "cannot find the host \"%s\": %s", own.host, gai_strerror(failure));
    const struct addrinfo *place = places;
    while (place->ai_family != AF_INET && place->ai_next)
        place = place->ai_next;
    const braid_status status = listen_at(place, address, out, error);
    freeaddrinfo(places);
    return status == BRAID_OK ? describe(*out, is_loopback, url, error) : status;
}
