cmake_minimum_required(VERSION 3.21)
project(braid VERSION 0.1.0 DESCRIPTION "A stream engine that uses more cores to answer one row sooner" LANGUAGES C)

option(BRAID_TESTS "Build the tests (needs cmocka)" OFF)
option(BRAID_FUZZ "Build the tests' fuzzers too (needs Clang)" OFF)
option(BRAID_WERROR "Treat warnings as errors" OFF)
option(BRAID_LTO "Optimise a Release build at link time, where the compiler can" ON)
set(BRAID_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize=")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_FLAGS_RELEASE "-O2 -g1 -DNDEBUG")
add_compile_definitions(_GNU_SOURCE BRAID_VERSION="${PROJECT_VERSION}")
# Fused multiply-add would make a result depend on which processor's kernel computed it.
add_compile_options(-Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
                    -ffp-contract=off -fno-math-errno -fno-semantic-interposition $<$<BOOL:${BRAID_WERROR}>:-Werror>)
if(BRAID_SANITIZE)
  add_compile_options(-O1 -fsanitize=${BRAID_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${BRAID_SANITIZE})
endif()
if(BRAID_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link -fsanitize-recover=pointer-overflow) # See tests/fuzz/libfuzzer.
  add_compile_definitions(__SANITIZE_ADDRESS__) # As GCC does: arenas then poison what is not in use.
endif()

# A row passes through many small functions of several folders. The objects are fat, so that libbraid.a has real code.
include(CheckCCompilerFlag)
check_c_compiler_flag("-Werror -flto=auto -ffat-lto-objects" BRAID_HAS_FAT_LTO)
if(BRAID_LTO AND BRAID_HAS_FAT_LTO AND CMAKE_BUILD_TYPE STREQUAL "Release")
  set(uses_lto ON)
  add_compile_options(-flto=auto -ffat-lto-objects)
  add_link_options(-flto=auto)
endif()

include(GNUInstallDirs)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(expat REQUIRED IMPORTED_TARGET expat)
pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET hwloc)
pkg_check_modules(jemalloc REQUIRED IMPORTED_TARGET jemalloc)
pkg_check_modules(libmd REQUIRED IMPORTED_TARGET libmd)
pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET libpcre2-8)
pkg_check_modules(serd REQUIRED IMPORTED_TARGET serd-0)
pkg_check_modules(sqlite REQUIRED IMPORTED_TARGET sqlite3)
pkg_check_modules(urcu REQUIRED IMPORTED_TARGET liburcu-bp)
pkg_check_modules(zlib REQUIRED IMPORTED_TARGET zlib)

include(cmake/Folders.cmake)
braid_folder(base      FLOOR 0 LINKS m Threads::Threads)
braid_folder(sql       FLOOR 1 USES base)
braid_folder(expr      FLOOR 1 USES base LINKS PkgConfig::pcre2)
braid_folder(rdf       FLOOR 1 USES base LINKS PkgConfig::libmd PkgConfig::pcre2 PkgConfig::serd)
braid_folder(io        FLOOR 1 USES base LINKS PkgConfig::zlib)
braid_folder(store     FLOOR 1 USES base)
braid_folder(scheduler FLOOR 1 USES base LINKS PkgConfig::hwloc PkgConfig::urcu)
braid_folder(mapcache  FLOOR 1 USES base LINKS PkgConfig::expat PkgConfig::sqlite PkgConfig::zlib)
braid_folder(correlate FLOOR 1 USES base)
braid_folder(overlay   FLOOR 1 USES base)
braid_folder(shm       FLOOR 1 USES base)
braid_folder(wire      FLOOR 2 USES base shm)
braid_folder(cluster   FLOOR 2 USES base overlay)
braid_folder(operators FLOOR 2 USES base correlate expr mapcache overlay scheduler)
braid_folder(dataflow  FLOOR 3 USES base io operators scheduler)
braid_folder(plan      FLOOR 4 USES base expr operators rdf sql)
braid_folder(engine    FLOOR 5 USES base dataflow expr io mapcache overlay plan rdf scheduler sql store)
braid_folder(api       FLOOR 6 USES base dataflow engine shm wire)
braid_folder(server    FLOOR 6 USES base cluster dataflow engine overlay rdf scheduler shm sql store wire)

