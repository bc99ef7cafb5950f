// The log holds what inputs have admitted since the last checkpoint, in that order: all rows of durable streams, and
// those of INSERTs. A record is its kind, its input's order, and then:
//
//     ROWS       their `_time`, their number, and their values
//     WATERMARK  one that no row has caused
//     WRITER     nothing: the input has got a writer, whose rows will not be logged
//     AMENDMENT  a change to the catalog, which is no input's and has the order 0
#include "home.h"

enum { ROWS, WATERMARK, WRITER, AMENDMENT };
enum { SEGMENT_BYTES = 64 << 20, RECORD_BYTES = 1 << 20 };

static const braid_store_format log_format = {"BRAIDLOG", 1, "log"};

braid_status braid_journal_open(braid_home *home, braid_error *error)
{
    return braid_log_open(&home->memory, home->log_path, &log_format, SEGMENT_BYTES, &home->log, error);
}

// A script that runs from start to end is its own log, but for what comes from a url.
static braid_home *logging_home(const braid_entry *entry)
{
    const braid_runtime *runtime = entry->runtime;
    const bool has_url = entry->endpoint && entry->relation.kind == BRAID_SQL_STREAM;
    return runtime->options.mode == BRAID_EMBEDDED || has_url ? runtime->keeping.home : NULL;
}

// Another engine's durable stream is logged here too, as its mirror's rows, so that what it leads to here is exact.
static size_t logged_width(const braid_entry *entry)
{
    const braid_input *input = entry->input;
    return entry->is_remote ? braid_unit_width(input->source) + BRAID_MIRROR_STAMP_WIDTH : input->read.count;
}

static braid_type logged_type(const braid_entry *entry, size_t column)
{
    const braid_schema named = entry->is_remote ? entry->relation.schema : entry->input->read;
    return column < named.count ? named.fields[column].type : BRAID_TYPE_BIGINT;
}

// ---- Writing

static braid_buffer *begin_record(braid_home *home, unsigned kind, const braid_entry *entry)
{
    pthread_mutex_lock(&home->record_lock);
    braid_save_word(&home->record, kind);
    braid_save_word(&home->record, entry ? entry->order : 0);
    return &home->record;
}

static braid_status end_record(braid_home *home, braid_error *error)
{
    braid_buffer *record = &home->record;
    const braid_status status =
        record->failed ? braid_fail_memory(error) : braid_log_append(home->log, record->bytes, record->length, error);
    if (record->failed || record->capacity > RECORD_BYTES)
        braid_buffer_fini(record);
    record->length = 0;
    record->failed = false;
    pthread_mutex_unlock(&home->record_lock);
    return status;
}

// The flow stops a source whose tap fails, and says so once. Whoever waits for its rows has to be told each time.
static braid_status note_refusal(braid_entry *entry, braid_status status, const braid_error *error)
{
    braid_home *home = entry->runtime->keeping.home;
    if (status == BRAID_OK)
        return status;
    pthread_mutex_lock(&home->record_lock);
    home->refusal = *error;
    home->refused_order = entry->order;
    braid_error_prefix(&home->refusal, "\"%s\" takes no more rows", entry->relation.name);
    braid_error_hint(&home->refusal, "Make room in the folder, and start the engine again.");
    pthread_mutex_unlock(&home->record_lock);
    return status;
}

static braid_status log_owed_watermark(braid_entry *entry, braid_error *error)
{
    braid_home *home = entry->runtime->keeping.home;
    if (!entry->keeping.owes_watermark)
        return BRAID_OK;
    entry->keeping.owes_watermark = false;
    braid_save_word(begin_record(home, WATERMARK, entry), (uint64_t)entry->keeping.unlogged_watermark_us);
    return note_refusal(entry, end_record(home, error), error);
}

// A watermark that follows the clock moves all the time, and matters only to the next rows.
static braid_status log_watermark(void *user, int64_t watermark_us, braid_error *error)
{
    braid_entry *entry = user;
    const braid_source_spec *spec = &entry->input->spec;
    const bool follows_clock = spec->idle_timeout_us || spec->time_column >= spec->schema.count;
    entry->keeping.unlogged_watermark_us = watermark_us;
    entry->keeping.owes_watermark = true;
    return follows_clock && watermark_us != BRAID_END_OF_TIME ? BRAID_OK : log_owed_watermark(entry, error);
}

static braid_status log_rows(void *user, const braid_batch *batch, braid_error *error)
{
    braid_entry *entry = user;
    braid_home *home = entry->runtime->keeping.home;
    const size_t width = logged_width(entry);
    BRAID_TRY(log_owed_watermark(entry, error));
    braid_buffer *record = begin_record(home, ROWS, entry);
    braid_save_word(record, (uint64_t)braid_column_get(&batch->columns[width + BRAID_HIDDEN_TIME], 0).integer);
    braid_save_word(record, batch->count);
    for (size_t at = 0; at < batch->count; at++)
        for (size_t i = 0; i < width; i++)
            braid_save_value(record, logged_type(entry, i), braid_column_get(&batch->columns[i], at));
    return note_refusal(entry, end_record(home, error), error);
}

