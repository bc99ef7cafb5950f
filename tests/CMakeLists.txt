# Each tests/FOLDER/test_NAME.c is a cmocka program, FOLDER_NAME, linked to that folder's library, to the other C files
# beside it and to tests/support. A file that holds the words "Runs under ThreadSanitizer" gets the label `threads`.
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support})
target_include_directories(test_support PUBLIC "${PROJECT_SOURCE_DIR}")
target_compile_definitions(test_support PUBLIC BRAID_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(test_support PUBLIC braid_base PkgConfig::cmocka)
add_custom_target(threaded_tests)

function(braid_tests folder library)
  if(NOT TARGET ${library})
    return()
  endif()
  file(GLOB programs CONFIGURE_DEPENDS ${folder}/test_*.c)
  file(GLOB helpers CONFIGURE_DEPENDS ${folder}/*.c)
  list(FILTER helpers EXCLUDE REGEX "/test_[^/]*$")
  if(helpers)
    add_library(${folder}_helpers STATIC ${helpers})
    target_link_libraries(${folder}_helpers PUBLIC ${library} test_support)
    set(library ${folder}_helpers)
  endif()
  add_custom_target(${folder}_tests)
  foreach(source IN LISTS programs)
    string(REGEX REPLACE ".*/test_(.*)\\.c" "${folder}_\\1" name "${source}")
    add_executable(${name} "${source}")
    target_link_libraries(${name} PRIVATE ${library} test_support)
    add_dependencies(${folder}_tests ${name})
    add_test(NAME ${name} COMMAND ${name})
    file(STRINGS "${source}" threaded REGEX "Runs under ThreadSanitizer")
    if(threaded)
      set_tests_properties(${name} PROPERTIES LABELS threads)
      add_dependencies(threaded_tests ${name})
    endif()
  endforeach()
endfunction()

foreach(folder base sql expr rdf io store mapcache correlate overlay scheduler shm wire cluster operators dataflow plan engine api)
  braid_tests(${folder} braid_${folder})
endforeach()

# Its helpers stand in for the C library's file calls and for base/arena.c, so they are linked whole and first.
file(GLOB fault_sources CONFIGURE_DEPENDS faults/*.c)
add_executable(faults ${fault_sources})
target_link_libraries(faults PRIVATE braid_engine test_support)
add_test(NAME faults COMMAND faults)

if(TARGET rdf_helpers)
  target_link_libraries(rdf_helpers PUBLIC PkgConfig::expat) # For the results of the W3C suites.
endif()
add_dependencies(api_helpers braid) # They also run against a server.

# These run the built program, and build the examples of the docs against an installed copy of the library.
set(compiler "${CMAKE_C_COMPILER}")
if(BRAID_SANITIZE)
  string(APPEND compiler " -fsanitize=${BRAID_SANITIZE}")
endif()
add_library(braid_as_built INTERFACE)
target_link_libraries(braid_as_built INTERFACE braid_rdf)
target_compile_definitions(braid_as_built INTERFACE BRAID_BINARY_DIR="${PROJECT_BINARY_DIR}"
                           BRAID_COMPILER="${compiler}")
add_dependencies(braid_as_built braid braid_shared braid_static threshold example_plugin)
braid_tests(cli braid_as_built)
add_library(braid_beside_server INTERFACE)
target_link_libraries(braid_beside_server INTERFACE braid_api braid_server cli_helpers)
braid_tests(server braid_beside_server)
braid_tests(connectors braid_beside_server)
target_link_libraries(server_url_streams PRIVATE connectors_helpers)
add_library(braid_in_cluster INTERFACE)
target_link_libraries(braid_in_cluster INTERFACE server_helpers connectors_helpers)
braid_tests(nodes braid_in_cluster)

# These start processes by the dozen, which a busy machine makes slow. Each wait in them has a limit of its own.
get_directory_property(patient TESTS)
list(FILTER patient INCLUDE REGEX "^(server|nodes)_")
set_tests_properties(${patient} PROPERTIES TIMEOUT 900)

# These compare Braid with a PostgreSQL server, which they start themselves.
pkg_check_modules(libpq REQUIRED IMPORTED_TARGET libpq)
add_library(braid_beside_postgres INTERFACE)
target_link_libraries(braid_beside_postgres INTERFACE braid_api PkgConfig::libpq)
add_dependencies(braid_beside_postgres braid modules)
target_compile_definitions(braid_beside_postgres INTERFACE BRAID_BINARY_DIR="${PROJECT_BINARY_DIR}")
braid_tests(postgres braid_beside_postgres)

# These use --http, from Python's standard library and from Chromium.
foreach(name access browser routes)
  add_test(NAME console_${name} COMMAND python3 -B "${CMAKE_CURRENT_SOURCE_DIR}/console/test_${name}.py")
  set_tests_properties(console_${name} PROPERTIES ENVIRONMENT "BRAID=${PROJECT_BINARY_DIR}/braid")
endforeach()

include(fuzz/Fuzz.cmake)
