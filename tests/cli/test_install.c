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

static void test_every_header_stands_alone_in_c_and_in_cxx(BRAID_UNUSED void **state)
{
    expect_run("flags=\"-Wall -Wextra -Wpedantic -Werror -fsyntax-only $(pkg-config --cflags braid)\"\n"
               "for header in $(ls installed/include/braid); do\n"
               "  cc -std=c11 $flags -xc - <<<\"#include <braid/$header>\"\n"
               "  c++ -std=c++11 $flags -xc++ - <<<\"#include <braid/$header>\"\n"
               "done",
               0, "");
}

static void test_cxx_calls_the_library_and_makes_a_plug_in(BRAID_UNUSED void **state)
{
    put_file("plugin.cc", "#include <braid/plugin.h>\nBRAID_PLUGIN(.name = \"mine\");\n");
    put_file("host.cc", "#include <braid/braid.h>\n"
                        "#include <stdio.h>\n"
                        "int main() {\n"
                        "  braid_engine *engine;\n"
                        "  braid_listener listener{};\n"
                        "  listener.size = sizeof listener;\n"
                        "  listener.on_row = [](const braid_row *row, void *) {\n"
                        "    printf(\"%g\\n\", braid_get_double(row, 0));\n"
                        "  };\n"
                        "  return braid_open(nullptr, &engine, nullptr) ||\n"
                        "         braid_load_plugin(engine, \"plugin.so\", nullptr) ||\n"
                        "         braid_exec_with(engine, \"SELECT 6 * 7\", &listener, nullptr) ||\n"
                        "         braid_close(engine);\n"
                        "}\n");
    expect_run("c++ -std=c++20 -shared -fPIC -fvisibility=hidden plugin.cc -o plugin.so $(pkg-config --cflags braid);"
               "c++ -c host.cc $(pkg-config --cflags braid); cc host.o -o from_cxx $(pkg-config --libs braid) -lstdc++;"
               "./from_cxx",
               0, "42\n");
}

// A sanitized library needs its runtime to be loaded first, and the leaks at exit are Python's own.
static void test_python_runs_a_query_through_ctypes(BRAID_UNUSED void **state)
{
    expect_run(
        "python=$(python3 -c 'import sys; print(sys.executable)')\n"
        "runtime=$(ldd \"$LD_LIBRARY_PATH/libbraid.so\" | awk '/lib[at]san/ {print $3}')\n"
        "LD_PRELOAD=$runtime ASAN_OPTIONS=detect_leaks=0 \"$python\" installed/share/doc/braid/examples/threshold.py",
        0, hot);
}

// A module is found from the program's own place, under any prefix.
static void test_the_installed_modules_load(BRAID_UNUSED void **state)
{
    expect_run("'" BRAID_SOURCE_DIR "/tests/release/try' installed/bin/braid modules", 0, "try: modules passed\n");
}

static void test_the_soname_has_the_calls_and_layouts_that_are_listed_for_it(BRAID_UNUSED void **state)
{
    expect_run(
        "abi='" BRAID_SOURCE_DIR "/tests/abi'\n"
        "soname=$(objdump -p \"$LD_LIBRARY_PATH/libbraid.so\" | awk '/SONAME/ {print $2}')\n"
        "python3 \"$abi/describe.py\" \"$LD_LIBRARY_PATH/$soname\" installed/include | diff \"$abi/$soname.txt\" - ||"
        "  echo 'Add the lines with > to the list. One with < is a broken promise, which takes a new soname.'",
        0, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_example_and_the_installed_program_run),
        cmocka_unit_test(test_the_shared_library_exports_exactly_the_public_calls),
        cmocka_unit_test(test_the_host_keeps_its_own_malloc),
        cmocka_unit_test(test_pkg_config_links_the_static_library),
        cmocka_unit_test(test_find_package_gives_both_libraries),
        cmocka_unit_test(test_every_header_stands_alone_in_c_and_in_cxx),
        cmocka_unit_test(test_cxx_calls_the_library_and_makes_a_plug_in),
        cmocka_unit_test(test_python_runs_a_query_through_ctypes),
        cmocka_unit_test(test_the_installed_modules_load),
        cmocka_unit_test(test_the_soname_has_the_calls_and_layouts_that_are_listed_for_it),
    };
    return cmocka_run_group_tests(tests, install, NULL);
}
