/// Choosing among the functions or aggregates of one name, by the types of the arguments.
#pragma once

#include "build.h"

typedef struct {
    const char *name;
    const braid_type *parameters;
    size_t count, optional;
    bool repeats; ///< The last parameter may be given any number of times.
    bool is_registered;
} braid_signature;

/// The signature whose parameters are those of the first MOST_PARAMETERS that are set.
braid_signature braid_signature_of(const char *name, const braid_type *parameters);

/// A call in search of its candidate. Start with `name`, `arguments` and `count`.
typedef struct braid_overloads braid_overloads;
typedef void braid_offerer(braid_overloads *choice, const braid_builder *builder);
struct braid_overloads {
    const char *name;
    const braid_expr *const *arguments;
    size_t count;

    const void *best; ///< What was offered with `signature`.
    braid_signature signature;
    unsigned cost;
    bool is_unknown; ///< No candidate has the name.

    struct braid_mismatch *mismatch; ///< Set while the candidates are offered again, to explain why none fits.
};

/// False if a candidate of that name need not be offered. Most differ in their first letter, which is quick to see if
/// both are ASCII.
static inline bool braid_overloads_may_take(const braid_overloads *choice, const char *name)
{
    const unsigned char a = (unsigned char)choice->name[0], b = (unsigned char)name[0];
    return choice->mismatch || (a | b) >= 0x80 || (a | 0x20) == (b | 0x20);
}

void braid_overloads_offer(braid_overloads *choice, braid_signature signature, const void *candidate);

/// Have `offer` offer the candidates, and give the arguments, in the arena, as the best of them takes them.
const braid_expr **braid_overloads_choose(braid_overloads *choice, const braid_builder *builder, braid_offerer *offer);

/// Offer every aggregate.
void braid_aggregates_offer(braid_overloads *choice, const braid_builder *builder);
