#include "zone.h"

#include "timestamp.h"
#include "zone_rule.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NAME_BYTES = 128, LARGEST_FILE_BYTES = 1 << 20, DEEPEST_FOLDER = 2, LARGEST_OFFSET_S = 26 * 3600 };

// From `start_s` until the next period starts, clocks are `offset_s` ahead of UTC.
typedef struct {
    int64_t start_s;
    int offset_s;
} period;

// Invariant: the periods ascend, and the first starts at INT64_MIN. A rule takes the place of the last one's offset.
struct braid_zone {
    const char *name;
    period *periods;
    size_t count;
    bool has_rule;
    braid_zone_rule rule;
};

const char *braid_zone_name(const braid_zone *zone)
{
    return zone ? zone->name : "UTC";
}

static int64_t offset_us_at(const braid_zone *zone, int64_t utc_us)
{
    const int64_t utc_s = braid_floor_divide(utc_us, BRAID_SECOND_US);
    size_t at = 0;
    for (size_t count = zone->count; count > 1; count -= count / 2)
        if (zone->periods[at + count / 2].start_s <= utc_s)
            at += count / 2;
    const bool by_rule = zone->has_rule && at == zone->count - 1;
    return BRAID_SECOND_US * (by_rule ? braid_zone_rule_offset(&zone->rule, utc_us) : zone->periods[at].offset_s);
}

int64_t braid_zone_to_local(const braid_zone *zone, int64_t utc_us)
{
    return zone ? braid_add_clamped(utc_us, offset_us_at(zone, utc_us)) : utc_us;
}

// No zone is a day from UTC or changes twice in two days, so the offsets a day either side are the only candidates.
braid_instants braid_zone_to_utc(const braid_zone *zone, int64_t local_us)
{
    if (!zone)
        return (braid_instants){1, local_us, local_us};
    const int64_t before = offset_us_at(zone, braid_add_clamped(local_us, -BRAID_DAY_US));
    const int64_t after = offset_us_at(zone, braid_add_clamped(local_us, BRAID_DAY_US));
    const int64_t by_before = braid_add_clamped(local_us, -before), by_after = braid_add_clamped(local_us, -after);
    const bool before_holds = before == after || offset_us_at(zone, by_before) == before;
    const bool after_holds = before != after && offset_us_at(zone, by_after) == after;
    if (before_holds == after_holds)
        return (braid_instants){before_holds ? 2 : 0, BRAID_MIN(by_before, by_after), BRAID_MAX(by_before, by_after)};
    const int64_t only = before_holds ? by_before : by_after;
    return (braid_instants){1, only, only};
}

// The parts of a TZif data block (RFC 8536) that give offsets.
typedef struct {
    const char *times, *type_numbers, *types;
    size_t time_bytes, time_count, type_count;
    bool is_first_version;
} block;

enum { HEADER_BYTES = 44, TYPE_BYTES = 6 };

static int64_t signed_big_endian(const char *bytes, size_t size)
{
    uint64_t number = bytes[0] & 0x80 ? UINT64_MAX : 0;
    for (size_t i = 0; i < size; i++)
        number = number << 8 | (uint8_t)bytes[i];
    return (int64_t)number;
}

// A file that counts leap seconds has another time scale than ours, and is refused.
static bool take_block(braid_scan *file, size_t time_bytes, block *out)
{
    enum { UT_FLAGS, STANDARD_FLAGS, LEAPS, TIMES, TYPES, LETTERS, COUNTS };
    const char *header = file->next;
    if (file->end - header < HEADER_BYTES || memcmp(header, "TZif", 4) != 0)
        return false;
    uint64_t counts[COUNTS];
    for (size_t i = 0; i < COUNTS; i++)
        counts[i] = (uint32_t)signed_big_endian(header + 20 + 4 * i, 4);
    const uint64_t size = HEADER_BYTES + counts[TIMES] * (time_bytes + 1) + counts[TYPES] * TYPE_BYTES +
                          counts[LETTERS] + counts[STANDARD_FLAGS] + counts[UT_FLAGS];
    if (counts[LEAPS] || !counts[TYPES] || size > (size_t)(file->end - header))
        return false;
    const char *times = header + HEADER_BYTES, *type_numbers = times + counts[TIMES] * time_bytes;
    *out = (block){times,         type_numbers, type_numbers + counts[TIMES], time_bytes, counts[TIMES],
                   counts[TYPES], !header[4]};
    file->next += size;
    return true;
}

static bool read_periods(const block *data, period *periods)
{
    for (size_t i = 0; i <= data->time_count; i++) {
        const size_t type = i ? (uint8_t)data->type_numbers[i - 1] : 0;
        if (type >= data->type_count)
            return false;
        const int64_t offset_s = signed_big_endian(data->types + type * TYPE_BYTES, 4);
        periods[i].offset_s = (int)offset_s;
        periods[i].start_s =
            i ? signed_big_endian(data->times + (i - 1) * data->time_bytes, data->time_bytes) : INT64_MIN;
        if (llabs(offset_s) > LARGEST_OFFSET_S || (i && periods[i].start_s < periods[i - 1].start_s))
            return false;
    }
    return true;
}

static bool read_footer(braid_scan rest, braid_zone *zone)
{
    if (!braid_scan_char(&rest, '\n') || rest.next == rest.end || *--rest.end != '\n')
        return false;
    zone->has_rule = rest.next < rest.end;
    return !zone->has_rule || braid_zone_rule_parse(rest, &zone->rule);
}

