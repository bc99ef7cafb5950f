#include "layout.h"

typedef struct {
    const char *name;
    uint32_t column;
} named_column;

static braid_status index_name(braid_layout *layout, size_t column, braid_error *error)
{
    const named_column entry = {layout->columns.items[column].name, (uint32_t)column};
    named_column *kept = braid_arena_copy(&layout->arena, &entry, sizeof entry);
    return kept && braid_dict_add(&layout->names, braid_name_hash(entry.name), kept) ? BRAID_OK
                                                                                     : braid_fail_memory(error);
}

uint32_t braid_layout_find(const braid_layout *layout, const char *name)
{
    const uint64_t hash = braid_name_hash(name);
    BRAID_DICT_EACH_MATCH(slot, &layout->names, hash) {
        const named_column *entry = slot->item;
        if (braid_name_equal(entry->name, name))
            return entry->column;
    }
    return BRAID_NO_COLUMN;
}

bool braid_layout_is_time_column(const braid_layout *layout, const braid_file_column *column)
{
    return layout->request->time_column && braid_name_equal(layout->request->time_column, column->name);
}

static const char *unused_name(braid_layout *layout, braid_value wanted, size_t slot)
{
    const char *stem = wanted.length ? braid_arena_string(&layout->arena, wanted.bytes, wanted.length)
                                     : braid_arena_print(&layout->arena, "c%zu", slot + 1);
    const braid_arena_mark mark = braid_arena_here(&layout->arena);
    const char *name = stem;
    // After a few tries the slot's number is used, so that thousands of one name do not take quadratic time.
    for (size_t suffix = 2; name && braid_layout_find(layout, name) != BRAID_NO_COLUMN; suffix++) {
        braid_arena_rewind(&layout->arena, mark);
        suffix = suffix < 100 ? suffix : BRAID_MAX(suffix, slot + 1);
        name = braid_arena_print(&layout->arena, "%s_%zu", stem, suffix);
    }
    return name;
}

braid_status braid_layout_add_column(braid_layout *layout, braid_value name, braid_type type, size_t slot,
                                     braid_error *error)
{
    if (layout->columns.count == BRAID_MAX_COLUMNS)
        return braid_fail(error, BRAID_ERR_LIMIT, "%s has more than the limit of %d columns", layout->name,
                          BRAID_MAX_COLUMNS);
    const braid_file_column column = {.name = unused_name(layout, name, slot),
                                      .type = type,
                                      .slot = (uint32_t)slot,
                                      .store = (uint32_t)layout->store_count++,
                                      .is_parsed = true,
                                      .is_wanted = true,
                                      .decimal = layout->options->decimal,
                                      .date_order = layout->options->date_order};
    if (!column.name || !braid_array_push(layout->arena.memory, &layout->columns, column))
        return braid_fail_memory(error);
    return index_name(layout, layout->columns.count - 1, error);
}

braid_status braid_layout_drop_columns(braid_layout *layout, braid_error *error)
{
    braid_dict_clear(&layout->names);
    size_t kept = 0;
    for (size_t i = 0; i < layout->columns.count; i++) {
        if (layout->columns.items[i].slot == BRAID_NO_COLUMN)
            continue;
        layout->columns.items[kept] = layout->columns.items[i];
        BRAID_TRY(index_name(layout, kept++, error));
    }
    layout->columns.count = kept;
    return braid_layout_link_slots(layout, layout->slots.count, error);
}

braid_status braid_layout_link_slots(braid_layout *layout, size_t count, braid_error *error)
{
    if (!braid_array_reserve(layout->arena.memory, &layout->slots, count))
        return braid_fail_memory(error);
    layout->slots.count = count;
    for (size_t i = 0; i < count; i++)
        layout->slots.items[i] = BRAID_NO_COLUMN;
    for (size_t i = 0; i < layout->columns.count; i++) {
        uint32_t *taker = &layout->slots.items[layout->columns.items[i].slot];
        // A rush gives each cell to one column.
        layout->can_rush &= *taker == BRAID_NO_COLUMN;
        *taker = (uint32_t)i;
    }
    return BRAID_OK;
}

braid_status braid_layout_init(braid_layout *layout, const braid_read_request *request, braid_memory *memory,
                               braid_error *error)
{
    *layout = (braid_layout){.request = request,
                             .options = &request->options,
                             .arena.memory = memory,
                             .names.memory = memory,
                             .keys.memory = memory,
                             .scan = braid_scanner_best()};
    layout->name = strcmp(request->path, "-") == 0
                       ? "standard input"
                       : braid_arena_print(&layout->arena, "\"%s\"", braid_read_request_name(request));
    if (!layout->name)
        return braid_fail_memory(error);
    for (size_t i = 0; i < request->column_count; i++) {
        const braid_declared_column *column = &request->columns[i];
        BRAID_TRY(braid_layout_add_column(layout, braid_string(column->name), column->type, i, error));
    }
    return BRAID_OK;
}

void braid_layout_fini(braid_layout *layout)
{
    braid_free(layout->columns.items);
    braid_free(layout->slots.items);
    braid_dict_fini(&layout->names);
    braid_dict_fini(&layout->keys);
    braid_arena_fini(&layout->arena);
}

braid_status braid_layout_blame(const braid_layout *layout, uint64_t line, braid_status status, braid_error *error)
{
    if (line)
        braid_error_prefix(error, "%s, line %llu", layout->name, (unsigned long long)line);
    else
        braid_error_prefix(error, "%s", layout->name);
    return status;
}

bool braid_record_take_line(braid_text_record *record)
{
    record->stop = braid_line_stop(record->start, record->end);
    record->next = braid_line_after(record->stop, record->end);
    return record->stop < record->end || record->is_final;
}

size_t braid_guess_line_boundary(BRAID_UNUSED const braid_layout *layout, const char *text, size_t length)
{
    return braid_whole_lines(text, length);
}
