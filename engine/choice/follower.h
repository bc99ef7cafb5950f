/// What the files of this folder share. A follower is a query whose sources are chosen by data.
#pragma once

#include "../inside.h"

struct braid_follower {
    braid_dict said;            ///< The hashes of the complaints that have been reported.
    braid_inquiries *inquiries; ///< While it is being refreshed.
    char name[];
};

void braid_follower_free(braid_follower *follower);

/// The program of a follower that still has a search, or NULL.
braid_program *braid_follower_program(const braid_runtime *runtime, const braid_follower *follower);