include(cmake/Embed.cmake)
braid_embed(braid_server braid_console_page   server/console/*.html)
braid_embed(braid_server braid_console_style  server/console/*.css)
braid_embed(braid_server braid_console_script server/console/*.js)

# braid_module(NAME library...) makes connectors/NAME a plug-in that the engine loads on first use.
file(RELATIVE_PATH modules_from_program "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}/braid")
target_compile_definitions(braid_engine PRIVATE BRAID_MODULES_FROM_PROGRAM="${modules_from_program}")
add_custom_target(modules)
function(braid_module name)
  file(GLOB sources CONFIGURE_DEPENDS connectors/${name}/*.c)
  add_library(module_${name} MODULE ${sources})
  set_target_properties(module_${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name}
                        LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/modules")
  target_link_libraries(module_${name} PRIVATE braid_base ${ARGN})
  add_dependencies(modules module_${name})
  install(TARGETS module_${name} DESTINATION "${CMAKE_INSTALL_LIBDIR}/braid")
endfunction()

pkg_check_modules(libpq IMPORTED_TARGET libpq)
if(libpq_FOUND)
  braid_module(postgres PkgConfig::libpq)
endif()
add_library(braid_net STATIC EXCLUDE_FROM_ALL connectors/net/net.c)
target_link_libraries(braid_net PUBLIC braid_base)
pkg_check_modules(libmosquitto IMPORTED_TARGET libmosquitto>=2.0)
if(libmosquitto_FOUND)
  braid_module(mqtt braid_net PkgConfig::libmosquitto)
endif()
pkg_check_modules(libnats IMPORTED_TARGET libnats>=3.4)
if(libnats_FOUND)
  braid_module(nats braid_net PkgConfig::libnats)
endif()

# libbraid is every folder up to api/. liburcu leaves destructors behind, so the shared one is never unloaded.
set(objects base sql expr rdf io store mapcache correlate overlay scheduler shm wire operators dataflow plan engine api)
list(TRANSFORM objects REPLACE ".+" "$<TARGET_OBJECTS:braid_\\0>")
set(private_links ${expat_LDFLAGS} ${sqlite_LDFLAGS} ${hwloc_LDFLAGS} ${libmd_LDFLAGS} ${pcre2_LDFLAGS}
                  ${serd_LDFLAGS} ${urcu_LDFLAGS} ${zlib_LDFLAGS} -lm -pthread)
list(JOIN private_links " " private_link_flags)
add_library(braid_shared SHARED ${objects})
add_library(braid_static STATIC ${objects})
foreach(library braid_shared braid_static)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME braid)
  target_include_directories(${library} INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
  target_link_libraries(${library} PRIVATE ${private_links})
endforeach()
set_target_properties(braid_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0 EXPORT_NAME braid)
target_link_options(braid_shared PRIVATE "LINKER:-z,nodelete")
set_target_properties(braid_static PROPERTIES EXPORT_NAME static)
if(uses_lto)
  # Another version of GCC would refuse this one's bytecode rather than fall back on the code beside it.
  add_custom_command(TARGET braid_static POST_BUILD VERBATIM
                     COMMAND "${CMAKE_OBJCOPY}" -R .gnu.lto_* -R .gnu.debuglto_* $<TARGET_FILE:braid_static>)
endif()

# Programs run on jemalloc, and the library finds it there. The sanitizers need malloc for themselves.
add_library(braid_jemalloc INTERFACE)
if(NOT BRAID_SANITIZE)
  target_link_libraries(braid_jemalloc INTERFACE -Wl,--push-state,--no-as-needed ${jemalloc_LINK_LIBRARIES} -Wl,--pop-state)
endif()

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS cli/*.c)
add_executable(braid ${cli_sources})
target_link_libraries(braid PRIVATE braid_jemalloc braid_api braid_server)
add_dependencies(braid modules)

add_executable(threshold examples/threshold.c)
target_link_libraries(threshold PRIVATE braid_shared)

add_library(example_plugin MODULE examples/plugin.c)
set_target_properties(example_plugin PROPERTIES PREFIX "")
target_include_directories(example_plugin PRIVATE include)
target_link_libraries(example_plugin PRIVATE m)

file(GLOB bench_sources CONFIGURE_DEPENDS bench/*.c)
pkg_check_modules(geos QUIET IMPORTED_TARGET geos)
if(geos_FOUND AND libpq_FOUND AND libmosquitto_FOUND) # The peers of the map and gateway benchmarks.
  add_executable(braid-bench EXCLUDE_FROM_ALL ${bench_sources} cli/demo/town.c tests/postgres/cluster.c
                 tests/connectors/broker.c tests/overlay/crowd.c tests/cli/excesses.c)
  target_link_libraries(braid-bench PRIVATE braid_jemalloc braid_api PkgConfig::geos PkgConfig::libpq
                        PkgConfig::libmosquitto)
  set_source_files_properties(bench/by_hand.c bench/aggregate.c PROPERTIES COMPILE_OPTIONS -O3) # The baselines.
endif()

include(cmake/Install.cmake)

if(BRAID_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
