/// Random rows of one schema, and the trials that every operator with state has to pass on them.
#pragma once

#include "rig.h"

/// `sensor` and `level` have few values and some NULLs, `divisor` is now and then 0, and `ts` is the stamp's time.
enum { SENSOR, LEVEL, NOTE, DIVISOR, TS, READING_WIDTH };

extern const braid_type reading_types[READING_WIDTH];
extern const braid_schema reading_schema;

/// Events for input 0, numbered from 1, with tied times, disorder and late rows.
rig_event *random_readings(rig *r, size_t count);

/// Trees in the rig's arena. Their columns are those of a reading.
const braid_builder *builder_of(rig *r);
const braid_expr *reading_column(rig *r, size_t index);
const braid_expr *whole_number(rig *r, int64_t number);
const braid_expr *binary(rig *r, const braid_expr *left, const char *name, const braid_expr *right);

/// Up to `most` keys, each a column, in random directions.
size_t random_sort_keys(rig *r, braid_sort_key *keys, size_t most);
int compare_by_keys(const braid_sort_key *keys, size_t count, const braid_value *a, const braid_value *b);

/// Call `trial` with a pointer to each uint64_t seed from 1 to `count`, and for the first few fail each allocation too.
void run_trials(braid_status (*trial)(braid_memory *memory, void *seed), uint64_t count);

/// A test that calls run_trials(), and names the seed if it fails.
#define seeded_test(test) cmocka_unit_test_teardown(test, name_failed_seed)
int name_failed_seed(void **state);

typedef braid_status operator_maker(const braid_site *site, const void *spec, braid_operator **out);

/// Make the rig's operator and play the events, handing its state to a new one at two random points. It does not end.
braid_status play_with_hand_overs(rig *r, operator_maker *make, const void *spec, const rig_event *events,
                                  size_t count);

/// Fail the test unless each proper prefix of the operator's saved state is refused as damaged.
void assert_truncations_are_refused(rig *r, operator_maker *make, const void *spec);

/// Fail the test unless the operator takes no more memory for the last nine tenths of an orderly stream in which each
/// sensor is heard of only for a while.
void assert_memory_is_flat(rig *r);

void assert_same_rows(const braid_type *types, size_t width, const rig *r, const rig_row *wanted, size_t count);
void assert_describes(const braid_operator *op, const char *part);
