// Running a sieve. Every loop has a fixed length and pointers that do not overlap, so it is vectorised at -O2.
#include "sieve.h"

#include <assert.h>
#include <float.h>

typedef int64_t __attribute__((may_alias)) integer_cell;
typedef double __attribute__((may_alias)) real_cell;

#define FOUR_BITS(at) 1ULL << (at), 2ULL << (at), 4ULL << (at), 8ULL << (at)
#define SIXTEEN_BITS(at) FOUR_BITS(at), FOUR_BITS((at) + 4), FOUR_BITS((at) + 8), FOUR_BITS((at) + 12)
static const alignas(BRAID_CACHE_LINE) uint64_t bits[SIEVE_WIDTH] = {SIXTEEN_BITS(0), SIXTEEN_BITS(16),
                                                                     SIXTEEN_BITS(32), SIXTEEN_BITS(48)};

#define EACH_CELL _Pragma("GCC unroll 8") for (size_t i = 0; i < SIEVE_WIDTH; i++)

/// Define a function that gives the mask of the cells for which `test`, of `a` and `b`, holds.
#define DEFINE_TEST(name, cell, test)                               \
    BRAID_INLINE uint64_t name(const cell *left, const cell *right) \
    {                                                               \
        uint64_t mask = 0;                                          \
        EACH_CELL                                                   \
        {                                                           \
            const cell a = left[i], b BRAID_UNUSED = right[i];      \
            mask |= bits[i] & -(uint64_t)(test);                    \
        }                                                           \
        return mask;                                                \
    }

/// Define a function that computes `result` from `a` and `b`, and gives the mask of the cells for which `fails`.
#define DEFINE_INTEGER_STEP(name, compute, fails)                                                               \
    BRAID_INLINE uint64_t name(integer_cell *restrict out, const integer_cell *left, const integer_cell *right) \
    {                                                                                                           \
        uint64_t doubt = 0;                                                                                     \
        EACH_CELL                                                                                               \
        {                                                                                                       \
            const int64_t a = left[i], b BRAID_UNUSED = right[i], result = (int64_t)(compute);                  \
            out[i] = result;                                                                                    \
            doubt |= bits[i] & -(uint64_t)(fails);                                                              \
        }                                                                                                       \
        return doubt;                                                                                           \
    }

/// The same for DOUBLE, where the result is NaN if `fails`.
#define DEFINE_REAL_STEP(name, compute, fails)                                                     \
    BRAID_INLINE void name(real_cell *restrict out, const real_cell *left, const real_cell *right) \
    {                                                                                              \
        EACH_CELL                                                                                  \
        {                                                                                          \
            const double a = left[i], b BRAID_UNUSED = right[i], result = (compute);               \
            out[i] = (fails) ? (double)NAN : result;                                               \
        }                                                                                          \
    }

BRAID_INLINE bool product_overflows(int64_t a, int64_t b)
{
    int64_t product;
    return __builtin_mul_overflow(a, b, &product);
}

BRAID_INLINE bool quotient_fails(int64_t a, int64_t b)
{
    return b == 0 || (a == INT64_MIN && b == -1);
}

// clang-format off
DEFINE_INTEGER_STEP(add_integers,      (uint64_t)a + (uint64_t)b,          ((a ^ result) & (b ^ result)) < 0)
DEFINE_INTEGER_STEP(subtract_integers, (uint64_t)a - (uint64_t)b,          ((a ^ b) & (a ^ result)) < 0)
DEFINE_INTEGER_STEP(multiply_integers, (uint64_t)a * (uint64_t)b,          product_overflows(a, b))
DEFINE_INTEGER_STEP(divide_integers,   quotient_fails(a, b) ? 0 : a / b,   quotient_fails(a, b))
DEFINE_INTEGER_STEP(negate_integer,    -(uint64_t)a,                       result == INT64_MIN)
DEFINE_INTEGER_STEP(integer_magnitude, a < 0 ? -(uint64_t)a : (uint64_t)a, result < 0)

