/// The parts of the map file's store that the OpenStreetMap store is made of.
#pragma once

#include "mapcache.h"

/// Whether a file that starts with these bytes is a map file, of any version.
bool braid_map_file_recognise(const char *bytes, size_t length);

/// A writer whose file has no name and goes when it is closed. Once it is committed it can be turned into a store.
braid_status braid_map_file_create_temporary(const braid_map_request *request, void **writer, braid_error *error);
braid_status braid_map_file_start_reading(void *writer, braid_box *bounds, braid_error *error);

braid_status braid_map_file_find(void *store, const braid_box *boxes, size_t count, braid_key_taker *take, void *user,
                                 braid_error *error);
braid_status braid_map_file_fetch(void *store, const braid_feature_key *keys, size_t count, braid_feature_taker *take,
                                  void *user, braid_error *error);
void braid_map_file_close(void *store);
