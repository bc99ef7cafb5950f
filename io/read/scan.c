#include "scan.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "words are read with their first byte lowest");

/// Define a scanner from `lanes`, which for `width` bytes gives the bits of those that are high, and of those that are
/// `first`, `second` or, as signed bytes, below a space.
#define DEFINE_SCANNER(name, width, lanes)                                                 \
    static bool name(const char *text, size_t blocks, braid_mark_set set, uint64_t *marks) \
    {                                                                                      \
        const uint64_t unmarked = set.high ? 0 : UINT64_MAX;                               \
        uint64_t any_high = 0;                                                             \
        for (size_t block = 0; block < blocks; block++) {                                  \
            uint64_t found = 0, high = 0;                                                  \
            _Pragma("GCC unroll 4") for (size_t at = 0; at < 64; at += (width))            \
            {                                                                              \
                const lane_bits bits = lanes(text + block * 64 + at, set);                 \
                found |= bits.found << at;                                                 \
                high |= bits.high << at;                                                   \
            }                                                                              \
            marks[block] = found & ~(high & unmarked);                                     \
            any_high |= high;                                                              \
        }                                                                                  \
        return any_high;                                                                   \
    }

typedef struct {
    uint64_t found, high;
} lane_bits;

/// The compiler turns these into NEON, or whatever else the target has.
typedef int8_t portable_vector __attribute__((vector_size(16)));

BRAID_INLINE uint64_t portable_signs(portable_vector bytes)
{
    const uint64_t tops = 0x8080808080808080, gather = 0x0002040810204081;
    uint64_t halves[2];
    memcpy(halves, &bytes, sizeof halves);
    return (halves[0] & tops) * gather >> 56 | (halves[1] & tops) * gather >> 56 << 8;
}

BRAID_INLINE lane_bits portable_lanes(const char *text, braid_mark_set set)
{
    portable_vector bytes;
    memcpy(&bytes, text, sizeof bytes);
    const portable_vector found = (bytes == (int8_t)set.first) | (bytes == (int8_t)set.second) | (bytes < ' ');
    return (lane_bits){portable_signs(found), portable_signs(bytes)};
}

DEFINE_SCANNER(scan_portable, 16, portable_lanes)

#ifdef __x86_64__
#define AVX2 __attribute__((target("avx2")))
#define AVX512 __attribute__((target("avx512bw")))

BRAID_INLINE lane_bits sse2_lanes(const char *text, braid_mark_set set)
{
    const __m128i bytes = _mm_loadu_si128((const void *)text);
    const __m128i found = _mm_cmpeq_epi8(bytes, _mm_set1_epi8(set.first)) |
                          _mm_cmpeq_epi8(bytes, _mm_set1_epi8(set.second)) | _mm_cmpgt_epi8(_mm_set1_epi8(' '), bytes);
    return (lane_bits){(uint32_t)_mm_movemask_epi8(found), (uint32_t)_mm_movemask_epi8(bytes)};
}

AVX2 BRAID_INLINE lane_bits avx2_lanes(const char *text, braid_mark_set set)
{
    const __m256i bytes = _mm256_loadu_si256((const void *)text);
    const __m256i found = _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(set.first)) |
                          _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(set.second)) |
                          _mm256_cmpgt_epi8(_mm256_set1_epi8(' '), bytes);
    return (lane_bits){(uint32_t)_mm256_movemask_epi8(found), (uint32_t)_mm256_movemask_epi8(bytes)};
}

AVX512 BRAID_INLINE lane_bits avx512_lanes(const char *text, braid_mark_set set)
{
    const __m512i bytes = _mm512_loadu_si512(text);
    const uint64_t found = _mm512_cmpeq_epi8_mask(bytes, _mm512_set1_epi8(set.first)) |
                           _mm512_cmpeq_epi8_mask(bytes, _mm512_set1_epi8(set.second)) |
                           _mm512_cmpgt_epi8_mask(_mm512_set1_epi8(' '), bytes);
    return (lane_bits){found, _mm512_movepi8_mask(bytes)};
}

DEFINE_SCANNER(scan_sse2, 16, sse2_lanes)
AVX2 DEFINE_SCANNER(scan_avx2, 32, avx2_lanes)
AVX512 DEFINE_SCANNER(scan_avx512, 64, avx512_lanes)
#endif

braid_scanner *braid_scanner_at(size_t index)
{
    braid_scanner *const scanners[] = {
        scan_portable,
#ifdef __x86_64__
        scan_sse2,
        __builtin_cpu_supports("avx2") ? scan_avx2 : NULL,
        __builtin_cpu_supports("avx512bw") ? scan_avx512 : NULL,
#endif
    };
    return index < BRAID_COUNT(scanners) ? scanners[index] : NULL;
}

braid_scanner *braid_scanner_best(void)
{
    size_t best = 0;
    while (braid_scanner_at(best + 1))
        best++;
    return braid_scanner_at(best);
}
