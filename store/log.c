// A segment is a header and then records, and is named after the number of its first record.
//
// Its header says how much of it has been synced. A fault in that part is damage. A fault after it is what a crash has
// left: the segment ends there, and later records go to a new one. A segment is made as NUMBER.new and loses the
// ending with its first sync, so one without the ending always has a whole header.
#include "inside.h"

#include <dirent.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NAME_DIGITS = 16, HEADER_BYTES = sizeof(braid_file_header) };

typedef struct {
    uint32_t length;
    uint32_t checksum; // Of its number, its length and its bytes.
} record_header;

typedef struct {
    uint64_t first, end;
    uint64_t length, synced_length; // Of its records, in bytes.
    int descriptor;                 // Open while it takes records or has some to sync; else -1.
    bool is_new;
} segment;

struct braid_log {
    braid_memory *memory;
    const braid_store_format *format;
    size_t segment_bytes;
    pthread_mutex_t sync_lock; // Taken before `lock`, by whoever closes or renames a segment.
    braid_error sync_error;    // After a failed sync nobody knows what the disk holds, so later ones fail too.
    pthread_mutex_t lock;
    BRAID_ARRAY(segment) segments;
    uint64_t end;
    bool appends; // To the last segment.
    char folder[];
};

static const char *path_of(const braid_log *log, const segment *part, char path[PATH_MAX])
{
    (void)braid_path_print(path, "%s/%0*" PRIx64 "%s", log->folder, NAME_DIGITS, part->first,
                           part->is_new ? ".new" : ""); // braid_log_open() has checked the length.
    return path;
}

static uint32_t checksum_of(uint64_t number, const char *bytes, size_t length)
{
    const uint64_t words[] = {htole64(number), htole64(length)};
    return braid_checksum(braid_checksum(0, words, sizeof words), bytes, length);
}

// BRAID_ERR_DATA, with no message, if no whole record lies between the cursor and `length`.
static braid_status read_record(int descriptor, const char *path, uint64_t length, braid_log_cursor *cursor,
                                braid_error *error)
{
    record_header header;
    if (length - cursor->offset < sizeof header)
        return BRAID_ERR_DATA;
    if (!braid_read_whole(descriptor, &header, sizeof header, HEADER_BYTES + cursor->offset))
        return braid_fail_system(error, "read", path);
    const uint64_t start = cursor->offset + sizeof header;
    const size_t size = le32toh(header.length);
    if (size > length - start)
        return BRAID_ERR_DATA;
    cursor->record.length = 0;
    char *bytes = braid_buffer_room(&cursor->record, size);
    if (!bytes)
        return braid_fail_memory(error);
    if (!braid_read_whole(descriptor, bytes, size, HEADER_BYTES + start))
        return braid_fail_system(error, "read", path);
    if (checksum_of(cursor->next, bytes, size) != le32toh(header.checksum))
        return BRAID_ERR_DATA;
    cursor->record.length = size;
    cursor->offset = start + size;
    cursor->next++;
    return BRAID_OK;
}

// ---- Opening

static int by_first(const void *a, const void *b)
{
    const uint64_t left = ((const segment *)a)->first, right = ((const segment *)b)->first;
    return (left > right) - (left < right);
}

static braid_status list_segments(braid_log *log, braid_error *error)
{
    DIR *folder = opendir(log->folder);
    if (!folder)
        return errno == ENOENT ? BRAID_OK : braid_fail_system(error, "list", log->folder);
    bool has_room = true;
    for (const struct dirent *file; has_room && (errno = 0, file = readdir(folder));) {
        const char *ending = file->d_name + strspn(file->d_name, "0123456789abcdef");
        if (ending == file->d_name + NAME_DIGITS && (!*ending || strcmp(ending, ".new") == 0))
            has_room = braid_array_push(
                log->memory, &log->segments,
                (segment){.first = strtoull(file->d_name, NULL, 16), .descriptor = -1, .is_new = *ending});
    }
    const braid_status status = !has_room ? braid_fail_memory(error)
                                : errno   ? braid_fail_system(error, "list", log->folder)
                                          : BRAID_OK;
    closedir(folder);
    if (log->segments.count)
        qsort(log->segments.items, log->segments.count, sizeof(segment), by_first);
    return status;
}

