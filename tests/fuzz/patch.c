// Binary formats are fuzzed by damaging a sound sample, so that every input gets past their magic numbers.
#include "fuzz.h"

enum { PATCH_BYTES = 4 };

static uint64_t change_word(uint64_t word, uint8_t kind, uint8_t operand)
{
    const uint64_t bit = UINT64_C(1) << operand % 64;
    const uint64_t changed[] = {
        (word & ~UINT64_C(0xFF)) | operand,
        word ^ bit,
        word + (uint64_t)(int8_t)operand,
        (uint64_t)(int8_t)operand,
        (uint64_t)INT64_MAX + (uint64_t)(int8_t)operand,
        bit,
    };
    return changed[kind % BRAID_COUNT(changed)];
}

void take_patch(braid_scan *input, char *bytes, size_t length)
{
    uint8_t patch[PATCH_BYTES];
    uint64_t word;
    if (size_of(*input) < sizeof patch || length < sizeof word) {
        input->next = input->end;
        return;
    }
    memcpy(patch, input->next, sizeof patch);
    input->next += sizeof patch;
    const size_t last = length - sizeof word;
    char *place = bytes + last - (patch[0] | (size_t)patch[1] << 8) % (last + 1);
    memcpy(&word, place, sizeof word);
    word = change_word(word, patch[2], patch[3]);
    memcpy(place, &word, sizeof word);
}
