// The kernels for any processor: SSE2, NEON, or whatever the compiler makes of vectors of four.
#define KERNEL braid_correlation_kernel_128
#define TARGET
#define WIDTH 4
#define ROWS 2
#define MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))
#ifdef __x86_64__
#include <emmintrin.h>
#define PAIR_PRODUCTS(a, b) _mm_madd_epi16((__m128i)(a), (__m128i)(b))
#else
typedef unsigned words __attribute__((vector_size(16)));
#define LOW_HALVES(a) ((masks)((words)(a) << 16) >> 16)
#define PAIR_PRODUCTS(a, b) (LOW_HALVES(a) * LOW_HALVES(b) + ((a) >> 16) * ((b) >> 16))
#endif
#define ADD_PAIR_PRODUCTS(sums, a, b) ((sums) + (masks)PAIR_PRODUCTS(a, b))
#define ABSOLUTE(a) (((a) ^ ((a) >> 31)) - ((a) >> 31))
#define EVEN_LANES(a, b) __builtin_shufflevector(a, b, 0, 2, 4, 6)
#define ODD_LANES(a, b) __builtin_shufflevector(a, b, 1, 3, 5, 7)
#include "kernel_body.h"
