#include "store.h"

#include <pthread.h>

static uint32_t table[256];
static pthread_once_t table_once = PTHREAD_ONCE_INIT;

static void fill_table(void)
{
    for (uint32_t byte = 0; byte < BRAID_COUNT(table); byte++) {
        uint32_t sum = byte;
        for (int bit = 0; bit < 8; bit++)
            sum = (sum >> 1) ^ (sum & 1 ? 0x82F63B78U : 0);
        table[byte] = sum;
    }
}

static uint32_t add_bytes(uint32_t sum, const unsigned char *bytes, size_t length)
{
    pthread_once(&table_once, fill_table);
    for (size_t i = 0; i < length; i++)
        sum = (sum >> 8) ^ table[(sum ^ bytes[i]) & 0xFF];
    return sum;
}

#ifdef __x86_64__
__attribute__((target("sse4.2"))) static uint32_t add_words(uint32_t sum, const unsigned char *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t word;
        memcpy(&word, bytes + i * sizeof word, sizeof word);
        sum = (uint32_t)__builtin_ia32_crc32di(sum, word);
    }
    return sum;
}
#endif

uint32_t braid_checksum(uint32_t so_far, const void *bytes, size_t length)
{
    uint32_t sum = ~so_far;
    size_t done = 0;
#ifdef __x86_64__
    if (__builtin_cpu_supports("sse4.2")) {
        sum = add_words(sum, bytes, length / 8);
        done = length / 8 * 8;
    }
#endif
    return ~(done < length ? add_bytes(sum, (const unsigned char *)bytes + done, length - done) : sum);
}
