// What the module offers for postgresql:// URLs.
#include "link.h"
#include "map.h"

static const char *const schemes[] = {"postgresql", "postgres", NULL};
static const braid_connector connector = {.size = sizeof connector,
                                          .schemes = schemes,
                                          .map_store = &braid_postgres_map_store,
                                          .source = &braid_postgres_source,
                                          .sink = &braid_postgres_sink};
static const braid_connector *const connectors[] = {&connector, NULL};

BRAID_PLUGIN(.name = "postgres", .connectors = connectors);