static void set_tap(braid_entry *entry, bool logs)
{
    braid_source_set_tap(entry->input->source, logs ? &(braid_tap){log_rows, log_watermark, entry} : NULL);
}

braid_status braid_journal_watch(braid_entry *entry, braid_error *error)
{
    const braid_runtime *runtime = entry->runtime;
    const char *path = entry->input->request.path;
    if (path && entry->keeping.is_durable && strcmp(path, "-") == 0) {
        braid_error_set(error, BRAID_ERR_INVALID, (braid_position){0}, "standard input cannot be durable");
        braid_error_hint(error, "Leave the path out, and send the rows with braid publish.");
        return BRAID_ERR_INVALID;
    }
    entry->keeping.has_unlogged_rows =
        path && entry->relation.kind == BRAID_SQL_STREAM && !entry->is_remote && braid_input_is_pipe(entry);
    if (!entry->keeping.is_durable || path)
        return BRAID_OK;
    if (logging_home(entry))
        set_tap(entry, true);
    else if (runtime->options.mode == BRAID_EMBEDDED && !entry->is_remote)
        braid_runtime_notify(runtime, "durable = true keeps nothing here, for this engine has no folder");
    return BRAID_OK;
}

braid_status braid_journal_note_writer(braid_entry *entry, braid_error *error)
{
    braid_home *home = logging_home(entry);
    if (!home || entry->is_remote)
        return BRAID_OK;
    BRAID_TRY(braid_journal_replay(home, error));
    if (entry->keeping.is_durable || entry->keeping.has_unlogged_rows)
        return BRAID_OK;
    (void)begin_record(home, WRITER, entry);
    BRAID_TRY(end_record(home, error));
    entry->keeping.has_unlogged_rows = true;
    return braid_log_sync(home->log, error);
}

void braid_journal_amend(braid_home *home, const char *bytes, size_t length)
{
    braid_error ignored; // The checkpoint will meet the same trouble, and report it.
    if (!home)
        return;
    home->owes_checkpoint |= !home->has_checkpoint || !length;
    if (home->owes_checkpoint)
        return;
    braid_buffer_add(begin_record(home, AMENDMENT, NULL), bytes, length);
    home->owes_checkpoint = end_record(home, &ignored) != BRAID_OK;
    braid_graph_release(home->graph);
    home->graph = braid_graph_retain(home->runtime->graph);
}

static braid_status check_unrefused(braid_home *home, const braid_entry *entry, braid_error *error)
{
    pthread_mutex_lock(&home->record_lock);
    const braid_status status = !entry || entry->order == home->refused_order ? home->refusal.status : BRAID_OK;
    if (status != BRAID_OK)
        *error = home->refusal;
    pthread_mutex_unlock(&home->record_lock);
    return status;
}

braid_status braid_journal_insert(braid_entry *entry, const braid_value *rows, size_t count, braid_error *error)
{
    braid_home *home = entry->is_remote ? NULL : logging_home(entry);
    const bool taps = home && !entry->keeping.is_durable;
    if (home)
        BRAID_TRY(braid_journal_replay(home, error));
    if (taps)
        set_tap(entry, true);
    const braid_status status = braid_source_insert(entry->input->source, rows, count);
    if (taps)
        set_tap(entry, false);
    if (home)
        home->has_inserted = true;
    if (home)
        BRAID_TRY(check_unrefused(home, entry, error));
    BRAID_TRY(braid_input_check_running(entry, error));
    return status == BRAID_OK ? status : braid_fail(error, status, "\"%s\" has ended", entry->relation.name);
}

braid_status braid_runtime_sync(braid_runtime *runtime, braid_error *error)
{
    braid_home *home = runtime->keeping.home;
    if (!home)
        return BRAID_OK;
    BRAID_TRY(braid_log_sync(home->log, error));
    return check_unrefused(home, NULL, error);
}

// ---- Reading

static braid_entry *find_input(const braid_runtime *runtime, uint64_t order)
{
    for (size_t i = 0; i < runtime->entries.count; i++) {
        braid_entry *entry = runtime->entries.items[i];
        if (entry->order == order && entry->input && braid_entry_is_kept(entry))
            return entry;
    }
    return NULL;
}

static void forget_refusal_of_dropped(braid_home *home)
{
    pthread_mutex_lock(&home->record_lock);
    if (home->refusal.status != BRAID_OK && !find_input(home->runtime, home->refused_order))
        home->refusal.status = BRAID_OK;
    pthread_mutex_unlock(&home->record_lock);
}