DEFINE_REAL_STEP(add_reals,      a + b,   false)
DEFINE_REAL_STEP(subtract_reals, a - b,   false)
DEFINE_REAL_STEP(multiply_reals, a * b,   (result == 0) & (a != 0) & (b != 0))
DEFINE_REAL_STEP(divide_reals,   a / b,   (result == 0) & ((a != 0) | (fabs(b) > DBL_MAX)))
DEFINE_REAL_STEP(negate_real,    -a,      false)
DEFINE_REAL_STEP(real_magnitude, fabs(a), false)
DEFINE_REAL_STEP(square_root,    sqrt(a), false)

DEFINE_TEST(out_of_time,    integer_cell, (a < BRAID_FIRST_TIME_US) | (a > BRAID_LAST_TIME_US))
DEFINE_TEST(integers_equal, integer_cell, a == b)
DEFINE_TEST(integer_less,   integer_cell, a < b)

// These are false if either is NaN, so that their complements keep it.
DEFINE_TEST(both_finite,  real_cell, fabs(a - b) <= DBL_MAX)
DEFINE_TEST(reals_equal,  real_cell, a == b)
DEFINE_TEST(reals_differ, real_cell, (a < b) | (a > b))
DEFINE_TEST(real_less,    real_cell, a < b)
DEFINE_TEST(real_at_most, real_cell, a <= b)
// clang-format on

BRAID_INLINE void to_real(real_cell *restrict out, const integer_cell *integers)
{
    EACH_CELL
    out[i] = (double)integers[i];
}

BRAID_INLINE void repeat(integer_cell *out, int64_t cell)
{
    EACH_CELL
    out[i] = cell;
}

/// What each step has given for the word in hand.
typedef struct {
    alignas(BRAID_CACHE_LINE) int64_t room[SIEVE_STEPS][SIEVE_WIDTH];
    const void *numbers[SIEVE_STEPS]; ///< Its room, or a part of a lane.
    uint64_t masks[SIEVE_STEPS];
} registers;

// Gives the candidates that the step puts in doubt.
BRAID_INLINE uint64_t run_step(const braid_sieve_step *step, size_t at, registers *held)
{
    const void *a = held->numbers[step->left], *b = held->numbers[step->right];
    void *out = held->room[at];
    uint64_t *mask = &held->masks[at];
    // clang-format off
    switch (step->action) {
    case STEP_ADD_INTEGERS:      return add_integers(out, a, b);
    case STEP_SUBTRACT_INTEGERS: return subtract_integers(out, a, b);
    case STEP_MULTIPLY_INTEGERS: return multiply_integers(out, a, b);
    case STEP_DIVIDE_INTEGERS:   return divide_integers(out, a, b);
    case STEP_NEGATE_INTEGER:    return negate_integer(out, a, b);
    case STEP_INTEGER_MAGNITUDE: return integer_magnitude(out, a, b);
    case STEP_CHECK_TIME:        return out_of_time(a, b);
    case STEP_CHECK_FINITE:      return ~both_finite(a, b);
    case STEP_ADD_REALS:         add_reals(out, a, b); break;
    case STEP_SUBTRACT_REALS:    subtract_reals(out, a, b); break;
    case STEP_MULTIPLY_REALS:    multiply_reals(out, a, b); break;
    case STEP_DIVIDE_REALS:      divide_reals(out, a, b); break;
    case STEP_NEGATE_REAL:       negate_real(out, a, b); break;
    case STEP_REAL_MAGNITUDE:    real_magnitude(out, a, b); break;
    case STEP_SQUARE_ROOT:       square_root(out, a, b); break;
    case STEP_TO_REAL:           to_real(out, a); break;
    case STEP_INTEGERS_EQUAL:    *mask = integers_equal(a, b); break;
    case STEP_INTEGERS_DIFFER:   *mask = ~integers_equal(a, b); break;
    case STEP_INTEGER_LESS:      *mask = integer_less(a, b); break;
    case STEP_INTEGER_AT_MOST:   *mask = ~integer_less(b, a); break;
    case STEP_REALS_EQUAL:       *mask = ~reals_differ(a, b); break;
    case STEP_REALS_DIFFER:      *mask = ~reals_equal(a, b); break;
    case STEP_REAL_LESS:         *mask = ~real_at_most(b, a); break;
    case STEP_REAL_AT_MOST:      *mask = ~real_less(b, a); break;
    case STEP_AND:               *mask = held->masks[step->left] & held->masks[step->right]; break;
    case STEP_OR:                *mask = held->masks[step->left] | held->masks[step->right]; break;
    default:                     break;
    }
    // clang-format on
    return 0;
}

