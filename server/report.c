// A worker's report as bytes: each struct as it is, and then what its pointers point to.
#include "orders.h"

#include <stdlib.h>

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

// ---- Entries by name

typedef struct {
    uint64_t key;
    const braid_figures *figures;
} keyed_unit;

static int by_key_and_place(const void *a, const void *b)
{
    const keyed_unit *x = a, *y = b;
    if (x->key != y->key)
        return x->key < y->key ? -1 : 1;
    return (x->figures > y->figures) - (x->figures < y->figures);
}

// A table is two units, of which the later holds the rows. Subscriptions and relays have the name of what they read.
bool braid_report_list(braid_report *report, braid_figures_list units, braid_arena *arena)
{
    keyed_unit *sorted = BRAID_ARENA_NEW(arena, keyed_unit, units.count);
    size_t count = 0;
    for (size_t i = 0; sorted && i < units.count; i++)
        if (!units.items[i].is_sink || strcmp(units.items[i].kind, "sink") == 0)
            sorted[count++] = (keyed_unit){braid_name_hash(units.items[i].name), &units.items[i]};
    report->entries.items = BRAID_ARENA_NEW(arena, braid_entry_report, count);
    if (!sorted || !report->entries.items)
        return false;
    qsort(sorted, count, sizeof *sorted, by_key_and_place);
    for (size_t i = 0; i < count; i++) {
        braid_entry_report *known = i ? &report->entries.items[report->entries.count - 1] : NULL;
        if (!known || !braid_name_equal(known->figures.name, sorted[i].figures->name))
            report->entries.items[report->entries.count++] =
                (braid_entry_report){.key = sorted[i].key, .figures = *sorted[i].figures};
        else if (known->figures.is_source)
            known->figures = *sorted[i].figures;
    }
    return true;
}

braid_entry_report *braid_report_find(const braid_report *report, const char *name)
{
    const uint64_t key = braid_name_hash(name);
    size_t first = 0;
    for (size_t end = report->entries.count; first < end;) {
        const size_t middle = first + (end - first) / 2;
        if (report->entries.items[middle].key < key)
            first = middle + 1;
        else
            end = middle;
    }
    for (; first < report->entries.count && report->entries.items[first].key == key; first++)
        if (braid_name_equal(report->entries.items[first].figures.name, name))
            return &report->entries.items[first];
    return NULL;
}
