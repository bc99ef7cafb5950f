#include "support.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void *must(const void *pointer)
{
    if (!pointer)
        stop_test("%s", "a pointer is NULL");
    return (void *)pointer;
}

static braid_memory text_memory;
static braid_arena lasting_texts = {.memory = &text_memory};

char *text_of(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    assert_true(length >= 0);
    char *copy = must(braid_arena_string(&lasting_texts, text, (size_t)length));
    free(text);
    return copy;
}

uint64_t random_next(uint64_t *seed)
{
    return braid_hash_word(1, *seed += 0x9E3779B97F4A7C15ULL);
}

size_t random_below(uint64_t *seed, size_t bound)
{
    return random_next(seed) % bound;
}

size_t rounds_of(size_t usual)
{
    const char *factor = getenv("BRAID_TEST_ROUNDS");
    return factor ? usual * strtoul(factor, NULL, 10) : usual;
}

typedef struct {
    _Atomic size_t calls, live_bytes;
    size_t first_failure;
    bool lasting;
} failing_heap;

static void *failing_allocate(void *user, size_t size)
{
    failing_heap *heap = user;
    const size_t call = heap->calls++;
    if (call == heap->first_failure || (heap->lasting && call > heap->first_failure))
        return NULL;
    heap->live_bytes += size;
    return malloc(size);
}

static void failing_release(void *user, void *block, size_t size)
{
    ((failing_heap *)user)->live_bytes -= size;
    free(block);
}

void fail_each_allocation(braid_status (*attempt)(braid_memory *memory, void *user), void *user)
{
    for (int lasting = 0; lasting < 2; lasting++) {
        for (size_t failure = 0;; failure++) {
            failing_heap heap = {.first_failure = failure, .lasting = lasting};
            const braid_allocator allocator = {failing_allocate, failing_release, &heap};
            braid_memory memory = {.allocator = &allocator};
            const braid_status status = attempt(&memory, user);
            const bool met_failure = heap.calls > failure;
            if (heap.live_bytes || (status != BRAID_OK && !(met_failure && status == BRAID_ERR_NO_MEMORY)))
                stop_test("failing allocation %zu gave status %d and left %zu bytes", failure, status, heap.live_bytes);
            if (!met_failure)
                break;
        }
    }
}

static char *scratch_folder;

static int remove_entry(const char *path, BRAID_UNUSED const struct stat *status, BRAID_UNUSED int kind,
                        BRAID_UNUSED struct FTW *walk)
{
    return remove(path);
}

static void remove_scratch_folder(void)
{
    nftw(scratch_folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_path(const char *name)
{
    if (!scratch_folder) {
        const char *parent = getenv("TMPDIR");
        scratch_folder = must(mkdtemp(text_of("%s/braid-XXXXXX", parent ? parent : "/tmp")));
        assert_int_equal(atexit(remove_scratch_folder), 0);
    }
    return text_of("%s/%s", scratch_folder, name);
}

const char *scratch_file(const char *name, const void *bytes, size_t length)
{
    const char *path = scratch_path(name);
    FILE *file = must(fopen(path, "wb"));
    assert_int_equal(fwrite(bytes, 1, length, file), length);
    assert_int_equal(fclose(file), 0);
    return path;
}

char *read_whole_file(braid_arena *arena, const char *path, size_t *length)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        stop_test("cannot open %s", path);
    assert_int_equal(fseek(file, 0, SEEK_END), 0);
    const size_t size = (size_t)ftell(file);
    char *bytes = must(braid_arena_zeroed(arena, size + 1));
    rewind(file);
    assert_int_equal(fread(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
    if (length)
        *length = size;
    return bytes;
}

const char *shared_path(const char *name)
{
    if (access(BRAID_SOURCE_DIR "/../shared", F_OK) != 0) {
        print_message("skipped: there is no ../shared beside the checkout\n");
        skip();
    }
    return text_of("%s/../shared/%s", BRAID_SOURCE_DIR, name);
}
