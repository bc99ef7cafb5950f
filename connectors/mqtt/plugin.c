// What the module offers for mqtt:// and mqtts:// URLs.
#include "client.h"

static const char *const schemes[] = {"mqtt", "mqtts", NULL};
static const braid_connector connector = {
    .size = sizeof connector, .schemes = schemes, .source = &braid_mqtt_source, .sink = &braid_mqtt_sink};
static const braid_connector *const connectors[] = {&connector, NULL};

BRAID_PLUGIN(.name = "mqtt", .connectors = connectors);
