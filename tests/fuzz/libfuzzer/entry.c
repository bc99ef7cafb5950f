// Hands libFuzzer's inputs to one target, which the build names as FUZZ_TARGET.
#include "../fuzz.h"

#include <stdlib.h>

int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerInitialize(BRAID_UNUSED int *count, BRAID_UNUSED char ***arguments)
{
    // A failed assertion then prints its message and aborts, which libFuzzer takes as a finding.
    return setenv("CMOCKA_TEST_ABORT", "1", 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    FUZZ_TARGET((braid_scan){(const char *)bytes, (const char *)bytes + size});
    return 0;
}

void stop_at_pointer(void *place, uintptr_t base, uintptr_t result) __asm__("__ubsan_handle_pointer_overflow_abort");
void judge_pointer(void *place, uintptr_t base, uintptr_t result) __asm__("__wrap___ubsan_handle_pointer_overflow");

// Clang 14 reports NULL + 0, the end of an empty array, although it and GCC both define that. The rest are findings.
void judge_pointer(void *place, uintptr_t base, uintptr_t result)
{
    if (base || result)
        stop_at_pointer(place, base, result);
}
