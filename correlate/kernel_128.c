// The kernels for any processor: SSE2, NEON, or whatever the compiler makes of vectors of four.
#define KERNEL braid_correlation_kernel_128
#define TARGET
#define WIDTH 4
#define ROWS 2
#define MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))
#include "kernel_body.h"
