# fuzz_replay runs the seeds in any build. With BRAID_FUZZ, each folder of seeds also gets a libFuzzer program.
add_library(braid_confined INTERFACE)
target_link_libraries(braid_confined INTERFACE braid_api cluster_helpers io_helpers shm_helpers)
foreach(call dlopen fopen gzopen mkdir open opendir rename rmdir socket sqlite3_open_v2 unlink) # See confinement.c.
  target_link_options(braid_confined INTERFACE "LINKER:--wrap=${call},--undefined=__wrap_${call}")
endforeach()
braid_tests(fuzz braid_confined)

if(BRAID_FUZZ)
  file(GLOB targets CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_LIST_DIR}/seeds" "${CMAKE_CURRENT_LIST_DIR}/seeds/*")
  foreach(name IN LISTS targets)
    add_executable(fuzzer_${name} fuzz/libfuzzer/entry.c)
    target_compile_definitions(fuzzer_${name} PRIVATE FUZZ_TARGET=fuzz_${name})
    target_link_libraries(fuzzer_${name} PRIVATE fuzz_helpers)
    target_link_options(fuzzer_${name} PRIVATE -fsanitize=fuzzer LINKER:--wrap=__ubsan_handle_pointer_overflow)
  endforeach()
else()
  add_library(fuzzer_entry OBJECT fuzz/libfuzzer/entry.c) # So that it is compiled and linted.
  target_compile_definitions(fuzzer_entry PRIVATE FUZZ_TARGET=fuzz_sql)
  target_link_libraries(fuzzer_entry PRIVATE test_support)
endif()
