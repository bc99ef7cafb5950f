/// A ring that a worker reads. intake.c runs its records, and opening.c opens and closes it.
#pragma once

#include "host.h"

struct braid_intake {
    braid_ring_reader *reader;
    braid_unit *source;
    uint64_t ticket; ///< That it stands at; or 0.
    bool is_watched;
    bool awaits_room; ///< Its rows go to a cluster, which has enough on their way.
    bool is_stuck;    ///< A thread that has been relieved is running its rows.
    bool is_parked;   ///< It is stuck, or in the strand of one that is.

    braid_host *host;
    braid_arena arena;
    uint64_t channel;
    const char *name;
    braid_channel_terms terms;
    braid_ring_handles ring;
    braid_inlet inlet;       ///< Of a writer.
    braid_crossing crossing; ///< Of the others.
    int64_t watermark_us;
    uint64_t horizon;
    bool is_empty, is_broken;
    bool is_new; ///< Its first row is yet to come, and those before that were never meant for it.
    uint64_t rejects;
    braid_buffer reject_notices;
    _Atomic uint64_t missed;
};

static inline bool is_writer(const braid_intake *intake)
{
    return intake->terms.kind == BRAID_CHANNEL_WRITER;
}

static inline bool is_publisher(const braid_intake *intake)
{
    return intake->terms.is_overlay && is_writer(intake);
}

static inline bool is_counted_mirror(const braid_intake *intake)
{
    return intake->terms.kind == BRAID_CHANNEL_MIRROR && !intake->crossing.is_table;
}

static inline bool mirrors_url(const braid_intake *intake)
{
    return intake->terms.kind == BRAID_CHANNEL_MIRROR && intake->crossing.url_stream;
}

void braid_intake_set_ticket(braid_intake *intake, uint64_t ticket);
braid_status braid_intake_watch(braid_intake *intake, braid_error *error);
void braid_intake_unwatch(braid_intake *intake);
void braid_intake_break_off(braid_intake *intake, braid_status status, const braid_error *why);
void braid_intake_note_gap(braid_intake *intake, uint64_t missed);
void braid_intake_recount(const braid_intake *intake);
void braid_intake_advance(const braid_intake *intake, int64_t watermark_us);
