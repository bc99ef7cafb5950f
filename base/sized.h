/// Structs of the public interface, which start with their size and grow at the end.
#pragma once

#include "error.h"

/// Read a caller's struct, or NULL, into one of ours. Fields that the caller does not know read as zero, and those that
/// we do not know must be zero. `name` is the struct's, for the message.
braid_status braid_sized_read(void *ours, size_t our_size, const void *theirs, const char *name, braid_error *error);
