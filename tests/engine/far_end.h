/// A connector for mock://a and mock://b, two far ends that a test plays.
#pragma once

#include "rig.h"

typedef struct {
    _Atomic bool is_down;                ///< It refuses connections, and breaks those that it has.
    _Atomic bool is_stalled;             ///< A sink's writes take nothing.
    _Atomic unsigned readers, farewells; ///< Sources that are connected, and that have closed for good.
    char identity[32];                   ///< Of the last source to connect.
} far_end;

extern far_end far_a, far_b;

/// A source has the options `replay` and `secret`, which its failures quote, and the METADATA `offset`. It ends at the
/// message "end". A sink has `topic`, and refuses what holds "poison". rows://a is the same with typed rows: each
/// message is a row of a BIGINT and the TEXT after its first character, and a table gets all of them.
extern const braid_plugin far_plugin;

void far_reset(void);
void far_publish(far_end *end, const char *message);
void far_forget(far_end *end); ///< Its messages.

/// What sinks have delivered since the last call, as "topic payload\n", in the rig's arena.
const char *far_received(rig *self, far_end *end);

/// Wait until a condition holds. The test fails if it never does.
#define eventually(condition)                     \
    for (unsigned turn = 0; !(condition); turn++) \
    pause_or_give_up(turn, #condition)
void pause_or_give_up(unsigned turn, const char *condition);
