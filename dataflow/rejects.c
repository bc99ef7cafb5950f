// Rejects are gathered during a step, and at its end are counted, told and emitted in the order of their rows.
#include "inside.h"

#include <stdlib.h>

enum { SOURCE, LINE, REASON, DETAIL, RAW, ROW, TIME, WIDTH };

static const braid_field fields[] = {{"source", BRAID_TYPE_TEXT},
                                     {"line", BRAID_TYPE_BIGINT},
                                     {"reason", BRAID_TYPE_TEXT},
                                     {"detail", BRAID_TYPE_TEXT},
                                     {"raw", BRAID_TYPE_TEXT}};

const braid_schema braid_rejects_schema = {fields, BRAID_COUNT(fields)};

const char *braid_reject_reason_name(braid_reject_reason reason)
{
    static const char *const names[] = {"malformed", "late", "future", "error"};
    return names[reason];
}

void braid_reject_as_row(const braid_reject *reject, braid_value row[BRAID_REJECT_WIDTH])
{
    row[SOURCE] = braid_string(reject->source);
    row[LINE] = braid_integer((int64_t)reject->line);
    row[REASON] = braid_string(braid_reject_reason_name(reject->reason));
    row[DETAIL] = braid_string(reject->detail);
    row[RAW] = reject->raw;
}

braid_status braid_rejects_add(braid_strand *strand, uint64_t sequence, braid_reject_reason reason, const char *detail,
                               braid_value raw)
{
    if (strand->reporting) {
        atomic_fetch_add_explicit(&strand->flow->reject_count, 1, memory_order_relaxed);
        return BRAID_OK;
    }
    const char *copy = detail ? braid_arena_string(&strand->reject_text, detail, strlen(detail)) : NULL;
    const braid_pending_reject reject = {sequence, strand->rejects.count, reason, copy, raw};
    return (copy || !detail) && braid_array_push(&strand->memory, &strand->rejects, reject) ? BRAID_OK
                                                                                            : BRAID_ERR_NO_MEMORY;
}

static int by_sequence(const void *left, const void *right)
{
    const braid_pending_reject *a = left, *b = right;
    if (a->sequence != b->sequence)
        return a->sequence < b->sequence ? -1 : 1;
    return a->order < b->order ? -1 : a->order > b->order;
}

static const char *describe_lateness(const braid_admission *admission, size_t at, braid_arena *arena)
{
    if (at >= admission->count || !(admission->stamps[at].flags & BRAID_ROW_LATE))
        return "its time is before the watermark";
    char time[BRAID_TIME_CHARS], behind[BRAID_TIME_CHARS];
    braid_source *source = admission->source->source;
    source->needed_delay_us = BRAID_MAX(source->needed_delay_us, source->spec.delay_us + admission->behind_us[at]);
    return braid_arena_print(arena, "its time %.*s is %.*s before the watermark",
                             (int)braid_timestamp_print(admission->stamps[at].time_us, time), time,
                             (int)braid_interval_print(admission->behind_us[at], behind), behind);
}

// A row that could be read is shown by its values, as a JSON object.
static braid_value spell_row(const braid_admission *admission, size_t at, braid_buffer *out)
{
    const braid_schema schema = admission->source->source->spec.schema;
    out->length = 0;
    for (size_t i = 0; i < schema.count; i++) {
        braid_buffer_add_char(out, i ? ',' : '{');
        braid_json_quote(out, schema.fields[i].name, strlen(schema.fields[i].name));
        braid_buffer_add_char(out, ':');
        braid_value_print_json(out, schema.fields[i].type, braid_column_get(&admission->columns[i], at));
    }
    braid_buffer_add_char(out, '}');
    return out->failed || out->length > BRAID_MAX_ROW_BYTES ? braid_null() : braid_bytes(out->bytes, out->length);
}

