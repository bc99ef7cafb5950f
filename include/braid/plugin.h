/// Plug-ins: functions, aggregates and connectors, described as plain data.
///
/// A host passes a description to braid_register_plugin(). A shared library exports one with BRAID_PLUGIN, and needs
/// no link to libbraid. Each struct starts with its size and gains fields only at its end, so a plug-in keeps working
/// in later releases of the same BRAID_PLUGIN_ABI.
#ifndef BRAID_PLUGIN_H
#define BRAID_PLUGIN_H

#include <braid/map.h>
#include <braid/types.h>

#define BRAID_PLUGIN_ABI 1

/// What a `url` can name. Whatever it cannot do is NULL.
typedef struct {
    size_t size;                ///< sizeof(braid_connector), as its author compiled it.
    const char *const *schemes; ///< Such as "mqtt", without "://". The list ends with NULL.
    const braid_map_store *map_store;
} braid_connector;

/// Each list ends with NULL, and may be NULL. All of it is borrowed until the engine is closed.
typedef struct {
    size_t size;  ///< sizeof(braid_plugin), as its author compiled it.
    uint64_t abi; ///< BRAID_PLUGIN_ABI.
    const char *name;
    const braid_function *const *functions;
    const braid_connector *const *connectors;
} braid_plugin;

#ifdef __cplusplus
#define BRAID_PLUGIN_LINKAGE extern "C"
#else
#define BRAID_PLUGIN_LINKAGE
#endif

/// Export a description from a shared library: `BRAID_PLUGIN(.name = "mine", .functions = functions);`
#define BRAID_PLUGIN(...)                                       \
    BRAID_PLUGIN_LINKAGE __attribute__((visibility("default"))) \
    const braid_plugin braid_export = {.size = sizeof(braid_plugin), .abi = BRAID_PLUGIN_ABI, __VA_ARGS__}

#endif
