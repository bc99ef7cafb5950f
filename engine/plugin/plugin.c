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
} own_modules[] = {{"postgresql", "postgres"}, {"postgres", "postgres"}};

static braid_status add_connector(braid_runtime *runtime, const braid_connector *theirs, braid_error *error)
{
    braid_connector connector;
    BRAID_TRY(braid_sized_read(&connector, sizeof connector, theirs, "braid_connector", error));
    if (!connector.schemes || !*connector.schemes)
        return braid_fail(error, BRAID_ERR_INVALID, "a connector needs a scheme");
    return braid_arena_push(&runtime->arena, &runtime->connectors, connector) ? BRAID_OK : braid_fail_memory(error);
}

static braid_status add_parts(braid_runtime *runtime, const braid_plugin *plugin, braid_error *error)
{
    for (const braid_function *const *function = plugin->functions; function && *function; function++)
        BRAID_TRY(braid_registry_add(&runtime->registry, *function, error));
    for (const braid_connector *const *connector = plugin->connectors; connector && *connector; connector++)
        BRAID_TRY(add_connector(runtime, *connector, error));
    return BRAID_OK;
}

static braid_status add(braid_runtime *runtime, const braid_plugin *theirs, braid_error *error)
{
    const size_t functions = runtime->registry.functions.count, connectors = runtime->connectors.count;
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

static braid_status load_own_module(braid_runtime *runtime, const char *module, braid_error *error)
{
    static const char *const places[] = {"braid", "modules", "../modules", BRAID_MODULES_FROM_PROGRAM};
    char folder[PATH_MAX], path[PATH_MAX * 2];
    find_own_folder(folder);
    for (size_t i = 0; i < BRAID_COUNT(places); i++) {
        (void)snprintf(path, sizeof path, "%s/%s/%s.so", folder, places[i], module);
        if (access(path, F_OK) == 0)
            return load(runtime, path, error);
    }
    braid_error_set(error, BRAID_ERR_IO, (braid_position){0}, "the module %s.so is not installed", module);
    braid_error_hint(error, "Put it in %s/braid, or load it as a plug-in.", folder);
    return BRAID_ERR_IO;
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
    braid_error_hint(error, "Check the scheme, or load the plug-in that has it.");
    return BRAID_ERR_NOT_FOUND;
}
