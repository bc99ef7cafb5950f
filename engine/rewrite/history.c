// SHOW HISTORY. A record has a fixed size, and the oldest gives way to the newest, so its memory is bounded.
#include "../inside.h"

enum { MOST_RECORDS = 1000, HISTORY_VERSION = 1 };
enum { SAID, CHANGED, RESET, TEXT_COUNT, TEXT_BYTES = 512 };

struct braid_change_record {
    braid_change_record *newer;
    uint64_t number, added, removed;
    int64_t time_us;
    char texts[TEXT_COUNT][TEXT_BYTES];
};

// What does not fit is cut between two characters, and marked.
static void append_bytes(char text[TEXT_BYTES], const char *more, size_t length)
{
    static const char mark[] = "...";
    const size_t used = strlen(text), limit = TEXT_BYTES - sizeof mark;
    if (used > limit)
        return;
    const size_t taken = braid_utf8_cut(more, length, limit - used);
    memcpy(text + used, more, taken);
    text[used + taken] = '\0';
    if (taken < length)
        memcpy(text + used + taken, mark, sizeof mark);
}

static void append_item(char text[TEXT_BYTES], const char *const *words)
{
    if (*text)
        append_bytes(text, "; ", 2);
    for (; *words; words++)
        append_bytes(text, *words, strlen(*words));
}

void braid_history_fini(braid_history *history)
{
    for (braid_change_record *record = history->oldest, *newer; record; record = newer) {
        newer = record->newer;
        braid_free(record);
    }
    braid_free(history->draft);
    *history = (braid_history){0};
}

braid_status braid_history_open_draft(braid_history *history, braid_memory *memory)
{
    if (!history->draft)
        history->draft = BRAID_NEW(memory, braid_change_record, 1);
    return history->draft ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}

void braid_history_blank_draft(braid_history *history)
{
    for (size_t i = 0; history->draft && i < TEXT_COUNT; i++)
        history->draft->texts[i][0] = '\0';
}

void braid_history_note_change(braid_history *history, const char *verb, braid_sql_object kind, const char *name)
{
    append_item(history->draft->texts[CHANGED],
                (const char *[]){verb, " ", braid_sql_object_name(kind), " ", name, NULL});
}

void braid_history_note_reset(braid_history *history, const char *name, const char *state)
{
    append_item(history->draft->texts[RESET], (const char *[]){name, ": ", state, NULL});
}

static void file_draft(braid_history *history)
{
    braid_change_record *record = history->draft;
    record->newer = history->draft = NULL;
    *(history->newest ? &history->newest->newer : &history->oldest) = record;
    history->newest = record;
    if (history->count < MOST_RECORDS) {
        history->count++;
        return;
    }
    history->draft = history->oldest;
    history->oldest = history->oldest->newer;
    braid_history_blank_draft(history);
}

uint64_t braid_history_last_number(const braid_history *history)
{
    return history->newest ? history->newest->number : 0;
}

void braid_history_cut_after(braid_history *history, uint64_t number)
{
    braid_change_record **place = &history->oldest;
    history->newest = NULL;
    for (history->count = 0; *place && (*place)->number <= number; history->count++) {
        history->newest = *place;
        place = &(*place)->newer;
    }
    braid_history_fini(&(braid_history){.oldest = *place});
    *place = NULL;
}

static const char *verb_for(const braid_touch *touch)
{
    if (touch->was == touch->is)
        return "changed";
    return touch->is ? "made" : "dropped";
}

void braid_history_record(braid_history *history, const braid_transaction *transaction, int64_t time_us)
{
    braid_change_record *record = history->draft;
    const braid_touches *touched = &transaction->touched;
    if (!record || !transaction->said ||
        (!transaction->difference.count && !*record->texts[CHANGED] && !*record->texts[RESET]))
        return;
    record->number = braid_history_last_number(history) + 1;
    record->time_us = time_us;
    record->added = 0;
    for (size_t i = 0; i < transaction->difference.count; i++)
        record->added += transaction->difference.items[i].added;
    record->removed = transaction->difference.count - record->added;
    append_bytes(record->texts[SAID], transaction->said, transaction->said_length);
    for (size_t i = 0; i < touched->count; i++)
        if (touched->items[i].was || touched->items[i].is)
            braid_history_note_change(history, verb_for(&touched->items[i]), touched->items[i].kind,
                                      touched->items[i].name);
    file_draft(history);
}

