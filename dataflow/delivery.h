/// For a thread that brings a source its rows from outside, or takes a sink's rows there.
#pragma once

#include "source.h"

/// Hold a source's strand, waiting for it if need be. No checkpoint comes between the two, so what the caller notes
/// meanwhile is saved together with the rows that it admits. Threads: any outside a strand.
void braid_source_enter(braid_unit *source);
void braid_source_leave(braid_unit *source);

/// Between those two: admit rows that lie one after another, and count one that could not be read.
void braid_source_admit(braid_unit *source, const braid_value *rows, size_t count);
void braid_source_refuse(braid_unit *source, const char *cause, braid_value raw);

/// Between those two, for a table's source: delete the table's rows but for those that `spares`, if given, picks.
typedef bool braid_row_test(void *user, const braid_column *columns, size_t at);
braid_status braid_source_prune(braid_unit *source, braid_row_test *spares, void *user, braid_error *error);

/// Between those two: visit each operator that is wired to the source, also if it takes no rows now.
void braid_source_visit_readers(const braid_unit *source, void (*visit)(braid_operator *reader));

/// Whether some reader that is not of the class `ignored` takes its rows now. Threads: the control thread, or one
/// inside its strand.
bool braid_source_is_read(const braid_unit *source, const braid_operator_class *ignored);

/// Say whether its silence means that there is nothing to read, so that `idle_timeout` may act. Threads: any.
void braid_source_set_connected(braid_unit *source, bool is_connected);

/// Count and tell a reject that no step has caused, and if `is_row` add it to the stream of rejects, which waits for
/// that strand. Threads: any outside a strand.
void braid_flow_report(braid_flow *flow, const braid_reject *reject, bool is_row);
