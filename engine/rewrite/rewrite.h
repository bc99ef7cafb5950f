/// SPARQL on the engine's graph. Other folders get this through "engine/engine.h".
#pragma once

#include "../engine.h"
#include "rdf/rdf.h"

/// Run the bare SPARQL request in `script->text`. A query's answer is appended to `out`; it reads a snapshot, and
/// holds nobody up. An update is a transaction, and appends nothing. `open_rows` is not used.
braid_status braid_runtime_sparql(braid_runtime *runtime, const braid_script *script, braid_sparql_format format,
                                  braid_buffer *out, braid_error *error);
