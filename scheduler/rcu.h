/// Read-copy-update, through liburcu's bulletproof flavour, which needs nothing of the host's threads.
///
/// Publish a pointer with a release store and read it with an acquire load inside a read section. What it pointed to
/// before may be freed after braid_rcu_wait(). Nothing blocks inside a read section.
#pragma once

void braid_rcu_enter(void);
void braid_rcu_leave(void);

/// Wait until every read section that is under way has ended.
void braid_rcu_wait(void);
