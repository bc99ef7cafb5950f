/* scheduler/fork.c: two holders share one worker. Each forks, and then settles and frees the plan that its shares read.
 * Time is left out, so a holder may lose patience at any moment. So is sleep, since a share that the worker misses is
 * taken back.
 *
 * Checked: no data race on the request, the reply, the claim's fields or a plan; a share is either taken back or
 * started, and never both; a holder reads only the whole reply to its own request; and nobody waits for ever.
 */
#define FAULT_R2_RELAXED 1
#define FAULT_A2_RELAXED 2
#define FAULT_R3_RELAXED 3
#define FAULT_A3_RELAXED 4
#define FAULT_R4_RELAXED 5
#define FAULT_A4_RELAXED 6
#define FAULT_TICKET_RELAXED 7
#define FAULT_WORKER_IGNORES_TICKET 8
#define FAULT_OWED_REPLY_IGNORED 9
#define FAULT_TICKET_BEFORE_READ_SECTION 10
#define FAULT_NO_GRACE_PERIOD 11
#define FAULT_ANY_CANCELLATION_COUNTS 12

#define HOLDERS 2
#define THREADS 3
#define FORKS(holder) (2 - (holder))

#define REQUEST_NUMBER 0
#define REPLY_NUMBER 1
#define TICKET 2
#define CLAIMED 3
#define CANCELLED 4
#define READING 5 /* RCU, at its weakest: a grace period waits only for a section that is known to have begun. */
#define ATOMICS 6
#define REQUEST 6
#define REPLY 7
#define CLAIM_FIELDS 8
#define PLAN(holder) (9 + (holder))
#define PLACES 11

#include "memory.pml"

byte posted, request_plan, request_bytes, reply_bytes;
bool owes_reply;
byte started, taken_back; /* Sets of requests. */

inline take_ticket(n) {
    compare_and_swap(TICKET, n - 1, n, WEAKENED(FAULT_TICKET_RELAXED, ACQ_REL), WEAKENED(FAULT_TICKET_RELAXED, ACQUIRE))
}

inline look_for_reply(n) {
    atomic { load(REPLY_NUMBER, WEAKENED(FAULT_A3_RELAXED, ACQUIRE)); replied = got >= n; got = 0 }
}

inline unclaim() {
    store(CLAIMED, false, WEAKENED(FAULT_R4_RELAXED, RELEASE))
}

inline claim() {
    update(CLAIMED, true, WEAKENED(FAULT_A4_RELAXED, ACQUIRE));
    if
    :: got -> claimed = false
    :: else ->
        touch(CLAIM_FIELDS);
        if
        :: owes_reply && fault != FAULT_OWED_REPLY_IGNORED -> look_for_reply(posted); claimed = replied
        :: else -> claimed = true
        fi;
        if
        :: claimed -> owes_reply = false
        :: else -> unclaim()
        fi
    fi
}

inline post() {
    atomic {
        posted++;
        number = posted;
        owes_reply = true;
        touch(REQUEST);
        request_plan = me;
        request_bytes = number
    }
    store(REQUEST_NUMBER, number, WEAKENED(FAULT_R2_RELAXED, RELEASE))
}

inline read_reply() {
    atomic { touch(REPLY); assert(reply_bytes == number); owes_reply = false }
}

/* braid_fork_end() does the same for a share that was never awaited, without looking for its reply. */
inline await() {
    look_for_reply(number);
    if
    :: replied -> read_reply()
    :: skip ->
        take_ticket(number);
        if
        :: swapped ->
            atomic { assert(!(started & 1 << number)); taken_back = taken_back | 1 << number; owes_reply = false }
        :: else ->
            assert(VALUE(TICKET, 0) == number);
            look_for_reply(number);
            if
            :: replied -> read_reply()
            :: skip -> store(CANCELLED, number, RELAXED); straggler = number
            fi
        fi
    fi
}

inline settle() {
    look_for_reply(straggler);
    do
    :: replied || fault == FAULT_NO_GRACE_PERIOD -> break
    :: else -> atomic { !VALUE(READING, 0) -> load(READING, ACQUIRE); replied = !got }
    od
}

proctype holder(byte me) {
    REGISTERS;
    byte forks, number, straggler;
    bool claimed, replied;
    for (forks : 1 .. FORKS(me)) {
        claim();
        if
        :: claimed -> post(); await(); atomic { touch(CLAIM_FIELDS); unclaim(); number = 0 }
        :: else
        fi
    }
    if
    :: straggler -> settle()
    :: else
    fi;
    touch(PLAN(me))
}

inline run_share() {
    atomic {
        assert(!((started | taken_back) & 1 << served));
        started = started | 1 << served;
        touch(REQUEST);
        touch(PLAN(request_plan))
    }
    atomic {
        load(CANCELLED, RELAXED);
        touch(REQUEST);
        touch(REPLY);
        reply_bytes = (got == served || got && fault == FAULT_ANY_CANCELLATION_COUNTS -> 0 : request_bytes)
    }
    store(REPLY_NUMBER, served, WEAKENED(FAULT_R3_RELAXED, RELEASE))
}

inline serve() {
    if
    :: fault == FAULT_TICKET_BEFORE_READ_SECTION -> take_ticket(served); store(READING, true, RELAXED)
    :: else -> store(READING, true, RELAXED); take_ticket(served)
    fi;
    if
    :: swapped || fault == FAULT_WORKER_IGNORES_TICKET -> run_share()
    :: else
    fi;
    store(READING, false, RELEASE);
    update(TICKET, got, RELAXED)
}

proctype worker(byte me) {
    REGISTERS;
    byte served;
end:
    do
    :: atomic { VALUE(REQUEST_NUMBER, 0) != served -> load(REQUEST_NUMBER, WEAKENED(FAULT_A2_RELAXED, ACQUIRE)) }
        if
        :: got != served -> served = got; serve()
        :: else
        fi
    od
}

init {
    atomic { READ_FAULT; run holder(0); run holder(1); run worker(HOLDERS) }
}
