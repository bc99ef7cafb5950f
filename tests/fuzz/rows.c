// What the targets for the formats of rows share.
#include "fuzz.h"
#include "tests/io/reading.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static const char *const settings[] = {
    "follow=false",
    "header=true",
    "header=false",
    "delimiter=;",
    "delimiter=space",
    "delimiter=tab",
    "decimal=,",
    "skip=1",
    "null=-999",
    "null=none",
    "date_order=dmy",
    "date_order=mdy",
    "time_unit=ms",
    "time_unit=spreadsheet",
    "timezone=Europe/Oslo",
    "time_format=%d.%m.%y %H:%M",
    "encoding=utf-16le",
    "encoding=windows-1252",
};

// The path of a file with these bytes, valid until the next call.
static const char *memory_file(braid_scan content)
{
    static int file = -1;
    static char path[32];
    if (file < 0) {
        file = memfd_create("input", MFD_CLOEXEC);
        (void)snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    }
    assert_int_equal(pwrite(file, content.next, size_of(content), 0), size_of(content));
    assert_int_equal(ftruncate(file, (off_t)size_of(content)), 0);
    return path;
}

static void decode(braid_decoder *decoder, const braid_read_request *request, braid_scan message)
{
    assert_int_equal(braid_decoder_start(decoder, message.next, size_of(message)), BRAID_OK);
    for (braid_piece piece = {0}; piece.kind != BRAID_PIECE_END;) {
        assert_int_equal(braid_decoder_next(decoder, &piece), BRAID_OK);
        for (size_t row = 0; piece.kind == BRAID_PIECE_ROWS && row < piece.count; row++)
            for (size_t i = 0; i < request->column_count; i++)
                check_value(request->columns[i].type, braid_column_get(&piece.columns[i], row));
    }
}

static void check_message(const braid_read_request *request, braid_scan message)
{
    braid_memory memory = {0};
    braid_decoder *decoder;
    braid_error error;
    if (request->column_count && braid_decoder_new(request, &memory, &decoder, &error) == BRAID_OK) {
        decode(decoder, request, message);
        braid_decoder_free(decoder);
    }
    assert_int_equal(memory.used_bytes, 0);
}

void check_rows(const char *format, const char *columns, braid_scan input)
{
    const char *first = TAKE_ONE_OF(&input, settings), *second = TAKE_ONE_OF(&input, settings);
    char options[128];
    (void)snprintf(options, sizeof options, "format=%s&%s&%s", format, first, second);
    const char *path = memory_file(input);

    reading whole = {.columns = columns, .options = options, .shows_lines = true}, cut = whole;
    cut.request.chunk_bytes = 16 + size_of(input) / 8;
    reading_open(&whole, path);
    reading_open(&cut, path);
    assert_string_equal(reading_drain(&whole), reading_drain(&cut));
    check_message(&whole.request, input);
    reading_close(&whole);
    reading_close(&cut);
}
