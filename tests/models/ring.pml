/* shm/writer.c, shm/reader.c and shm/watch.c: a writer that may be killed and succeeded, and a reader that sleeps.
 *
 * Checked: no data race on a slot; each row is taken once, whole and in order; and the reader never sleeps for ever
 * beside a row. A sequentially consistent store and the load after it are modelled with a fence between them.
 */
#define FAULT_R1_RELAXED 1
#define FAULT_A1_RELAXED 2
#define FAULT_R2_RELAXED 3
#define FAULT_A2_RELAXED 4
#define FAULT_WRITER_NOT_FENCED 5
#define FAULT_READER_NOT_FENCED 6
#define FAULT_NO_LAST_LOOK 7
#define FAULT_NAPS_NOT_COUNTED 8
#define FAULT_SUCCESSOR_DOES_NOT_RING 9

#define RING 2
#define ROWS 3
#define THREADS 2

#define CONSUMED 0
#define NAPS 1
#define BELL 2
#define FENCE 3
#define MARK(position) (4 + (position) % RING)
#define ATOMICS 6
#define SLOT(position) (6 + (position) % RING)
#define PLACES 8

#include "memory.pml"

byte content[RING];

inline fence(unless_fault) {
    if
    :: fault == unless_fault
    :: else -> update(FENCE, 0, ACQ_REL)
    fi
}

/* The kernel orders what is done before a ring and after the wake-up. */
#define RING_BELL update(BELL, 1, ACQ_REL)

proctype writer(byte me) {
    REGISTERS;
    byte position, consumed, nap_rung;
    do
    :: position == ROWS -> break
    :: position < ROWS && position - consumed == RING ->
        VALUE(CONSUMED, 0) != consumed; /* Its naps are timed, so it looks again whatever the reader does. */
        load(CONSUMED, WEAKENED(FAULT_A1_RELAXED, ACQUIRE));
        consumed = got
    :: position < ROWS && position - consumed < RING ->
        touch(SLOT(position));
        content[position % RING] = position + 1;
        store(MARK(position), position + 1, WEAKENED(FAULT_R2_RELAXED, RELEASE));
        position++;
        if
        :: fence(FAULT_WRITER_NOT_FENCED);
            load(NAPS, RELAXED);
            if
            :: got % 2 && got != nap_rung -> nap_rung = got; RING_BELL
            :: else
            fi
        :: nap_rung = 0; /* It is killed here, and a successor opens the ring. */
            if
            :: fault == FAULT_SUCCESSOR_DOES_NOT_RING
            :: else -> RING_BELL
            fi
        fi
    od
}

proctype reader(byte me) {
    REGISTERS;
    byte position, naps;
    do
    :: position == ROWS -> break
    :: else ->
        load(MARK(position), WEAKENED(FAULT_A2_RELAXED, ACQUIRE));
        if
        :: got == position + 1 ->
            touch(SLOT(position));
            assert(content[position % RING] == position + 1);
            position++;
            store(CONSUMED, position, WEAKENED(FAULT_R1_RELAXED, RELEASE))
        :: else ->
            naps++;
            store(NAPS, naps, RELAXED);
            fence(FAULT_READER_NOT_FENCED);
            load(MARK(position), RELAXED);
            if
            :: got == position + 1 && fault != FAULT_NO_LAST_LOOK
            :: else -> VALUE(BELL, 0); update(BELL, 0, ACQ_REL)
            fi;
            naps = (fault == FAULT_NAPS_NOT_COUNTED -> 0 : naps + 1);
            store(NAPS, naps, RELAXED)
        fi
    od
}

init {
    READ_FAULT;
    atomic { run writer(0); run reader(1) }
}
