// What the module offers for nats:// URLs.
#include "client.h"

static const char *const schemes[] = {"nats", NULL};
static const braid_connector connector = {
    .size = sizeof connector, .schemes = schemes, .source = &braid_nats_source, .sink = &braid_nats_sink};
static const braid_connector *const connectors[] = {&connector, NULL};

BRAID_PLUGIN(.name = "nats", .connectors = connectors);
