// braid sparql, on files.
#include "shell.h"

#define ON_DATA "braid sparql --data data.ttl "

static int put_data(BRAID_UNUSED void **state)
{
    put_file("data.ttl", "braid:a braid:name \"año\"@es ; braid:size 7 .\n");
    return 0;
}

static void test_requests_run_in_order_and_leave_the_file(BRAID_UNUSED void **state)
{
    expect_run(ON_DATA "-e 'DELETE WHERE { ?s braid:size ?n }' -e 'SELECT ?o ?none { ?s ?p ?o }' -e 'ASK { ?s ?p 7 }'",
               0,
               "{\"head\":{\"vars\":[\"o\",\"none\"]},\"results\":{\"bindings\":"
               "[{\"o\":{\"type\":\"literal\",\"value\":\"año\",\"xml:lang\":\"es\"}}]}}\n"
               "{\"head\":{},\"boolean\":false}\n");
    expect_run(ON_DATA "--format table -e 'SELECT ?o ?p { ?s ?p ?o } ORDER BY ?o'", 0,
               "o         p\n--------  ----------\n7         braid:size\n\"año\"@es  braid:name\n");
}

static void test_a_table_lines_up_wide_letters_and_escapes_commands(BRAID_UNUSED void **state)
{
    expect_run(ON_DATA "--format table -e 'SELECT ?o ?n { VALUES (?o ?n) { (\"東京\" 1) (\"\\u202e\" 2) (UNDEF 3) } }'",
               0, "o         n\n--------  -\n\"東京\"    1\n\"\\u202e\"  2\n          3\n");
}

static void test_turtle_reads_back(BRAID_UNUSED void **state)
{
    expect_run(ON_DATA "-e 'CONSTRUCT WHERE { ?s ?p 7 }' >made.ttl && " ON_DATA
                       "--format turtle -e 'SELECT ?s { ?s ?p 7 }' >rows.ttl && "
                       "braid sparql --data made.ttl --named 'urn:x?a=b=rows.ttl' --format csv "
                       "-e 'SELECT ?g ?s { ?s ?p 7 GRAPH ?g { ?binding ?value ?s } }'",
               0, "g,s\nurn:x?a=b,urn:braid:a\n");
}

static void test_load_is_relative_to_the_request(BRAID_UNUSED void **state)
{
    expect_run("mkdir 'a b' && echo '<x> braid:size 8 .' >'a b/more.ttl' && echo 'LOAD <more.ttl>' >'a b/load.ru' && "
               "echo 'ASK { <x> ?p 8 }' >'a b/ask.rq' && " ON_DATA "--format csv 'a b/load.ru' 'a b/ask.rq'",
               0, "true\n");
}

static void test_refusals_name_the_place(BRAID_UNUSED void **state)
{
    const char *said = expect_run(ON_DATA "-e 'SELCT * {}'", 2, "");
    assert_contains(said, "-e:1:1:");
    assert_contains(said, "Try SELECT.");
    put_file("bad.ttl", "\nbraid:a nope:b 1 .\n");
    said = expect_run("braid sparql --data bad.ttl -e 'ASK {}'", 2, "");
    assert_contains(said, "bad.ttl:2:9:");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_requests_run_in_order_and_leave_the_file),
        cmocka_unit_test(test_a_table_lines_up_wide_letters_and_escapes_commands),
        cmocka_unit_test(test_turtle_reads_back),
        cmocka_unit_test(test_load_is_relative_to_the_request),
        cmocka_unit_test(test_refusals_name_the_place),
    };
    return cmocka_run_group_tests(tests, put_data, NULL);
}
