/// The few things that C17 lacks.
#pragma once

#include <stdalign.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define BRAID_CACHE_LINE 64
#define BRAID_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define BRAID_MIN(a, b) ((a) < (b) ? (a) : (b))
#define BRAID_MAX(a, b) ((a) > (b) ? (a) : (b))
#define BRAID_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define BRAID_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define BRAID_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define BRAID_UNUSED __attribute__((unused))
#define BRAID_NOINLINE __attribute__((noinline))
/// Inline all that the function calls, other than what is BRAID_NOINLINE.
#define BRAID_FLATTEN __attribute__((flatten))
#define BRAID_INLINE static inline __attribute__((always_inline))

/// The struct of `type` whose `member` is at `pointer`.
#define BRAID_OWNER(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/// Run the next statement with `index` at each set bit of `mask`, lowest first.
#define BRAID_EACH_BIT(index, mask)                   \
    for (uint64_t index##_left = (mask), (index) = 0; \
         index##_left && ((index) = (uint64_t)__builtin_ctzll(index##_left), 1); index##_left &= index##_left - 1)

/// Compile a function once for each family of vector instructions, and choose among them when the program loads.
/// ThreadSanitizer is not ready by then, so it gets the baseline.
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__) && !defined(__clang__)
#define BRAID_VECTOR_CLONES __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define BRAID_VECTOR_CLONES
#endif

/// `size` rounded up to a multiple of `unit`, which is a power of two.
static inline size_t braid_round_up(size_t size, size_t unit)
{
    return (size + unit - 1) & ~(unit - 1);
}

/// `a + b`, stopping at the ends of the range.
static inline int64_t braid_add_clamped(int64_t a, int64_t b)
{
    int64_t sum;
    if (BRAID_UNLIKELY(__builtin_add_overflow(a, b, &sum)))
        return b > 0 ? INT64_MAX : INT64_MIN;
    return sum;
}

/// `a / b` rounded down, for a positive `b`.
static inline int64_t braid_floor_divide(int64_t a, int64_t b)
{
    return a / b - (a % b < 0);
}
