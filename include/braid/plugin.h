/// Plug-ins: functions, aggregates and connectors, described as plain data.
///
/// A host passes a description to braid_register_plugin(). A shared library exports one with BRAID_PLUGIN, and needs
/// no link to libbraid. Each struct starts with its size and gains fields only at its end, so a plug-in keeps working
/// in later releases of the same BRAID_PLUGIN_ABI.
#ifndef BRAID_PLUGIN_H
#define BRAID_PLUGIN_H

#include <braid/connector.h>
#include <braid/map.h>
#include <braid/types.h>

#define BRAID_PLUGIN_ABI 1

/// An aggregate. Each group has `state_size` bytes, aligned to 16, that start as zeros. They are moved, and saved in
/// checkpoints, as they are, so they hold no pointers. The calls may come on any thread, and at once for two states.
typedef struct {
    size_t size; ///< sizeof(braid_aggregate_function), as its author compiled it.
    const char *name;
    const braid_type *argument_types;
    size_t argument_count; ///< 1 or 2.
    size_t state_size;     ///< At most 64 KiB.
    uint64_t version;      ///< Change it when the state's meaning changes, and saved state is reset and not misread.
    /// Take one row. Rows with a NULL argument are left out.
    void (*add)(void *state, const braid_value *arguments, void *user);
    /// Take all that `other` has taken. Either may have taken nothing.
    void (*merge)(void *state, const void *other, void *user);
    /// Answer as a braid_function_call does. It may have taken nothing, and more rows may follow.
    braid_status (*result)(const void *state, braid_value *result, void *user, braid_error *error);
    void *user;
    braid_type result_type;
    uint32_t reserved; ///< Leave zero.
} braid_aggregate_function;

/// What a `url` can name. Whatever it cannot do is NULL.
typedef struct {
    size_t size;                ///< sizeof(braid_connector), as its author compiled it.
    const char *const *schemes; ///< Such as "mqtt", without "://". The list ends with NULL.
    const braid_map_store *map_store;
    const braid_connector_source *source;
    const braid_connector_sink *sink;
} braid_connector;

/// Each list ends with NULL, and may be NULL. All of it is borrowed until the engine is closed.
typedef struct {
    size_t size;  ///< sizeof(braid_plugin), as its author compiled it.
    uint64_t abi; ///< BRAID_PLUGIN_ABI.
    const char *name;
    const braid_function *const *functions;
    const braid_connector *const *connectors;
    const braid_aggregate_function *const *aggregates;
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
