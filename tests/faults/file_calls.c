// The C library's file calls, which may fail. Being the program's own, these are also what SQLite and zlib call.
#include "injection.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, bugprone-macro-parentheses): the library's are
// reserved.

#define EXPORTED __attribute__((visibility("default")))
#define REAL(name)                           \
    ({                                       \
        static _Atomic(void *) found;        \
        if (!found)                          \
            found = dlsym(RTLD_NEXT, #name); \
        (__typeof__(&name))found;            \
    })

static bool fails(const char *name)
{
    if (!fault_strikes(FAULT_FILE, name))
        return false;
    errno = EIO;
    return true;
}

#define MAY_FAIL(type, name, failure, parameters, ...)           \
    EXPORTED type name parameters                                \
    {                                                            \
        return fails(#name) ? failure : REAL(name)(__VA_ARGS__); \
    }

// clang-format off
MAY_FAIL(ssize_t, read, -1, (int file, void *out, size_t size), file, out, size)
MAY_FAIL(ssize_t, pread, -1, (int file, void *out, size_t size, off_t at), file, out, size, at)
MAY_FAIL(ssize_t, pread64, -1, (int file, void *out, size_t size, off64_t at), file, out, size, at)
MAY_FAIL(ssize_t, pwrite64, -1, (int file, const void *bytes, size_t size, off64_t at), file, bytes, size, at)
MAY_FAIL(off_t, lseek, -1, (int file, off_t at, int origin), file, at, origin)
MAY_FAIL(off64_t, lseek64, -1, (int file, off64_t at, int origin), file, at, origin)
MAY_FAIL(int, fsync, -1, (int file), file)
MAY_FAIL(int, fdatasync, -1, (int file), file)
MAY_FAIL(int, ftruncate, -1, (int file, off_t size), file, size)
MAY_FAIL(int, flock, -1, (int file, int how), file, how)
MAY_FAIL(int, fstat, -1, (int file, struct stat *out), file, out)
MAY_FAIL(int, fstat64, -1, (int file, struct stat64 *out), file, out)
MAY_FAIL(int, stat, -1, (const char *path, struct stat *out), path, out)
MAY_FAIL(int, stat64, -1, (const char *path, struct stat64 *out), path, out)
MAY_FAIL(int, access, -1, (const char *path, int how), path, how)
MAY_FAIL(int, rename, -1, (const char *from, const char *to), from, to)
MAY_FAIL(int, unlink, -1, (const char *path), path)
MAY_FAIL(int, mkdir, -1, (const char *path, mode_t mode), path, mode)
MAY_FAIL(int, rmdir, -1, (const char *path), path)
MAY_FAIL(int, eventfd, -1, (unsigned count, int flags), count, flags)
MAY_FAIL(char *, getcwd, NULL, (char *out, size_t size), out, size)
MAY_FAIL(FILE *, fopen, NULL, (const char *path, const char *mode), path, mode)
MAY_FAIL(DIR *, opendir, NULL, (const char *path), path)
MAY_FAIL(struct dirent *, readdir, NULL, (DIR *folder), folder)
// clang-format on

#define MAY_FAIL_TO_OPEN(name)                                          \
    EXPORTED int name(const char *path, int flags, ...)                 \
    {                                                                   \
        va_list rest;                                                   \
        va_start(rest, flags);                                          \
        const mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0; \
        va_end(rest);                                                   \
        return fails(#name) ? -1 : REAL(name)(path, flags, mode);       \
    }

MAY_FAIL_TO_OPEN(open)
MAY_FAIL_TO_OPEN(open64)

// A disk that fills up takes a part first.
EXPORTED ssize_t write(int file, const void *bytes, size_t size)
{
    if (!fails("write"))
        return REAL(write)(file, bytes, size);
    if (!faults_have_killed())
        (void)REAL(write)(file, bytes, size / 2);
    errno = ENOSPC;
    return -1;
}

// A log's header is written over itself, which no disk does by halves.
EXPORTED ssize_t pwritev(int file, const struct iovec *parts, int count, off_t at)
{
    if (!fails("pwritev"))
        return REAL(pwritev)(file, parts, count, at);
    if (!faults_have_killed())
        (void)REAL(pwritev)(file, parts, count / 2, at);
    errno = ENOSPC;
    return -1;
}

// Linux releases the descriptor whatever it answers.
EXPORTED int close(int file)
{
    const int result = REAL(close)(file);
    return fails("close") ? -1 : result;
}

// The stream has to note the failure itself, so it is given a descriptor that cannot be read.
EXPORTED size_t fread(void *out, size_t size, size_t count, FILE *file)
{
    if (fails("fread")) {
        const int unreadable = REAL(open)("/dev/null", O_WRONLY | O_CLOEXEC);
        dup2(unreadable, fileno(file));
        REAL(close)(unreadable);
    }
    return REAL(fread)(out, size, count, file);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name, bugprone-macro-parentheses)
