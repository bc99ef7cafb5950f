// DIR/token: the secret that stands for the right to open the socket.
#include "inside.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

enum { RANDOM_BYTES = 32, SHORTEST = 32 };

braid_status braid_secret_make(braid_http_secret *out, braid_error *error)
{
    unsigned char bytes[RANDOM_BYTES];
    if (getentropy(bytes, sizeof bytes) != 0)
        return braid_fail_system(error, "get random bytes for", "a token");
    *out = (braid_http_secret){0};
    for (size_t i = 0; i < sizeof bytes; i++)
        (void)snprintf(out->text + 2 * i, 3, "%02x", bytes[i]);
    return BRAID_OK;
}

// Under another name first, so that a crash leaves no part of one.
static braid_status create(const char *path, braid_http_secret *out, braid_error *error)
{
    char draft[PATH_MAX + sizeof ".XXXXXX"];
    BRAID_TRY(braid_secret_make(out, error));
    (void)snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    const int file = mkostemp(draft, O_CLOEXEC);
    if (file < 0)
        return braid_fail_system(error, "create", path);
    const bool is_saved = dprintf(file, "%s\n", out->text) > 0 && fsync(file) == 0 && rename(draft, path) == 0;
    const braid_status status = is_saved ? BRAID_OK : braid_fail_system(error, "write", path);
    if (!is_saved)
        unlink(draft);
    close(file);
    return status;
}

static braid_status refuse(const char *path, const char *fault, braid_error *error)
{
    braid_error_set(error, BRAID_ERR_INVALID, (braid_position){0}, "\"%s\" %s", path, fault);
    braid_error_hint(error, "Remove it, and a new token is made.");
    return BRAID_ERR_INVALID;
}

static braid_status read_token(int file, const char *path, braid_http_secret *out, braid_error *error)
{
    struct stat facts;
    char text[sizeof out->text + 1] = {0};
    if (fstat(file, &facts) != 0 || read(file, text, sizeof text - 1) < 0)
        return braid_fail_system(error, "read", path);
    if (facts.st_uid != geteuid() || facts.st_mode & (S_IRWXG | S_IRWXO))
        return refuse(path, "is open to other users", error);
    size_t length = 0;
    while (text[length] > ' ' && text[length] <= '~')
        length++;
    if (length < SHORTEST || length >= sizeof out->text || text[length + strspn(text + length, " \r\n")])
        return refuse(path, "does not hold one word of 32 to 255 ASCII characters", error);
    *out = (braid_http_secret){0};
    memcpy(out->text, text, length);
    return BRAID_OK;
}

braid_status braid_secret_load(const char *folder, braid_http_secret *out, braid_error *error)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/token", folder) >= (int)sizeof path)
        return braid_fail(error, BRAID_ERR_LIMIT, "the path of the token in \"%s\" is too long", folder);
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return errno == ENOENT ? create(path, out, error) : braid_fail_system(error, "open", path);
    const braid_status status = read_token(file, path, out, error);
    close(file);
    return status;
}

// Both are padded with zeros, and all of the padding is compared too. A token ends before the last byte.
bool braid_secret_matches(const braid_http_secret *token, const char *offered)
{
    braid_http_secret padded = {0};
    volatile unsigned char difference = 0;
    memcpy(padded.text, offered, strnlen(offered, sizeof padded.text));
    for (size_t i = 0; i < sizeof padded.text; i++)
        difference |= (unsigned char)(padded.text[i] ^ token->text[i]);
    return !difference;
}
