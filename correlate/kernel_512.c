// The kernels for AVX-512.
#include "kernel.h"

#ifdef __x86_64__
#include <immintrin.h>

#define KERNEL braid_correlation_kernel_512
#define TARGET __attribute__((target("avx512f,avx512dq,avx512vl,avx512bw")))
#define WIDTH 16
#define ROWS 16
#define MULTIPLY_ADD _mm512_fmadd_ps
#define PAIR_PRODUCTS(a, b) _mm512_madd_epi16((__m512i)(a), (__m512i)(b))
#include "kernel_body.h"
#endif
