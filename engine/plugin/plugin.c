// Taking in a plug-in's description, from the host or from a shared library.
#include "../inside.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

static const struct {
    const char *scheme, *module;
} own_modules[] = {
    {"mqtt", "mqtt"}, {"mqtts", "mqtt"}, {"nats", "nats"}, {"postgresql", "postgres"}, {"postgres", "postgres"}};

static bool is_zero(const bool *flags, size_t count)
{
    return !memchr(flags, true, count);
}

// These two put a copy of our own size in the place of what the plug-in gave.
static braid_status take_source(braid_arena *arena, const braid_connector_source **source, braid_error *error)
{
    braid_connector_source ours;
    BRAID_TRY(braid_sized_read(&ours, sizeof ours, *source, "braid_connector_source", error));
    if (!ours.open || !ours.read || !ours.close || !(ours.for_streams || ours.for_tables) ||
        !is_zero(ours.reserved, sizeof ours.reserved))
        return braid_fail(error, BRAID_ERR_INVALID,
                          "a source needs open, read, close, for_streams or for_tables, and no reserved field");
    return (*source = braid_arena_copy(arena, &ours, sizeof ours)) ? BRAID_OK : braid_fail_memory(error);
}

static braid_status take_sink(braid_arena *arena, const braid_connector_sink **sink, braid_error *error)
{
    braid_connector_sink ours;
    BRAID_TRY(braid_sized_read(&ours, sizeof ours, *sink, "braid_connector_sink", error));
    if (!ours.open || !ours.write || !ours.close || !is_zero(ours.reserved, sizeof ours.reserved))
        return braid_fail(error, BRAID_ERR_INVALID, "a sink needs open, write, close, and no reserved field");
    return (*sink = braid_arena_copy(arena, &ours, sizeof ours)) ? BRAID_OK : braid_fail_memory(error);
}

static braid_status add_connector(braid_runtime *runtime, const braid_connector *theirs, braid_error *error)
{
    braid_connector connector;
    BRAID_TRY(braid_sized_read(&connector, sizeof connector, theirs, "braid_connector", error));
    if (!connector.schemes || !*connector.schemes)
        return braid_fail(error, BRAID_ERR_INVALID, "a connector needs a scheme");
    if (connector.source)
        BRAID_TRY(take_source(&runtime->arena, &connector.source, error));
    if (connector.sink)
        BRAID_TRY(take_sink(&runtime->arena, &connector.sink, error));
    return braid_arena_push(&runtime->arena, &runtime->connectors, connector) ? BRAID_OK : braid_fail_memory(error);
}

static braid_status add_parts(braid_runtime *runtime, const braid_plugin *plugin, braid_error *error)
{
    for (const braid_function *const *function = plugin->functions; function && *function; function++)
        BRAID_TRY(braid_registry_add(&runtime->registry, *function, error));
    for (const braid_aggregate_function *const *aggregate = plugin->aggregates; aggregate && *aggregate; aggregate++)
        BRAID_TRY(braid_registry_add_aggregate(&runtime->registry, *aggregate, error));
    for (const braid_connector *const *connector = plugin->connectors; connector && *connector; connector++)
        BRAID_TRY(add_connector(runtime, *connector, error));
    return BRAID_OK;
}

static braid_status add(braid_runtime *runtime, const braid_plugin *theirs, braid_error *error)
{
    const size_t functions = runtime->registry.functions.count, aggregates = runtime->registry.aggregates.count;
    const size_t connectors = runtime->connectors.count;
    braid_plugin plugin;
    if (theirs->size < offsetof(braid_plugin, name) || theirs->abi != BRAID_PLUGIN_ABI) {
        braid_error_set(error, BRAID_ERR_INVALID, (braid_position){0},
                        "the plug-in was not built for version %d of the plug-in ABI", BRAID_PLUGIN_ABI);
        braid_error_hint(error, "Build it again with the <braid/plugin.h> of this release.");
        return BRAID_ERR_INVALID;
    }
    BRAID_TRY(braid_sized_read(&plugin, sizeof plugin, theirs, "braid_plugin", error));
    const braid_status status = add_parts(runtime, &plugin, error);
    if (status != BRAID_OK) {
        runtime->registry.functions.count = functions;
        runtime->registry.aggregates.count = aggregates;
        runtime->connectors.count = connectors;
    }
    return status;
}

// A library is never unloaded, since it may have left threads or destructors behind.
static braid_status load(braid_runtime *runtime, const char *path, braid_error *error)
{
    const char *file = strchr(path, '/') ? path : braid_arena_print(&runtime->arena, "./%s", path);
    if (!file)
        return braid_fail_memory(error);
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return braid_fail(error, BRAID_ERR_IO, "cannot load a plug-in: %s", dlerror());
    const braid_plugin *plugin = dlsym(library, "braid_export");
    if (!plugin) {
        braid_error_set(error, BRAID_ERR_INVALID, (braid_position){0}, "\"%s\" is not a plug-in", path);
        braid_error_hint(error, "Describe what it offers with BRAID_PLUGIN(...).");
        return BRAID_ERR_INVALID;
    }
    const braid_status status = add(runtime, plugin, error);
    if (status != BRAID_OK)
        braid_error_prefix(error, "%s", path);
    return status;
}

