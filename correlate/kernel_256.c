// The kernels for AVX2.
#include "kernel.h"

#ifdef __x86_64__
#include <immintrin.h>

#define KERNEL braid_correlation_kernel_256
#define TARGET __attribute__((target("avx2,fma")))
#define WIDTH 8
#define ROWS 4
#define MULTIPLY_ADD _mm256_fmadd_ps
#define ADD_PAIR_PRODUCTS(sums, a, b) ((sums) + (masks)_mm256_madd_epi16((__m256i)(a), (__m256i)(b)))
#define ABSOLUTE(a) (masks) _mm256_abs_epi32((__m256i)(a))
#define EVEN_LANES(a, b) _mm256_shuffle_ps(a, b, 0x88)
#define ODD_LANES(a, b) _mm256_shuffle_ps(a, b, 0xdd)
#include "kernel_body.h"
#endif
