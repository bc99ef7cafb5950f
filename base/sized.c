#include "sized.h"

#include <string.h>

braid_status braid_sized_read(void *ours, size_t our_size, const void *theirs, const char *name, braid_error *error)
{
    memset(ours, 0, our_size);
    if (!theirs)
        return BRAID_OK;
    const size_t size = *(const size_t *)theirs;
    if (size < sizeof size || size > 4096) {
        braid_error_set(error, BRAID_ERR_INVALID, (braid_position){0}, "the size in %s is %zu", name, size);
        braid_error_hint(error, "Set .size = sizeof(%s).", name);
        return BRAID_ERR_INVALID;
    }
    for (size_t i = our_size; i < size; i++)
        if (((const char *)theirs)[i])
            return braid_fail(error, BRAID_ERR_INVALID, "%s sets a field that version %s does not have", name,
                              BRAID_VERSION);
    memcpy(ours, theirs, BRAID_MIN(size, our_size));
    return BRAID_OK;
}
