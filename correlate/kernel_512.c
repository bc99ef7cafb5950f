// The kernels for AVX-512.
#include "kernel.h"

#ifdef __x86_64__
#include <immintrin.h>

#define KERNEL braid_correlation_kernel_512
#define TARGET __attribute__((target("avx512f,avx512dq,avx512vl,avx512bw,avx512vnni")))
#define WIDTH 16
#define ROWS 16
#define MULTIPLY_ADD _mm512_fmadd_ps
#define ADD_PAIR_PRODUCTS(sums, a, b) _mm512_dpwssd_epi32((__m512i)(sums), (__m512i)(a), (__m512i)(b))
#define ABSOLUTE(a) (masks) _mm512_abs_epi32((__m512i)(a))
#define EVEN_LANES(a, b) _mm512_shuffle_ps(a, b, 0x88)
#define ODD_LANES(a, b) _mm512_shuffle_ps(a, b, 0xdd)
#include "kernel_body.h"
#endif