braid_status braid_journal_sync(braid_home *home, braid_error *error)
{
    forget_refusal_of_dropped(home);
    return braid_log_sync(home->log, error);
}

typedef struct {
    uint64_t number, kind, order;
    braid_snapshot in;
} logged_record;

typedef braid_status record_reader(braid_home *home, logged_record *record, void *user, braid_error *error);

static braid_status read_records(braid_home *home, uint64_t end, record_reader *read, void *user, braid_error *error)
{
    braid_log_cursor cursor = {.next = home->replay_from, .record.memory = &home->memory};
    braid_status status = BRAID_OK;
    while (status == BRAID_OK && cursor.next < end) {
        logged_record record = {.number = cursor.next};
        status = braid_log_read(home->log, &cursor, error);
        if (status != BRAID_OK)
            break;
        record.in = (braid_snapshot){cursor.record.bytes, cursor.record.bytes + cursor.record.length, false};
        record.kind = braid_load_word(&record.in);
        record.order = braid_load_word(&record.in);
        status = read(home, &record, user, error);
        if (status == BRAID_OK && (record.in.damaged || record.kind > AMENDMENT))
            status = braid_fail(error, BRAID_ERR_DATA, "the log \"%s\" does not fit the checkpoint", home->log_path);
    }
    braid_buffer_fini(&cursor.record);
    return status;
}

static braid_status survey_record(braid_home *home, logged_record *record, void *user, BRAID_UNUSED braid_error *error)
{
    const braid_image *image = user;
    if (record->kind == AMENDMENT)
        home->amended_end = record->number + 1;
    for (size_t i = 0; record->kind == WRITER && i < image->recipes.count; i++)
        image->recipes.items[i].state.has_gap |= image->recipes.items[i].order == record->order;
    return BRAID_OK;
}

braid_status braid_journal_survey(braid_home *home, braid_image *image, braid_error *error)
{
    return read_records(home, home->replay_end, survey_record, image, error);
}

static braid_status replay_rows(const braid_entry *entry, braid_snapshot *in)
{
    const size_t width = logged_width(entry);
    const int64_t arrival_us = braid_load_time(in);
    const uint64_t count = braid_load_word(in);
    in->damaged |= !count || count > BRAID_BATCH_ROWS;
    if (in->damaged)
        return BRAID_OK;
    braid_value *rows = BRAID_NEW(&entry->runtime->keeping.home->memory, braid_value, count * width);
    if (!rows)
        return BRAID_ERR_NO_MEMORY;
    for (size_t i = 0; i < count * width; i++)
        rows[i] = braid_load_value(in, logged_type(entry, i % width));
    in->damaged |= in->next != in->end;
    if (!in->damaged)
        braid_source_readmit(entry->input->source, rows, count, arrival_us);
    braid_free(rows);
    return BRAID_OK;
}

// An input that the checkpoint lacks was made by a statement that was never answered.
static braid_status replay_record(braid_home *home, logged_record *record, BRAID_UNUSED void *user, braid_error *error)
{
    if (record->kind == AMENDMENT)
        return record->number < home->amended_end ? braid_amendment_replay(home->runtime, &record->in, error)
                                                  : BRAID_OK;
    const braid_entry *entry = find_input(home->runtime, record->order);
    if (!entry || (entry->is_remote && !entry->keeping.is_durable))
        return BRAID_OK;
    if (record->kind == WATERMARK)
        braid_source_readmit_watermark(entry->input->source, (int64_t)braid_load_word(&record->in));
    return record->kind != ROWS || replay_rows(entry, &record->in) == BRAID_OK ? BRAID_OK : braid_fail_memory(error);
}

// Whether something has been stopped because the system had no memory. One that is past the limit would be so again.
static bool has_run_short(braid_runtime *runtime)
{
    pthread_mutex_lock(&runtime->failure_lock);
    const bool is_short =
        runtime->failure.status == BRAID_ERR_NO_MEMORY && !strstr(runtime->failure.message, "memory limit");
    pthread_mutex_unlock(&runtime->failure_lock);
    return is_short;
}

// The next checkpoint would delete accepted rows that such a query has not had, so the replay fails instead.
static braid_status replay_up_to(braid_home *home, uint64_t end, braid_error *error)
{
    if (home->replay_from >= end)
        return BRAID_OK;
    const bool was_short = has_run_short(home->runtime);
    braid_status status = read_records(home, end, replay_record, NULL, error);
    if (status == BRAID_OK && !was_short && has_run_short(home->runtime))
        status = braid_fail_memory(error);
    home->replay_from = end;
    if (status != BRAID_OK)
        home->broken = *error;
    return status;
}

braid_status braid_journal_replay(braid_home *home, braid_error *error)
{
    return replay_up_to(home, home->replay_end, error);
}

braid_status braid_journal_replay_amendments(braid_home *home, braid_error *error)
{
    return replay_up_to(home, home->amended_end, error);
}