static braid_status check_header(const braid_log *log, segment *part, const char *path, uint64_t size,
                                 braid_error *error)
{
    braid_file_header header;
    BRAID_TRY(braid_header_read(part->descriptor, size, path, log->format, &header, error));
    part->synced_length = header.length;
    return header.mark == part->first ? BRAID_OK
                                      : braid_store_fail_damaged(error, path, log->format, "it has been renamed");
}

// Find where a segment's records end. It stays open only if some of them have yet to be synced.
static braid_status check_segment(braid_log *log, segment *part, braid_error *error)
{
    char path[PATH_MAX];
    struct stat facts;
    part->end = part->first;
    part->descriptor = open(path_of(log, part, path), O_RDWR | O_CLOEXEC);
    if (part->descriptor < 0 || fstat(part->descriptor, &facts) != 0)
        return braid_fail_system(error, "open", path);
    braid_status status = check_header(log, part, path, (uint64_t)facts.st_size, error);
    if (status != BRAID_OK)
        return part->is_new && status == BRAID_ERR_DATA ? BRAID_OK : status;
    braid_log_cursor cursor = {.next = part->first, .record.memory = log->memory};
    while (status == BRAID_OK)
        status = read_record(part->descriptor, path, (uint64_t)facts.st_size - HEADER_BYTES, &cursor, error);
    braid_buffer_fini(&cursor.record);
    part->end = cursor.next;
    part->length = cursor.offset;
    if (status != BRAID_ERR_DATA)
        return status;
    return part->length >= part->synced_length
               ? BRAID_OK
               : braid_store_fail_damaged(error, path, log->format, "a record fails its checksum");
}

static void close_segment(segment *part)
{
    if (part->descriptor >= 0)
        close(part->descriptor);
    part->descriptor = -1;
}

static bool delete_segment(const braid_log *log, segment *part)
{
    char path[PATH_MAX];
    close_segment(part);
    return unlink(path_of(log, part, path)) == 0 || errno == ENOENT;
}

static braid_status check_segments(braid_log *log, size_t *sound, braid_error *error)
{
    char path[PATH_MAX];
    for (size_t i = 0; i < log->segments.count; i++) {
        segment *part = &log->segments.items[i];
        const bool follows = *sound == i && (!i || part[-1].end == part->first);
        if (!follows && !part->is_new)
            return braid_store_fail_damaged(error, path_of(log, part, path), log->format,
                                            "records before it are missing");
        BRAID_TRY(check_segment(log, part, error));
        *sound += follows && (part->end > part->first || !part->is_new);
        if (part->length == part->synced_length && !part->is_new)
            close_segment(part);
    }
    return BRAID_OK;
}

// Segments are synced in order, so those after a torn one have never been, and nobody was promised their records.
static braid_status recover(braid_log *log, braid_error *error)
{
    size_t sound = 0;
    BRAID_TRY(list_segments(log, error));
    BRAID_TRY(check_segments(log, &sound, error));
    while (log->segments.count > sound)
        if (!delete_segment(log, &log->segments.items[--log->segments.count]))
            return braid_fail_system(error, "delete a torn segment of", log->folder);
    log->end = sound ? log->segments.items[sound - 1].end : 0;
    return BRAID_OK;
}

braid_status braid_log_open(braid_memory *memory, const char *folder, const braid_store_format *format,
                            size_t segment_bytes, braid_log **out, braid_error *error)
{
    const size_t size = strlen(folder) + 1;
    *out = NULL;
    if (size > PATH_MAX - 2 * NAME_DIGITS)
        return braid_fail(error, BRAID_ERR_LIMIT, "the path of the %s is too long", format->noun);
    braid_log *log = braid_allocate(memory, sizeof *log + size);
    if (!log)
        return braid_fail_memory(error);
    *log = (braid_log){.memory = memory, .format = format, .segment_bytes = segment_bytes};
    memcpy(log->folder, folder, size);
    pthread_mutex_init(&log->sync_lock, NULL);
    pthread_mutex_init(&log->lock, NULL);
    const braid_status status = recover(log, error);
    if (status == BRAID_OK)
        *out = log;
    else
        braid_log_close(log);
    return status;
}

