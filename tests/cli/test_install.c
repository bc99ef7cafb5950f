// The installed libraries, as a program that embeds Braid meets them.
#include "shell.h"

#define EXAMPLE "'" BRAID_SOURCE_DIR "/examples/threshold.c'"

static const char hot[] = "sensor 8 is at 31.5 degrees\nsensor 10 is at 35.25 degrees\n";

static int install(BRAID_UNUSED void **state)
{
    install_build();
    return 0;
}

static void test_the_example_and_the_installed_program_run(BRAID_UNUSED void **state)
{
    expect_run("threshold", 0, hot);
    expect_run("installed/bin/braid run -e 'SELECT 1 AS one'", 0, "{\"one\":1}\n");
}

static void test_the_shared_library_exports_exactly_the_public_calls(BRAID_UNUSED void **state)
{
    const char *declared =
        shell_run("sed -nE 's/^BRAID_API [^(]*(braid_[a-z_]+)\\(.*/\\1/p' installed/include/braid/*.h | sort")
            ->out.text;
    assert_contains(declared, "braid_open\n");
    expect_run("nm -D --defined-only \"$LD_LIBRARY_PATH/libbraid.so\" | cut -d' ' -f3 | sort", 0, declared);
}

// A library that needs jemalloc cannot be loaded with dlopen().
static void test_the_host_keeps_its_own_malloc(BRAID_UNUSED void **state)
{
    const char *needs =
        shell_run("readelf -d \"$LD_LIBRARY_PATH/libbraid.so\"; pkg-config --static --libs braid")->out.text;
    assert_contains(needs, "libhwloc");
    assert_contains(needs, "-lbraid");
    assert_null(strstr(needs, "jemalloc"));
}

static void test_pkg_config_links_the_static_library(BRAID_UNUSED void **state)
{
    expect_run("cc " EXAMPLE " -o alone $(pkg-config --static --cflags --libs braid | sed s/-lbraid/-l:libbraid.a/);"
               "LD_LIBRARY_PATH= ./alone",
               0, hot);
}

static void test_find_package_gives_both_libraries(BRAID_UNUSED void **state)
{
    put_file("CMakeLists.txt", "cmake_minimum_required(VERSION 3.21)\n"
                               "project(host C)\n"
                               "find_package(braid " BRAID_VERSION " REQUIRED)\n"
                               "foreach(library braid static)\n"
                               "  add_executable(with_${library} threshold.c)\n"
                               "  target_link_libraries(with_${library} braid::${library})\n"
                               "endforeach()\n");
    expect_run("cp " EXAMPLE " .; CC=cc cmake -G Ninja -B host >&2; cmake --build host >&2;"
               "host/with_braid; host/with_static",
               0, text_of("%s%s", hot, hot));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_example_and_the_installed_program_run),
        cmocka_unit_test(test_the_shared_library_exports_exactly_the_public_calls),
        cmocka_unit_test(test_the_host_keeps_its_own_malloc),
        cmocka_unit_test(test_pkg_config_links_the_static_library),
        cmocka_unit_test(test_find_package_gives_both_libraries),
    };
    return cmocka_run_group_tests(tests, install, NULL);
}
