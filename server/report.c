// A worker's report as bytes: each struct as it is, and then what its pointers point to.
#include "orders.h"

static void pack_text(braid_buffer *out, const char *text)
{
    braid_list_add(out, text ? text : "");
}

static void pack_entry(braid_buffer *out, const braid_entry_report *entry)
{
    const braid_figures *figures = &entry->figures;
    braid_buffer_add(out, entry, sizeof *entry);
    pack_text(out, figures->kind);
    pack_text(out, figures->name);
    pack_text(out, figures->culprit);
    pack_text(out, figures->waiting);
    braid_buffer_add(out, figures->operators, figures->operator_count * sizeof *figures->operators);
    for (size_t i = 0; i < figures->operator_count; i++) {
        pack_text(out, figures->operators[i].label);
        pack_text(out, figures->operators[i].inputs);
    }
}

void braid_report_pack(braid_buffer *out, const braid_report *report)
{
    braid_buffer_add(out, report, sizeof *report);
    for (size_t i = 0; i < report->entries.count; i++)
        pack_entry(out, &report->entries.items[i]);
}

typedef struct {
    braid_scan bytes;
    braid_arena *arena;
    bool failed;
} unpacking;

static void *take(unpacking *in, size_t size)
{
    void *copy = in->failed || size > (size_t)(in->bytes.end - in->bytes.next)
                     ? NULL
                     : braid_arena_copy(in->arena, in->bytes.next, size);
    in->failed = !copy;
    in->bytes.next += copy ? size : 0;
    return copy;
}

static const char *take_text(unpacking *in)
{
    return take(in, strnlen(in->bytes.next, (size_t)(in->bytes.end - in->bytes.next)) + 1);
}

static void unpack_figures(unpacking *in, braid_figures *figures)
{
    figures->kind = take_text(in);
    figures->name = take_text(in);
    figures->culprit = take_text(in);
    figures->waiting = take_text(in);
    braid_operator_figures *operators = take(in, figures->operator_count * sizeof *operators);
    for (size_t i = 0; !in->failed && i < figures->operator_count; i++) {
        operators[i].label = take_text(in);
        operators[i].inputs = take_text(in);
    }
    figures->operators = operators;
}

braid_status braid_report_unpack(braid_span body, braid_arena *arena, braid_report *out)
{
    unpacking in = {{body.bytes, body.bytes + body.length}, arena, false};
    const braid_report *head = take(&in, sizeof *head);
    if (!head)
        return BRAID_ERR_DATA;
    *out = (braid_report){.memory_bytes = head->memory_bytes, .checkpoints = head->checkpoints};
    for (size_t i = 0; i < head->entries.count; i++) {
        braid_entry_report *entry = take(&in, sizeof *entry);
        if (entry)
            unpack_figures(&in, &entry->figures);
        if (in.failed || !braid_arena_push(arena, &out->entries, *entry))
            return BRAID_ERR_DATA;
    }
    return BRAID_OK;
}

braid_entry_report *braid_report_find(const braid_report *report, const char *name)
{
    for (size_t i = 0; i < report->entries.count; i++)
        if (braid_name_equal(report->entries.items[i].figures.name, name))
            return &report->entries.items[i];
    return NULL;
}
