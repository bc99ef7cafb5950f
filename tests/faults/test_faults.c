// Fails each allocation and each file call of each story in turn, once and for good. A run gives an error or the right
// answer, leaks nothing, and leaves a folder from which the next start gives the right answer.
//
// By default a seeded sample is tried. BRAID_FAULTS=all tries them all, BRAID_FAULTS=joins those of one story, and
// BRAID_FAULTS='joins heap 17' one fault.
#include "engine/inside.h"
#include "stories.h"

#include <execinfo.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { SAMPLE = 16, PATH_FRAMES = 9 };

static const char *const kind_names[] = {"file", "heap", "piece"};
static braid_memory memory;
static char current[64]; // How to repeat the fault that is being tried.

static struct {
    char story[16], kind[16];
    size_t number;
    bool is_whole;
} wish = {.number = SIZE_MAX};

// ---- Which calls there are

static BRAID_ARRAY(size_t) calls;
static braid_dict paths = {.memory = &memory};

static void note_call(size_t number)
{
    assert_true(braid_array_push(&memory, &calls, number));
}

// There are too many pieces to fail them all, so each path of calls that leads to one has a turn.
static void note_new_path(size_t number)
{
    void *frames[3 + PATH_FRAMES];
    const size_t count = (size_t)backtrace(frames, BRAID_COUNT(frames));
    const uint64_t hash = braid_hash_bytes(0, (const char *)frames, count * sizeof *frames);
    BRAID_DICT_EACH_MATCH(slot, &paths, hash)
        return;
    assert_true(braid_dict_add(&paths, hash, &paths));
    note_call(number);
}

// ---- Judging

// Whether each file of `part` is the start of the same file of `whole`.
static bool is_start_of(const char *part, const char *whole)
{
    for (const char *end; *part; part = end) {
        end = strchrnul(part + 1, PART_MARK);
        if (!memmem(whole, strlen(whole), part, (size_t)(end - part)))
            return false;
    }
    return true;
}

static const char *find_flaw(const story *told, const outcome *got, const char *right)
{
    const braid_status status = got->error.status;
    if (got->flaw)
        return got->flaw;
    if (got->answer && strcmp(got->answer, right) != 0)
        return status == BRAID_OK ? "the answer is wrong, with no error" : "the answer is wrong after another start";
    if (got->so_far && !told->revives && !got->lost_stream && !is_start_of(got->so_far, right))
        return "wrong rows come with the error";
    if (got->so_far && (status == BRAID_OK || !*got->error.message))
        return "the error has no message";
    if (status != BRAID_OK && status != BRAID_ERR_NO_MEMORY && status != BRAID_ERR_IO)
        return "the error blames something else";
    return NULL;
}

#ifdef __SANITIZE_ADDRESS__
static void name_the_fault(void)
{
    print_error("%s\n", current);
}
#endif

static bool withstands(const story *told, fault plan, const char *right)
{
    braid_arena arena = {.memory = &memory};
    (void)snprintf(current, sizeof current, "BRAID_FAULTS='%s %s %zu'", told->name, kind_names[plan.kind], plan.number);
    const outcome got = run_trial(told, plan, NULL, &arena);
    const char *flaw = faults_victim() ? find_flaw(told, &got, right) : "the call was not made again";
    if (flaw)
        print_error("%s: when %s fails %s, %s (%s)\n", current, faults_victim(), plan.lasts ? "for good" : "once", flaw,
                    got.error.message);
    if (flaw && wish.number != SIZE_MAX)
        printf("right:%s\nat the error:%s\nat the end:%s\n", right, got.so_far ? got.so_far : "",
               got.answer ? got.answer : "");
    braid_arena_fini(&arena);
    return !flaw;
}

static bool is_wanted(size_t number, uint64_t *seed)
{
    if (wish.number != SIZE_MAX)
        return number == wish.number;
    return wish.is_whole || random_below(seed, calls.count) < SAMPLE;
}

// Gives the number of flaws.
static size_t sweep(const story *told, fault_kind kind)
{
    braid_arena arena = {.memory = &memory};
    uint64_t seed = 11;
    size_t runs = 0, flaws = 0;
    calls.count = 0;
    const fault census = {kind, SIZE_MAX, false, kind == FAULT_PIECE ? note_new_path : note_call};
    const outcome right = run_trial(told, census, NULL, &arena);
    assert_ok(right.error.status, right.error);
    for (size_t i = 0; i < calls.count; i++) {
        if (!is_wanted(calls.items[i], &seed))
            continue;
        for (int lasts = 0; lasts < 2; lasts++, runs++)
            flaws += !withstands(told, (fault){kind, calls.items[i], lasts, NULL}, right.answer);
    }
    print_message("%s: %zu %s calls, %zu runs\n", told->name, calls.count, kind_names[kind], runs);
    braid_arena_fini(&arena);
    return flaws;
}