void braid_log_close(braid_log *log)
{
    if (!log)
        return;
    for (size_t i = 0; i < log->segments.count; i++)
        close_segment(&log->segments.items[i]);
    pthread_mutex_destroy(&log->sync_lock);
    pthread_mutex_destroy(&log->lock);
    braid_free(log->segments.items);
    braid_free(log);
}

// ---- Writing

static bool write_header(const braid_log *log, const segment *part, uint64_t synced_length)
{
    braid_file_header header = braid_header_make(log->format, synced_length, part->first);
    return braid_write_whole(part->descriptor, &(struct iovec){&header, sizeof header}, 1, 0);
}

// A segment is made with its first record, so none is empty, and no two have one name.
static braid_status add_segment(braid_log *log, braid_error *error)
{
    char path[PATH_MAX];
    segment part = {.first = log->end, .end = log->end, .is_new = true};
    if (!braid_array_reserve(log->memory, &log->segments, log->segments.count + 1))
        return braid_fail_memory(error);
    if (!log->segments.count)
        BRAID_TRY(braid_folder_make(log->folder, error));
    part.descriptor = open(path_of(log, &part, path), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (part.descriptor >= 0 && write_header(log, &part, 0)) {
        log->segments.items[log->segments.count++] = part;
        return BRAID_OK;
    }
    const braid_status status = braid_fail_system(error, "create", path);
    (void)delete_segment(log, &part);
    return status;
}

static braid_status append(braid_log *log, const char *bytes, size_t length, braid_error *error)
{
    char path[PATH_MAX];
    if (!log->appends)
        BRAID_TRY(add_segment(log, error));
    segment *last = &log->segments.items[log->segments.count - 1];
    record_header header = {htole32((uint32_t)length), htole32(checksum_of(log->end, bytes, length))};
    struct iovec parts[] = {{&header, sizeof header}, {(void *)bytes, length}};
    if (!braid_write_whole(last->descriptor, parts, 2, HEADER_BYTES + last->length)) {
        const braid_status status = braid_fail_system(error, "write", path_of(log, last, path));
        if (!last->length)
            (void)delete_segment(log, &log->segments.items[--log->segments.count]);
        return status;
    }
    last->length += sizeof header + length;
    last->end = ++log->end;
    log->appends = last->length < log->segment_bytes;
    return BRAID_OK;
}

braid_status braid_log_append(braid_log *log, const char *bytes, size_t length, braid_error *error)
{
    if (length > UINT32_MAX)
        return braid_fail(error, BRAID_ERR_LIMIT, "a record of the %s is larger than 4 GiB", log->format->noun);
    pthread_mutex_lock(&log->lock);
    const braid_status status = append(log, bytes, length, error);
    pthread_mutex_unlock(&log->lock);
    return status;
}

uint64_t braid_log_cut(braid_log *log)
{
    pthread_mutex_lock(&log->lock);
    const uint64_t end = log->end;
    log->appends = false;
    pthread_mutex_unlock(&log->lock);
    return end;
}

// The new length reaches the disk with the next sync. Until then the header understates it, which is safe.
static bool note_synced(braid_log *log, size_t index, uint64_t length)
{
    char before[PATH_MAX], after[PATH_MAX];
    segment *part = &log->segments.items[index];
    if (!write_header(log, part, length) ||
        (part->is_new &&
         rename(path_of(log, part, before), path_of(log, &(segment){.first = part->first}, after)) != 0))
        return false;
    part->is_new = false;
    part->synced_length = length;
    if (length == part->length && (index + 1 < log->segments.count || !log->appends))
        close_segment(part);
    return true;
}

// The caller holds both locks. Appending goes on while this waits for the disk.
static bool sync_segment(braid_log *log, size_t index)
{
    char path[PATH_MAX];
    const segment part = log->segments.items[index];
    if (part.descriptor < 0)
        return true;
    pthread_mutex_unlock(&log->lock);
    bool is_synced = (part.length == part.synced_length && !part.is_new) || fdatasync(part.descriptor) == 0;
    pthread_mutex_lock(&log->lock);
    is_synced = is_synced && note_synced(log, index, part.length);
    pthread_mutex_unlock(&log->lock);
    is_synced = is_synced && (!part.is_new || braid_sync_name(path_of(log, &part, path)));
    pthread_mutex_lock(&log->lock);
    return is_synced;
}

braid_status braid_log_sync(braid_log *log, braid_error *error)
{
    pthread_mutex_lock(&log->sync_lock);
    pthread_mutex_lock(&log->lock);
    for (size_t i = 0, count = log->segments.count; i < count && log->sync_error.status == BRAID_OK; i++)
        if (!sync_segment(log, i))
            (void)braid_fail_system(&log->sync_error, "write", log->folder);
    pthread_mutex_unlock(&log->lock);
    const braid_status status = log->sync_error.status;
    if (status != BRAID_OK && error)
        *error = log->sync_error;
    pthread_mutex_unlock(&log->sync_lock);
    return status;
}

// False if the oldest segment is still needed.
static bool find_spent(braid_log *log, uint64_t number, segment *out)
{
    pthread_mutex_lock(&log->lock);
    const bool is_spent = log->segments.count && log->segments.items->end <= number;
    if (log->end <= number) {
        log->appends = false;
        log->end = number;
    }
    if (is_spent) {
        *out = *log->segments.items;
        log->segments.items->descriptor = -1;
    }
    pthread_mutex_unlock(&log->lock);
    return is_spent;
}

// One that cannot be deleted now keeps those after it, or the next start would find a hole.
void braid_log_trim(braid_log *log, uint64_t number)
{
    pthread_mutex_lock(&log->sync_lock);
    for (segment oldest; find_spent(log, number, &oldest) && delete_segment(log, &oldest);) {
        pthread_mutex_lock(&log->lock);
        memmove(log->segments.items, log->segments.items + 1, --log->segments.count * sizeof oldest);
        pthread_mutex_unlock(&log->lock);
    }
    pthread_mutex_unlock(&log->sync_lock);
}

// ---- Reading

braid_log_extent braid_log_measure(braid_log *log)
{
    pthread_mutex_lock(&log->lock);
    braid_log_extent extent = {log->segments.count ? log->segments.items->first : log->end, log->end, 0};
    for (size_t i = 0; i < log->segments.count; i++)
        extent.bytes += HEADER_BYTES + log->segments.items[i].length;
    pthread_mutex_unlock(&log->lock);
    return extent;
}

static braid_status read_from(const braid_log *log, const segment *part, braid_log_cursor *cursor, braid_error *error)
{
    char path[PATH_MAX];
    const uint64_t wanted = cursor->next;
    const int descriptor = open(path_of(log, part, path), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return braid_fail_system(error, "open", path);
    if (cursor->segment != part->first || !cursor->offset)
        *cursor = (braid_log_cursor){part->first, cursor->record, part->first, 0};
    braid_status status = BRAID_OK;
    while (status == BRAID_OK && cursor->next <= wanted)
        status = read_record(descriptor, path, part->length, cursor, error);
    close(descriptor);
    if (status != BRAID_OK)
        *cursor = (braid_log_cursor){.next = wanted, .record = cursor->record};
    return status == BRAID_ERR_DATA ? braid_store_fail_damaged(error, path, log->format, "a record fails its checksum")
                                    : status;
}

braid_status braid_log_read(braid_log *log, braid_log_cursor *cursor, braid_error *error)
{
    braid_status status = BRAID_ERR_NOT_FOUND;
    pthread_mutex_lock(&log->lock);
    for (size_t i = 0; status == BRAID_ERR_NOT_FOUND && i < log->segments.count; i++)
        if (log->segments.items[i].first <= cursor->next && cursor->next < log->segments.items[i].end)
            status = read_from(log, &log->segments.items[i], cursor, error);
    pthread_mutex_unlock(&log->lock);
    return status;
}