static braid_status decode(braid_arena *arena, braid_scan file, braid_zone *zone)
{
    block data;
    if (!take_block(&file, 4, &data))
        return BRAID_ERR_DATA;
    if (!data.is_first_version && !(take_block(&file, 8, &data) && read_footer(file, zone)))
        return BRAID_ERR_DATA;
    zone->count = data.time_count + 1;
    zone->periods = BRAID_ARENA_NEW(arena, period, zone->count);
    if (!zone->periods)
        return BRAID_ERR_NO_MEMORY;
    return read_periods(&data, zone->periods) ? BRAID_OK : BRAID_ERR_DATA;
}

static braid_status read_zone(braid_arena *arena, int file, braid_zone *zone)
{
    struct stat status;
    if (fstat(file, &status) != 0)
        return BRAID_ERR_IO;
    if (!S_ISREG(status.st_mode))
        return BRAID_ERR_NOT_FOUND;
    const size_t size = BRAID_MIN((size_t)status.st_size, LARGEST_FILE_BYTES);
    char *bytes = braid_allocate_raw(arena->memory, size);
    if (!bytes)
        return BRAID_ERR_NO_MEMORY;
    const ssize_t length = read(file, bytes, size);
    const braid_status result = length < 0 ? BRAID_ERR_IO : decode(arena, (braid_scan){bytes, bytes + length}, zone);
    braid_free(bytes);
    return result;
}

static const char *zone_folder(void)
{
    const char *folder = secure_getenv("TZDIR");
    return folder && *folder ? folder : "/usr/share/zoneinfo";
}

// A name stays inside the folder of zones. -1 if it would not, or if there is no such file.
static int open_named(const char *name)
{
    char path[PATH_MAX];
    errno = ENOENT;
    if (name[0] == '/' || strstr(name, "..") ||
        snprintf(path, sizeof path, "%s/%s", zone_folder(), name) >= (int)sizeof path)
        return -1;
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static braid_status load_named(braid_arena *arena, const char *name, braid_zone *zone)
{
    const int file = open_named(name);
    if (file < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == ENAMETOOLONG ? BRAID_ERR_NOT_FOUND : BRAID_ERR_IO;
    zone->name = braid_arena_string(arena, name, strlen(name));
    const braid_status status = zone->name ? read_zone(arena, file, zone) : BRAID_ERR_NO_MEMORY;
    close(file);
    return status;
}

typedef struct {
    braid_nearest nearest;
    char best[NAME_BYTES];
} search;

// The last part is offered too, so that "Berlin" finds Europe/Berlin.
static void offer(search *found, const char *name, const char *last_part)
{
    const braid_nearest before = found->nearest;
    braid_nearest_offer(&found->nearest, name);
    braid_nearest_offer(&found->nearest, last_part);
    const bool nearer = found->nearest.best && (!before.best || found->nearest.distance < before.distance);
    if (nearer || braid_name_equal(name, before.wanted))
        memcpy(found->best, name, strlen(name) + 1);
    if (found->nearest.best)
        found->nearest.best = found->best;
}

// Zones and their folders start with a capital; the tables and the copies in posix/ and right/ do not.
static void search_folder(search *found, const char *folder, int depth)
{
    const int file = open_named(folder);
    DIR *entries = file < 0 ? NULL : fdopendir(file);
    if (!entries) {
        if (file >= 0)
            close(file);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(entries));) {
        char name[NAME_BYTES];
        if (entry->d_name[0] < 'A' || entry->d_name[0] > 'Z' ||
            snprintf(name, sizeof name, "%s%s%s", folder, depth ? "/" : "", entry->d_name) >= (int)sizeof name)
            continue;
        if (entry->d_type != DT_DIR)
            offer(found, name, entry->d_name);
        if ((entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN) && depth < DEEPEST_FOLDER)
            search_folder(found, name, depth + 1);
    }
    closedir(entries);
}

static void explain(braid_status status, const char *name, const char *nearest, braid_error *error)
{
    const braid_position nowhere = {0};
    if (status == BRAID_ERR_NO_MEMORY) {
        (void)braid_fail_memory(error);
    } else if (status == BRAID_ERR_IO) {
        (void)braid_fail_system(error, "read the file of time zone", name);
    } else if (status == BRAID_ERR_DATA) {
        braid_error_set(error, status, nowhere, "the file of time zone \"%s\" in %s is damaged or of another kind",
                        name, zone_folder());
        braid_error_hint(error, "Use an IANA name such as \"Europe/Berlin\", or install the package tzdata again.");
    } else {
        braid_error_set(error, status, nowhere, "unknown time zone \"%s\"", name);
        if (*nearest)
            braid_error_hint(error, "Try the time zone \"%s\".", nearest);
        else
            braid_error_hint(error, "Use an IANA name such as \"Europe/Berlin\". The package tzdata provides them.");
    }
}

braid_status braid_zone_load(braid_arena *arena, const char *name, const braid_zone **out, braid_error *error)
{
    *out = NULL;
    if (braid_name_equal(name, "UTC"))
        return BRAID_OK;
    search found = {.nearest.wanted = name};
    braid_zone *zone = BRAID_ARENA_NEW(arena, braid_zone, 1);
    braid_status status = zone ? load_named(arena, name, zone) : BRAID_ERR_NO_MEMORY;
    if (status == BRAID_ERR_NOT_FOUND) {
        search_folder(&found, "", 0);
        if (braid_name_equal(found.best, name))
            status = load_named(arena, found.best, zone);
    }
    if (status == BRAID_OK)
        *out = zone;
    else
        explain(status, name, found.best, error);
    return status;
}