// Evaluate what is the same for all candidates. False if some of it fails, which puts them all in doubt.
BRAID_INLINE bool fix(const braid_sieve *sieve, braid_eval *eval, registers *held)
{
    for (size_t at = 0; at < sieve->count; at++) {
        const braid_sieve_step *step = &sieve->steps[at];
        held->numbers[at] = held->room[at];
        held->masks[at] = UINT64_MAX;
        if (step->action != STEP_FIXED && step->action != STEP_FIXED_MASK)
            continue;
        const braid_value value = braid_expr_evaluate(step->expr, eval);
        if (braid_failed(value))
            return false;
        if (step->action == STEP_FIXED)
            repeat(held->room[at], value.integer);
        else if (!braid_is_true(value))
            held->masks[at] = 0;
    }
    return true;
}

// A whole word's cells: where they lie, or for the last few, a padded copy in `room`.
BRAID_INLINE const int64_t *whole_word(const int64_t *cells, size_t count, int64_t *room)
{
    if (count >= SIEVE_WIDTH)
        return cells;
    repeat(room, 0);
    return memcpy(room, cells, count * sizeof *cells);
}

// The bits of a word that stand for no candidate, which are left as they are.
BRAID_INLINE uint64_t past(size_t count)
{
    return count < SIEVE_WIDTH ? UINT64_MAX << count : 0;
}

BRAID_VECTOR_CLONES
static void run(const braid_sieve *sieve, braid_eval *eval, const int64_t *cells, size_t lane_stride, size_t count,
                uint64_t *alive)
{
    registers held;
    assert(sieve->count);
    if (!fix(sieve, eval, &held))
        return;
    for (size_t first = 0; first < count; first += SIEVE_WIDTH, alive++) {
        if (!*alive)
            continue;
        uint64_t doubt = past(count - first);
        for (size_t at = 0; at < sieve->count; at++) {
            const braid_sieve_step *step = &sieve->steps[at];
            if (step->action == STEP_LANE)
                held.numbers[at] = whole_word(cells + step->lane * lane_stride + first, count - first, held.room[at]);
            else if (step->action > STEP_UNKNOWN)
                doubt |= run_step(step, at, &held);
        }
        *alive &= held.masks[sieve->count - 1] | doubt;
    }
}

void braid_sieve_run(const braid_sieve *sieve, braid_eval *eval, const int64_t *cells, size_t lane_stride, size_t count,
                     uint64_t *alive)
{
    run(sieve, eval, cells, lane_stride, count, alive);
}

BRAID_VECTOR_CLONES
static void keep_between(const int64_t *cells, size_t count, int64_t low, int64_t high, uint64_t *alive)
{
    alignas(BRAID_CACHE_LINE) int64_t room[SIEVE_WIDTH];
    for (size_t first = 0; first < count; first += SIEVE_WIDTH, alive++) {
        if (!*alive)
            continue;
        const int64_t *word = whole_word(cells + first, count - first, room);
        uint64_t mask = 0;
        EACH_CELL
        mask |= bits[i] & -(uint64_t)((word[i] >= low) & (word[i] <= high));
        *alive &= mask | past(count - first);
    }
}

void braid_sieve_between(const int64_t *cells, size_t count, int64_t low, int64_t high, uint64_t *alive)
{
    keep_between(cells, count, low, high, alive);
}
