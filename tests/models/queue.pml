/* scheduler/queue.c and scheduler/token.h, used as a strand uses them: two pushers and the control thread.
 *
 * Checked: no data race on a line or on the strand's state; each row is taken once, whole, and in its pusher's order;
 * no row is left behind when all have gone; and nobody waits for ever.
 */
#define FAULT_A1_RELAXED 1
#define FAULT_R1_RELAXED 2
#define FAULT_A2_RELAXED 3
#define FAULT_R2_RELAXED 4
#define FAULT_LINES_NOT_ZEROED 5
#define FAULT_NO_FILLER 6
#define FAULT_TRY_RELAXED 7
#define FAULT_LEAVE_WORK_RELAXED 8
#define FAULT_RELEASE_ONLY_ACQUIRES 9
#define FAULT_RELEASE_ONLY_RELEASES 10
#define FAULT_TAKE_WAITS_RELAXED 11
#define FAULT_WORK_LEFT_IGNORED 12
#define FAULT_INBOX_NOT_CHECKED 13

#define RING 3
#define PUSHERS 2
#define THREADS 3

#define RESERVED 0
#define CONSUMED 1
#define TOKEN 2
#define HEADER(position) (3 + (position) % RING)
#define ATOMICS 6
#define LINE(position) (6 + (position) % RING)
#define STRAND 9
#define PLACES 10

#include "memory.pml"

#define HELD 1
#define WORK_LEFT 2
#define WANTED 4

#define FILLER 8
#define PAYLOAD 7 /* What a record's bytes leave in the header word of its second line. */

/* The first pusher has two rows and the second one. Each takes one line or two, so the ring wraps and fills. */
#define ROWS(pusher) (2 - (pusher))
#define ROW(pusher, number) (1 + (pusher) * 4 + (number))

byte content[RING];
byte taken[PUSHERS];
bool has_control; /* Sizes vary only in the runs without it, which keeps the search short. */

#define TAKE(row) d_step { assert(row && (row - 1) % 4 == taken[(row - 1) / 4]); taken[(row - 1) / 4]++ }

inline release_lines() {
    do
    :: size ->
        atomic {
            touch(LINE(at));
            if
            :: fault == FAULT_LINES_NOT_ZEROED && VALUE(HEADER(at), 0) == PAYLOAD
            :: else -> store(HEADER(at), 0, RELAXED)
            fi;
            at++;
            size--
        }
    :: else -> break
    od;
    store(CONSUMED, at, WEAKENED(FAULT_R1_RELAXED, RELEASE))
}

inline drain() {
    atomic { touch(STRAND); load(CONSUMED, RELAXED); at = got }
    do
    :: atomic {
            load(HEADER(at), WEAKENED(FAULT_A2_RELAXED, ACQUIRE));
            size = got & ~FILLER;
            if
            :: !got -> at = 0; break
            :: got & FILLER
            :: else -> assert(at % RING + size <= RING); TAKE(content[at % RING])
            fi
        }
        release_lines()
    od
}

#define RELEASE_ORDER \
    (fault == FAULT_RELEASE_ONLY_ACQUIRES -> ACQUIRE : (fault == FAULT_RELEASE_ONLY_RELEASES -> RELEASE : ACQ_REL))
#define AFTER_RELEASE(state) (state & WANTED -> state & ~WANTED : (state & WORK_LEFT -> HELD : 0))

/* The loop of swaps in braid_token_release() comes to one update. */
inline release_token() {
    do
    :: atomic {
            got = VALUE(TOKEN, 0) & (fault == FAULT_WORK_LEFT_IGNORED -> ~WORK_LEFT : ~0);
            next = AFTER_RELEASE(got);
            update(TOKEN, next, RELEASE_ORDER);
            next = 0;
            if
            :: got == HELD || got & WANTED || fault == FAULT_WORK_LEFT_IGNORED -> got = 0; break
            :: else
            fi
        }
        drain()
    od
}

#define FILLER_AT(start) (lines > RING - start % RING && fault != FAULT_NO_FILLER -> RING - start % RING : 0)
#define FITS(start, consumed) (start + FILLER_AT(start) + lines <= consumed + RING)

inline reserve() {
    do
    :: atomic { FITS(VALUE(RESERVED, 0), VALUE(CONSUMED, 0)) -> load(RESERVED, RELAXED); at = got }
        load(CONSUMED, WEAKENED(FAULT_A1_RELAXED, ACQUIRE));
        atomic {
            if
            :: FITS(at, got) ->
                size = FILLER_AT(at);
                compare_and_swap(RESERVED, at, at + size + lines, RELAXED, RELAXED)
            :: else -> swapped = false
            fi;
            got = 0;
            if
            :: swapped -> break
            :: else -> at = 0; size = 0
            fi
        }
    od;
    if
    :: atomic { size -> touch(LINE(at)); store(HEADER(at), FILLER | size, RELEASE); at = at + size; size = 0 }
    :: else
    fi
}

inline enqueue(row) {
    if
    :: lines = 2
    :: !has_control -> lines = 1
    fi;
    reserve();
    atomic {
        touch(LINE(at));
        content[at % RING] = row;
        if
        :: lines == 2 -> touch(LINE(at + 1)); store(HEADER(at + 1), PAYLOAD, RELAXED)
        :: else
        fi
    }
    atomic { store(HEADER(at), lines, WEAKENED(FAULT_R2_RELAXED, RELEASE)); at = 0; lines = 0 }
    update(TOKEN, got | HELD | WORK_LEFT, WEAKENED(FAULT_LEAVE_WORK_RELAXED, ACQ_REL))
}

/* A row skips the queue if the token is free and the queue is empty. */
inline try_to_run(row) {
    compare_and_swap(TOKEN, 0, HELD, WEAKENED(FAULT_TRY_RELAXED, ACQ_REL), RELAXED);
    if
    :: swapped ->
        atomic {
            load(CONSUMED, RELAXED);
            at = got;
            load(RESERVED, RELAXED);
            if
            :: got == at || fault == FAULT_INBOX_NOT_CHECKED -> touch(STRAND); TAKE(row); has_run = true
            :: else
            fi;
            at = 0
        }
        release_token()
    :: else
    fi
}

proctype pusher(byte me) {
    REGISTERS;
    byte number, lines, at, size, next;
    bool has_run;
    for (number : 0 .. ROWS(me) - 1) {
        if
        :: me == 0 && number > 0 -> try_to_run(ROW(me, number))
        :: else
        fi;
        if
        :: has_run
        :: else ->
            enqueue(ROW(me, number));
            if
            :: !got -> release_token()
            :: else -> got = 0
            fi
        fi
    }
}

proctype control(byte me) {
    REGISTERS;
    byte at, size, next;
    update(TOKEN, got | HELD | WANTED, ACQ_REL);
    if
    :: !got -> update(TOKEN, got & ~WANTED, ACQ_REL)
    :: else ->
        do
        :: atomic {
                !(VALUE(TOKEN, 0) & WANTED) -> load(TOKEN, WEAKENED(FAULT_TAKE_WAITS_RELAXED, ACQUIRE));
                if
                :: got & WANTED
                :: else -> break
                fi
            }
        od
    fi;
    touch(STRAND);
    release_token()
}

init {
    atomic {
        READ_FAULT;
        run pusher(0);
        run pusher(1);
        if
        :: has_control = true; run control(2)
        :: skip
        fi
    }
    _nr_pr == 1;
    assert(taken[0] == ROWS(0) && taken[1] == ROWS(1) && VALUE(TOKEN, 0) == 0)
}