static void test_each_fault_gives_an_error_or_the_right_answer(BRAID_UNUSED void **state)
{
    size_t flaws = 0;
    for (fault_kind kind = 0; kind < FAULT_KINDS; kind++)
        for (const story *told = stories; told < stories + story_count; told++)
            if ((!*wish.story || strcmp(wish.story, "all") == 0 || strcmp(wish.story, told->name) == 0) &&
                (!*wish.kind || strcmp(wish.kind, kind_names[kind]) == 0))
                flaws += sweep(told, kind);
    braid_free(calls.items);
    braid_dict_fini(&paths);
    assert_int_equal(flaws, 0);
}

// ---- The stories themselves

static BRAID_ARRAY(const braid_operator_class *) used_classes;
static size_t defined_classes;

static void note_class(const braid_operator_class *class)
{
    for (size_t i = 0; i < used_classes.count; i++)
        if (used_classes.items[i] == class)
            return;
    assert_true(braid_array_push(&memory, &used_classes, class));
}

static void note_classes(braid_runtime *runtime)
{
    for (size_t i = 0; i < runtime->entries.count; i++) {
        const braid_program *program = runtime->entries.items[i]->program;
        for (size_t k = 0; program && k < program->compiled.circuit.parts.count; k++)
            note_class(program->compiled.circuit.parts.items[k].op->class);
    }
}

static int count_definitions(const char *path, BRAID_UNUSED const struct stat *facts, int kind)
{
    braid_arena arena = {.memory = &memory};
    const char *text = kind == FTW_F ? read_whole_file(&arena, path, NULL) : "";
    for (; (text = strstr(text, "\nstatic const braid_operator_class ")); text++)
        defined_classes++;
    braid_arena_fini(&arena);
    return 0;
}

static void test_the_stories_use_every_operator(BRAID_UNUSED void **state)
{
    braid_arena arena = {.memory = &memory};
    for (const story *told = stories; told < stories + story_count; told++) {
        const outcome got = run_trial(told, (fault){.number = SIZE_MAX}, note_classes, &arena);
        assert_ok(got.error.status, got.error);
    }
    assert_int_equal(ftw(BRAID_SOURCE_DIR "/operators", count_definitions, 4), 0);
    assert_int_equal(used_classes.count, defined_classes);
    braid_free(used_classes.items);
    braid_arena_fini(&arena);
}

// So the answer that faults are held to owes nothing to checkpoints, and every file of it has rows.
static void test_a_kill_changes_no_answer(BRAID_UNUSED void **state)
{
    braid_arena arena = {.memory = &memory};
    const fault none = {.number = SIZE_MAX};
    for (const story *told = stories; told < stories + story_count; told++) {
        const char *answer = must(run_trial(told, none, NULL, &arena).answer);
        if (told->steps) {
            assert_string_equal(answer, "\fprinted\n\fq.json\n"
                                        "{\"n\":1,\"before\":null,\"name\":\"one\"}\n"
                                        "{\"n\":2,\"before\":1,\"name\":null}\n"
                                        "{\"n\":3,\"before\":2,\"name\":\"three\"}\n"
                                        "{\"n\":4,\"before\":3,\"name\":null}\n"
                                        "{\"n\":6,\"before\":5,\"name\":null}\n"
                                        "{\"n\":8,\"before\":7,\"name\":null}\n");
            continue;
        }
        assert_string_equal(answer, must(run_trial(&(story){.script = told->script}, none, NULL, &arena).answer));
        for (const char *part = answer; (part = strchr(part + 1, PART_MARK));) {
            const char *rows = (const char *)must(strchr((const char *)must(strchr(part, '\n')) + 1, '\n')) + 1;
            assert_true(*rows && *rows != PART_MARK);
        }
    }
    braid_arena_fini(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_stories_use_every_operator),
        cmocka_unit_test(test_a_kill_changes_no_answer),
        cmocka_unit_test(test_each_fault_gives_an_error_or_the_right_answer),
    };
    const char *wanted = getenv("BRAID_FAULTS");
    char number[24];
    wish.is_whole = wanted;
    if (wanted && sscanf(wanted, "%15s %15s %23s", wish.story, wish.kind, number) == 3)
        wish.number = strtoull(number, NULL, 10);
    if (access("/dev/shm", W_OK) == 0)
        setenv("TMPDIR", "/dev/shm", 0); // A sync costs nothing there.
#ifdef __SANITIZE_ADDRESS__
    __sanitizer_set_death_callback(name_the_fault);
#endif
    setenv("HWLOC_PLUGINS_PATH", "/dev/null", 0); // Loading them would be most of a start.
    write_story_files();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
