/* C11's weak memory, for the other models. They define THREADS, ATOMICS and PLACES, and number the atomics first.
 *
 * A view says which of the last two stores to each place its owner may not have seen. A load can return any value that
 * its thread's view allows, so stores seem delayed and reordered, and loads are stale. Only a release puts its thread's
 * view into what it stores, and only an acquire takes that view in. Staleness beyond two stores is not explored.
 *
 * Plain memory is held to more: whoever touches it must have seen the last touch, or there is a data race.
 */
#define RELAXED 0
#define ACQUIRE 1
#define RELEASE 2
#define ACQ_REL 3

#define AGES 3
#define MISSES_NEWEST(place) (1 << (place))
#define MISSES_BOTH(place) (1 << (PLACES + (place)))
#define MISSES_ALL ((1 << 2 * PLACES) - 1)

/* Age 0 is the newest store. */
byte values[ATOMICS * AGES];
int views[THREADS + ATOMICS * AGES];
#define VALUE(place, age) values[(place) * AGES + (age)]
#define CARRIED(place, age) views[THREADS + (place) * AGES + (age)]
#define MINE views[me]

/* The fault to put in, or 0. It comes from the environment, so that one verifier serves for them all. */
byte fault;
#define WEAKENED(by, order) (fault == by -> RELAXED : order)
#define READ_FAULT c_code { now.fault = atoi(getenv("FAULT")); }

hidden int each, carried, outcome_order;

/* Each process declares these. An operation leaves the value that it read in `got`. */
#define REGISTERS byte got, age; bool swapped

inline note_store(changed) {
    for (each : 0 .. THREADS + ATOMICS * AGES - 1) {
        views[each] = views[each] | (views[each] & MISSES_NEWEST(changed)) << PLACES | MISSES_NEWEST(changed)
    }
    MINE = MINE & ~(MISSES_NEWEST(changed) | MISSES_BOTH(changed))
}

inline touch(place) {
    d_step {
        assert(!(MINE & MISSES_NEWEST(place)));
        note_store(place)
    }
}

inline read_at_age(source, read_order) {
    got = VALUE(source, age);
    MINE = MINE & ~((age < 2 -> MISSES_BOTH(source) : 0) | (age < 1 -> MISSES_NEWEST(source) : 0));
    MINE = MINE & ((read_order) & ACQUIRE -> CARRIED(source, age) : MISSES_ALL);
    age = 0
}

/* An update carries on what the store before it released. */
inline write(target, written, write_order, is_update) {
    note_store(target);
    carried = (is_update -> CARRIED(target, 0) : MISSES_ALL) & ((write_order) & RELEASE -> MINE : MISSES_ALL);
    VALUE(target, 2) = VALUE(target, 1);
    VALUE(target, 1) = VALUE(target, 0);
    VALUE(target, 0) = written;
    CARRIED(target, 2) = CARRIED(target, 1);
    CARRIED(target, 1) = CARRIED(target, 0);
    CARRIED(target, 0) = carried
}

inline choose_age(source) {
    if
    :: age = 0
    :: MINE & MISSES_NEWEST(source) -> age = 1
    :: MINE & MISSES_BOTH(source) -> age = 2
    fi
}

inline load(place, order) {
    atomic { choose_age(place); d_step { read_at_age(place, order) } }
}

inline store(place, value, order) {
    d_step { write(place, value, order, false) }
}

/* Read, modify and write. `value` may use `got`. */
inline update(place, value, order) {
    d_step { read_at_age(place, order); write(place, value, order, true) }
}

/* It may fail on a stale value. */
inline compare_and_swap(place, expected, value, order, failure_order) {
    atomic {
        choose_age(place);
        d_step {
            age = (VALUE(place, age) == expected -> 0 : age);
            swapped = VALUE(place, age) == expected;
            outcome_order = (swapped -> order : failure_order);
            read_at_age(place, outcome_order);
            if
            :: swapped -> write(place, value, order, true)
            :: else
            fi
        }
    }
}
