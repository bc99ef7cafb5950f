#include "rcu.h"

#include <urcu/urcu-bp.h>

// ThreadSanitizer cannot see liburcu's barriers, so it is told that leaving a section comes before the end of a wait.
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
static char grace;
#define ANNOTATE_RELEASE() __tsan_release(&grace)
#define ANNOTATE_ACQUIRE() __tsan_acquire(&grace)
#else
#define ANNOTATE_RELEASE() ((void)0)
#define ANNOTATE_ACQUIRE() ((void)0)
#endif

void braid_rcu_enter(void)
{
    urcu_bp_read_lock();
}

void braid_rcu_leave(void)
{
    ANNOTATE_RELEASE();
    urcu_bp_read_unlock();
}

void braid_rcu_wait(void)
{
    urcu_bp_synchronize_rcu();
    ANNOTATE_ACQUIRE();
}
