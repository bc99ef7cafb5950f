/// What all tests share: cmocka, seeded randomness, a failing allocator and scratch files.
#pragma once

#include "base/base.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/// Fail the test, showing the error's message, unless `call` gives BRAID_OK.
#define assert_ok(call, error)                           \
    do {                                                 \
        if ((call) != BRAID_OK)                          \
            stop_test("%s: %s", #call, (error).message); \
    } while (0)

#define assert_contains(text, part)                                            \
    do {                                                                       \
        const char *const whole_text = (text), *const wanted_part = (part);    \
        if (!strstr(whole_text, wanted_part))                                  \
            stop_test("\"%s\" does not hold \"%s\"", whole_text, wanted_part); \
    } while (0)

/// Like fail_msg(), but analysers know that it does not return.
#define stop_test(...)         \
    do {                       \
        fail_msg(__VA_ARGS__); \
        __builtin_trap();      \
    } while (0)

/// `pointer`, or the test fails if it is NULL.
void *must(const void *pointer) __attribute__((returns_nonnull));

/// Like asprintf(), but the text lasts until the program exits.
char *text_of(const char *format, ...) BRAID_PRINTF(1, 2);

/// The next number of the sequence that `*seed` stands in.
uint64_t random_next(uint64_t *seed);
size_t random_below(uint64_t *seed, size_t bound);

/// `usual`, times $BRAID_TEST_ROUNDS if that is set.
size_t rounds_of(size_t usual);

/// Call `attempt` with an allocator that fails its first allocation, then its second, and so on until a call meets no
/// failure; once with single failures and once with lasting ones. An attempt that meets a failure may give
/// BRAID_ERR_NO_MEMORY or recover, the last gives BRAID_OK, and none may leave a block behind.
void fail_each_allocation(braid_status (*attempt)(braid_memory *memory, void *user), void *user);

/// The path of a file in this program's temporary folder, which goes at exit. Valid until then.
const char *scratch_path(const char *name);
const char *scratch_file(const char *name, const void *bytes, size_t length);

/// The whole of a file, terminated, in `arena`. `length` may be NULL.
char *read_whole_file(braid_arena *arena, const char *path, size_t *length);

/// The path of `name` in the folder of shared data beside the checkout. Skips the test, saying so, if that is absent.
const char *shared_path(const char *name);