static braid_reject describe(braid_strand *strand, const braid_pending_reject *pending)
{
    const braid_admission *admission = &strand->admission;
    const size_t at = admission->count ? pending->sequence - admission->first_sequence : 0;
    braid_reject reject = {.source = admission->source->spec.name,
                           .line = admission->first_row + at,
                           .reason = pending->reason,
                           .detail = pending->detail,
                           .raw = pending->raw};
    if (admission->piece) {
        reject.path = admission->source->source->spec.path;
        reject.line = admission->count ? braid_piece_line(admission->piece, admission->first_in_piece + at)
                                       : admission->piece->line;
    }
    if (pending->reason == BRAID_REJECT_LATE)
        reject.detail = describe_lateness(admission, at, &strand->reject_text);
    reject.detail = reject.detail ? reject.detail : "";
    return reject;
}

static void emit(braid_strand *strand, const braid_reject *reject, uint64_t sequence)
{
    braid_unit *stream = strand->flow->rejects;
    const int64_t now_us = braid_flow_arrival_us(strand->flow);
    braid_counter_add(&stream->source->row_count, 1);
    braid_value row[WIDTH] = {
        [ROW] = braid_integer((int64_t)braid_counter_get(&stream->source->row_count)), [TIME] = braid_integer(now_us)};
    braid_reject_as_row(reject, row);
    braid_column columns[WIDTH];
    braid_columns_view(columns, WIDTH, row, 0);
    strand->turn.now_us = braid_flow_wall_us(strand->flow);
    braid_node_emit(&stream->nodes->step, &(braid_batch){1, NULL, columns, &(braid_stamp){sequence, now_us, 0}});
}

void braid_flow_count_reject(braid_flow *flow, const braid_reject *reject)
{
    atomic_fetch_add_explicit(&flow->reject_count, 1, memory_order_relaxed);
    if (flow->options.on_reject) {
        pthread_mutex_lock(&flow->roster);
        flow->options.on_reject(flow->options.user, reject);
        pthread_mutex_unlock(&flow->roster);
    }
}

static void report(braid_strand *strand, const braid_pending_reject *pending, braid_buffer *raw)
{
    braid_flow *flow = strand->flow;
    const braid_admission *admission = &strand->admission;
    braid_reject reject = describe(strand, pending);
    const size_t at = pending->sequence - admission->first_sequence;
    const bool is_of_reader = admission->source == flow->rejects; // Then it is only counted.
    if (!is_of_reader && admission->columns && !(admission->stamps[at].flags & BRAID_ROW_NOT_COMPUTED))
        reject.raw = spell_row(admission, at, raw);
    braid_flow_count_reject(flow, &reject);
    if (flow->options.strict) {
        strand->halted_from = pending->sequence;
        atomic_store(&flow->halted, true);
    } else if (braid_strand_has_rejects(strand) && !is_of_reader) {
        emit(strand, &reject, pending->sequence);
    }
    if (admission->source->source)
        braid_counter_add(&admission->source->record.rejects, 1);
}

// Computed columns are evaluated for a whole batch before it is cut, so some rejects may belong to a later step.
void braid_rejects_report(braid_strand *strand)
{
    braid_pending_reject *rejects = strand->rejects.items;
    braid_buffer raw = {.memory = &strand->memory};
    uint64_t last_late = UINT64_MAX;
    size_t done = 0;
    qsort(rejects, strand->rejects.count, sizeof *rejects, by_sequence);
    for (; done < strand->rejects.count && rejects[done].sequence <= strand->turn.sequence; done++) {
        const bool is_late = rejects[done].reason == BRAID_REJECT_LATE;
        if ((!is_late || rejects[done].sequence != last_late) && strand->halted_from == UINT64_MAX)
            report(strand, &rejects[done], &raw);
        last_late = is_late ? rejects[done].sequence : last_late;
    }
    braid_buffer_fini(&raw);
    strand->rejects.count -= done;
    memmove(rejects, rejects + done, strand->rejects.count * sizeof *rejects);
    if (!strand->rejects.count)
        braid_arena_rewind(&strand->reject_text, (braid_arena_mark){0});
}
