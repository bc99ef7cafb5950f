// The linker sends Braid's calls that reach outside the process here (--wrap), so no spelling of a path gets past.
#include "fuzz.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <stdio.h>
#include <unistd.h>
#include <zlib.h>

static _Atomic bool is_confined;
static const char *scratch_folder, *writable_folder;

void confine(const char *writable)
{
    if (!scratch_folder) {
        scratch_folder = scratch_path("");
        assert_non_null(freopen("/dev/null", "r", stdin));
    }
    writable_folder = writable;
    is_confined = true;
}

void release_from_confinement(void)
{
    is_confined = false;
}

static bool is_within(const char *path, const char *folder)
{
    return folder && strncmp(path, folder, strlen(folder)) == 0 && !strstr(path, "..");
}

static bool permits(bool is_harmless)
{
    if (is_confined && !is_harmless)
        errno = EACCES;
    return !is_confined || is_harmless;
}

static bool permits_file(const char *path, bool writes)
{
    return permits(writes ? is_within(path, writable_folder)
                          : is_within(path, scratch_folder) || is_within(path, "/usr/share/zoneinfo"));
}

// Declares real_NAME, and begins the function that takes its place.
#define WRAP(type, name, ...)                                   \
    type real_##name(__VA_ARGS__) __asm__("__real_" #name);     \
    type confined_##name(__VA_ARGS__) __asm__("__wrap_" #name); \
    type confined_##name(__VA_ARGS__)

WRAP(int, open, const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    const bool creates = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE;
    const mode_t mode = creates ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    return permits_file(path, creates || (flags & O_ACCMODE) != O_RDONLY) ? real_open(path, flags, mode) : -1;
}

// libFuzzer is linked in too, and saves a finding while the target that it has caught is still confined.
static bool saves_finding(const char *path, const char *mode)
{
    return *mode == 'w' && (strstr(path, "crash-") || strstr(path, "timeout-") || strstr(path, "oom-"));
}

WRAP(FILE *, fopen, const char *path, const char *mode)
{
    return saves_finding(path, mode) || permits_file(path, strpbrk(mode, "wa+")) ? real_fopen(path, mode) : NULL;
}

WRAP(gzFile, gzopen, const char *path, const char *mode)
{
    return permits_file(path, strpbrk(mode, "wa")) ? real_gzopen(path, mode) : NULL;
}

WRAP(DIR *, opendir, const char *path)
{
    return permits_file(path, false) ? real_opendir(path) : NULL;
}

WRAP(int, rmdir, const char *path)
{
    return permits_file(path, true) ? real_rmdir(path) : -1;
}

WRAP(int, mkdir, const char *path, mode_t mode)
{
    return access(path, F_OK) == 0 || permits_file(path, true) ? real_mkdir(path, mode) : -1;
}

WRAP(int, unlink, const char *path)
{
    return permits_file(path, true) ? real_unlink(path) : -1;
}

WRAP(int, rename, const char *from, const char *to)
{
    return permits_file(from, true) && permits_file(to, true) ? real_rename(from, to) : -1;
}

// An empty path is a temporary database with no name.
WRAP(int, sqlite3_open_v2, const char *path, sqlite3 **out, int flags, const char *system)
{
    *out = NULL;
    return !*path || permits_file(path, !(flags & SQLITE_OPEN_READONLY))
               ? real_sqlite3_open_v2(path, out, flags, system)
               : SQLITE_CANTOPEN;
}

// A folder is no library, so this fails and leaves a cause for dlerror().
WRAP(void *, dlopen, const char *path, int flags)
{
    return real_dlopen(permits(false) ? path : "/", flags);
}

WRAP(int, socket, int domain, int type, int protocol)
{
    return permits(false) ? real_socket(domain, type, protocol) : -1;
}
