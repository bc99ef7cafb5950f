/// Rings whose rows follow from their numbers, so that a reader can tell a torn, lost or repeated one.
#pragma once

#include "shm/shm.h"
#include "tests/support/support.h"

enum { NUMBERED_WIDTH = 3 };

extern braid_memory memory;
extern const braid_schema numbered_schema;

/// Its number, a text whose length varies from nothing to several rings of the smallest size, and a DOUBLE or NULL.
void numbered_row(uint64_t number, braid_value row[NUMBERED_WIDTH]);

/// These two assert nothing, so any thread or process may call them.
braid_status put_numbered(braid_ring_writer *writer, size_t count);
bool is_numbered(const braid_record *record);

braid_ring_handles new_ring(size_t bytes);

/// A schema that is left out is the numbered one.
braid_ring_writer *open_writer(braid_ring_handles ring, braid_ring_writer_options options);
braid_ring_reader *open_reader(braid_ring_handles ring, braid_ring_reader_options options);

braid_record take(braid_ring_reader *reader);

/// Take numbered rows until something else comes, which is returned. `*rows` is raised by their count.
braid_record take_rows(braid_ring_reader *reader, uint64_t *rows);

/// The bytes of the segment, as a peer that ignores the rules sees them. Release them with munmap().
unsigned char *map_raw(braid_ring_handles ring, size_t *size);