static braid_value text_of(const braid_change_record *record, size_t which)
{
    return braid_string(*record->texts[which] ? record->texts[which] : NULL);
}

braid_status braid_run_show_history(const braid_statement *statement)
{
    static const braid_field fields[] = {{"number", BRAID_TYPE_BIGINT},  {"time", BRAID_TYPE_TIMESTAMP},
                                         {"statement", BRAID_TYPE_TEXT}, {"changed", BRAID_TYPE_TEXT},
                                         {"added", BRAID_TYPE_BIGINT},   {"removed", BRAID_TYPE_BIGINT},
                                         {"reset", BRAID_TYPE_TEXT}};
    braid_runtime *runtime = statement->runtime;
    braid_reply reply =
        braid_reply_begin(runtime, runtime->script, (braid_schema){fields, BRAID_COUNT(fields)}, statement->error);
    for (const braid_change_record *record = runtime->history.oldest; record; record = record->newer)
        braid_reply_add(&reply, (braid_value[]){braid_integer((int64_t)record->number), braid_integer(record->time_us),
                                                text_of(record, SAID), text_of(record, CHANGED),
                                                braid_integer((int64_t)record->added),
                                                braid_integer((int64_t)record->removed), text_of(record, RESET)});
    return braid_reply_end(&reply);
}

// ---- As bytes

void braid_history_save(const braid_history *history, uint64_t after, braid_buffer *out)
{
    const braid_change_record *record = history->oldest;
    size_t count = history->count;
    for (; record && record->number <= after; record = record->newer)
        count--;
    braid_save_word(out, HISTORY_VERSION);
    braid_save_word(out, count);
    for (; record; record = record->newer) {
        const uint64_t words[] = {record->number, (uint64_t)record->time_us, record->added, record->removed};
        for (size_t i = 0; i < BRAID_COUNT(words); i++)
            braid_save_word(out, words[i]);
        for (size_t i = 0; i < TEXT_COUNT; i++)
            braid_save_value(out, BRAID_TYPE_TEXT, text_of(record, i));
    }
}

static void load_record(braid_snapshot *in, braid_change_record *record)
{
    record->number = braid_load_word(in);
    record->time_us = braid_load_time(in);
    record->added = braid_load_word(in);
    record->removed = braid_load_word(in);
    for (size_t i = 0; i < TEXT_COUNT; i++) {
        const braid_value text = braid_load_value(in, BRAID_TYPE_TEXT);
        in->damaged |= text.length >= TEXT_BYTES;
        if (in->damaged || text.is_null)
            continue;
        memcpy(record->texts[i], text.bytes, text.length);
        record->texts[i][text.length] = '\0';
    }
}

static braid_status load_records(braid_history *history, braid_memory *memory, braid_snapshot *in)
{
    in->damaged |= braid_load_word(in) != HISTORY_VERSION;
    for (uint64_t left = braid_load_word(in); left && !in->damaged; left--) {
        BRAID_TRY(braid_history_open_draft(history, memory));
        load_record(in, history->draft);
        if (history->draft->number > braid_history_last_number(history))
            file_draft(history);
        braid_history_blank_draft(history);
    }
    return in->damaged ? BRAID_ERR_DATA : braid_history_open_draft(history, memory);
}

braid_status braid_history_restore(braid_history *history, braid_memory *memory, braid_snapshot *in)
{
    braid_history loaded = {0};
    const braid_status status = load_records(&loaded, memory, in);
    braid_history_fini(status == BRAID_OK ? history : &loaded);
    if (status == BRAID_OK)
        *history = loaded;
    return status;
}

braid_status braid_history_extend(braid_history *history, braid_memory *memory, braid_snapshot *in)
{
    return in->next ? load_records(history, memory, in) : BRAID_OK;
}