braid_status braid_runtime_add_plugin(braid_runtime *runtime, const braid_plugin *plugin, braid_error *error)
{
    BRAID_TRY(braid_runtime_lock(runtime, error));
    const braid_status status = add(runtime, plugin, error);
    braid_runtime_leave(runtime);
    return status;
}

braid_status braid_runtime_load_plugin(braid_runtime *runtime, const char *path, braid_error *error)
{
    BRAID_TRY(braid_runtime_lock(runtime, error));
    const braid_status status = load(runtime, path, error);
    braid_runtime_leave(runtime);
    return status;
}

// ---- Braid's own modules

// The folder of the shared library that holds this code, or else of the program.
static void find_own_folder(char folder[PATH_MAX])
{
    Dl_info found;
    const bool is_library = dladdr(own_modules, &found) && strstr(found.dli_fname, "libbraid.so");
    if (!realpath(is_library ? found.dli_fname : "/proc/self/exe", folder))
        strcpy(folder, "./"); // NOLINT(clang-analyzer-security.insecureAPI.strcpy): it fits.
    *strrchr(folder, '/') = '\0';
}

enum { MODULE_PATH_BYTES = PATH_MAX * 2 };

static braid_status find_own_module(const char *module, char path[MODULE_PATH_BYTES], braid_error *error)
{
    static const char *const places[] = {"braid", "modules", "../modules", BRAID_MODULES_FROM_PROGRAM};
    char folder[PATH_MAX];
    find_own_folder(folder);
    for (size_t i = 0; i < BRAID_COUNT(places); i++) {
        (void)snprintf(path, MODULE_PATH_BYTES, "%s/%s/%s.so", folder, places[i], module);
        if (access(path, F_OK) == 0)
            return BRAID_OK;
    }
    braid_error_set(error, BRAID_ERR_IO, (braid_position){0}, "the module %s.so is not installed", module);
    braid_error_hint(error, "Put it in %s/braid, or load it as a plug-in.", folder);
    return BRAID_ERR_IO;
}

static braid_status load_own_module(braid_runtime *runtime, const char *module, braid_error *error)
{
    char path[MODULE_PATH_BYTES];
    BRAID_TRY(find_own_module(module, path, error));
    return load(runtime, path, error);
}

braid_status braid_bus_open(const braid_bus_options *options, braid_bus_link *out, braid_error *error)
{
    char path[MODULE_PATH_BYTES];
    BRAID_TRY(find_own_module("nats", path, error));
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    braid_bus_opener *open_bus = library ? (braid_bus_opener *)dlsym(library, "braid_export_bus") : NULL;
    if (!open_bus)
        return braid_fail(error, BRAID_ERR_IO, "cannot load the module for NATS: %s", dlerror());
    return open_bus(options, out, error);
}

static bool has_scheme(const char *url, const char *scheme)
{
    return strncasecmp(url, scheme, strlen(scheme)) == 0 && strncmp(url + strlen(scheme), "://", strlen("://")) == 0;
}

// The last to be added wins, so that a plug-in can take the place of another.
static bool find_added(const braid_runtime *runtime, const char *url, braid_connector *out)
{
    for (size_t i = runtime->connectors.count; i-- > 0;) {
        *out = runtime->connectors.items[i];
        for (const char *const *scheme = out->schemes; *scheme; scheme++)
            if (has_scheme(url, *scheme))
                return true;
    }
    return false;
}

braid_status braid_runtime_find_connector(braid_runtime *runtime, const char *url, braid_connector *out,
                                          braid_error *error)
{
    for (size_t i = 0; i < BRAID_COUNT(own_modules); i++)
        if (has_scheme(url, own_modules[i].scheme) && !find_added(runtime, url, out))
            BRAID_TRY(load_own_module(runtime, own_modules[i].module, error));
    if (find_added(runtime, url, out))
        return BRAID_OK;
    const char *colon = strstr(url, "://");
    if (!colon)
        return braid_fail(error, BRAID_ERR_INVALID, "a url starts with a scheme and \"://\"");
    braid_error_set(error, BRAID_ERR_NOT_FOUND, (braid_position){0}, "there is no connector for \"%.*s://\"",
                    (int)BRAID_MIN(colon - url, 40), url);
    braid_error_hint(error, "Braid has mqtt://, mqtts://, nats:// and postgresql://. Another needs its plug-in.");
    return BRAID_ERR_NOT_FOUND;
}
