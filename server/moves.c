// A query that moves to another worker takes its state along, in a file that is only in memory. Both workers are held
// meanwhile, so no row comes between the packing and the unpacking.
#include "inside.h"

#include <sys/mman.h>
#include <unistd.h>

static braid_status order(braid_server *server, const char *host, braid_order_kind kind, const braid_move *move,
                          const braid_audience *audience, braid_error *error)
{
    braid_process *process = braid_server_find_process(server, host);
    if (!process || !process->pid)
        return braid_fail(error, BRAID_ERR_IO, "the process \"%s\" is down", host);
    const braid_message message = {
        .kind = kind, .name = braid_span_of(move->query), .descriptors = {move->file}, .descriptor_count = 1};
    return braid_process_call(server, process, message,
                              &(braid_wait){.deadline_ns = BRAID_NO_DEADLINE, .audience = audience}, error);
}

braid_status braid_moves_begin(braid_server *server, braid_moves *moves, braid_error *error)
{
    const braid_placement *placement = server->placement;
    for (size_t i = 0; placement->has_moves && i < placement->outlines.count; i++) {
        const char *from = placement->places[i].former_home;
        if (!from)
            continue;
        if (!braid_array_reserve(server->memory, moves, moves->count + 1))
            return braid_fail_memory(error);
        const braid_move move = {placement->outlines.items[i].name, from, braid_placement_host(placement, i),
                                 memfd_create("braid-state", MFD_CLOEXEC)};
        if (move.file < 0)
            return braid_fail_system(error, "make room for the state of", move.query);
        moves->items[moves->count++] = move;
        BRAID_TRY(order(server, from, BRAID_ORDER_PACK, &move, NULL, error));
    }
    return BRAID_OK;
}

// The query has moved whatever happens here, so a failure is only told.
void braid_moves_finish(braid_server *server, const braid_moves *moves, const braid_audience *audience)
{
    for (const braid_move *move = moves->items; move && move < moves->items + moves->count; move++) {
        braid_error failure, notice;
        const bool has_arrived = order(server, move->to, BRAID_ORDER_UNPACK, move, audience, &failure) == BRAID_OK;
        (void)braid_fail(&notice, BRAID_ERR_STATE, "the query \"%s\" has moved from the process \"%s\" to \"%s\"%s%s",
                         move->query, move->from, move->to, has_arrived ? "" : ", but its state may have been reset: ",
                         has_arrived ? "" : failure.message);
        braid_audience_notify(notice.message, (void *)audience);
    }
}

void braid_moves_fini(braid_moves *moves)
{
    for (size_t i = 0; i < moves->count; i++)
        close(moves->items[i].file);
    braid_free(moves->items);
}
