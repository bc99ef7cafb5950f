/// Plug-ins, and the connectors that they bring.
#pragma once

#include <braid/bus_module.h>
#include <braid/plugin.h>

/// Add all that a plug-in describes, or if any of it is refused, none.
braid_status braid_runtime_add_plugin(braid_runtime *runtime, const braid_plugin *plugin, braid_error *error);

/// The same from a shared library, which stays loaded.
braid_status braid_runtime_load_plugin(braid_runtime *runtime, const char *path, braid_error *error);

/// Load Braid's own module for NATS, and open a cluster's bus with it.
braid_status braid_bus_open(const braid_bus_options *options, braid_bus_link *out, braid_error *error);

/// The connector for a URL's scheme, with the fields that its author did not know set to zero. Braid's own are loaded
/// on first use. The caller is inside the runtime, or has it to itself. No message shows more of the URL than that.
braid_status braid_runtime_find_connector(braid_runtime *runtime, const char *url, braid_connector *out,
                                          braid_error *error);
