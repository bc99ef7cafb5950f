// A plug-in with one of each kind. docs/plugins.md shows it at work.
//
//     cc -shared -fPIC plugin.c -o plugin.so $(pkg-config --cflags braid) -lm
#include <braid/plugin.h>

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const braid_type doubles[] = {BRAID_TYPE_DOUBLE, BRAID_TYPE_DOUBLE};

static braid_status fail(braid_error *error, braid_status status, const char *cause)
{
    (void)snprintf(error->message, sizeof error->message, "%s", cause);
    return status;
}

// ---- dew_point(celsius, percent), by the Magnus formula

static braid_status call_dew_point(const braid_value *arguments, braid_value *result, void *user, braid_error *error)
{
    (void)user;
    const double celsius = arguments[0].real, percent = arguments[1].real;
    if (percent <= 0 || percent > 100)
        return fail(error, BRAID_ERR_DATA, "the humidity is not above 0 and at most 100");
    const double gamma = log(percent / 100) + 17.62 * celsius / (243.12 + celsius);
    *result = (braid_value){.real = 243.12 * gamma / (17.62 - gamma)};
    return BRAID_OK;
}

static const braid_function dew_point = {.size = sizeof dew_point,
                                         .name = "dew_point",
                                         .argument_types = doubles,
                                         .argument_count = 2,
                                         .result_type = BRAID_TYPE_DOUBLE,
                                         .call = call_dew_point,
                                         .pure = true};

// ---- rms(x), the root of the mean square

typedef struct {
    double squares, count;
} sums;

static void merge_sums(void *state, const void *other, void *user)
{
    (void)user;
    ((sums *)state)->squares += ((const sums *)other)->squares;
    ((sums *)state)->count += ((const sums *)other)->count;
}

static void add_to_sums(void *state, const braid_value *arguments, void *user)
{
    merge_sums(state, &(sums){arguments[0].real * arguments[0].real, 1}, user);
}

static braid_status read_sums(const void *state, braid_value *result, void *user, braid_error *error)
{
    (void)user, (void)error;
    const sums *all = state;
    if (all->count > 0)
        *result = (braid_value){.real = sqrt(all->squares / all->count)};
    return BRAID_OK;
}

static const braid_aggregate_function rms = {.size = sizeof rms,
                                             .name = "rms",
                                             .argument_types = doubles,
                                             .argument_count = 1,
                                             .result_type = BRAID_TYPE_DOUBLE,
                                             .state_size = sizeof(sums),
                                             .add = add_to_sums,
                                             .merge = merge_sums,
                                             .result = read_sums};

// ---- A source of the messages {"n": 1}, {"n": 2} and so on, which goes on where it was after a restart

enum { UP_TO };
static const braid_connector_option source_options[] = {[UP_TO] = {.key = "up_to", .usual = "10"}, {0}};
static const braid_connector_column metadata[] = {{.name = "is_last", .type = BRAID_TYPE_BOOLEAN}, {0}};

typedef struct {
    long long reached, last;
} counter;

static braid_status check_counter(const braid_connector_request *request, size_t *option, braid_error *error)
{
    char *end;
    *option = UP_TO;
    return strtoll(request->options[UP_TO], &end, 10) > 0 && !*end
               ? BRAID_OK
               : fail(error, BRAID_ERR_INVALID, "up_to is not a number above 0");
}

static braid_status open_counter(const braid_connector_request *request, braid_value position, void **out,
                                 braid_error *error)
{
    counter *self = *out = calloc(1, sizeof *self);
    if (!self)
        return fail(error, BRAID_ERR_NO_MEMORY, "out of memory");
    self->last = strtoll(request->options[UP_TO], NULL, 10);
    if (position.length == sizeof self->reached)
        memcpy(&self->reached, position.bytes, sizeof self->reached);
    return BRAID_OK;
}

static braid_status read_counter(void *source, braid_connector_intake *intake, braid_error *error)
{
    counter *self = source;
    char text[32];
    intake->has_ended = self->reached == self->last;
    if (intake->has_ended)
        return BRAID_OK;
    const int length = snprintf(text, sizeof text, "{\"n\": %lld}", ++self->reached);
    const braid_incoming delivery = {.size = sizeof delivery,
                                     .payload = {.bytes = text, .length = (uint32_t)length},
                                     .metadata = &(braid_value){.integer = self->reached == self->last},
                                     .position = {.bytes = (char *)&self->reached, .length = sizeof self->reached}};
    return intake->take(intake, &delivery, error);
}

static void close_counter(void *source, bool will_resume)
{
    (void)will_resume;
    free(source);
}

static bool always(const braid_connector_request *request)
{
    (void)request;
    return true;
}

static const braid_connector_source counter_source = {.size = sizeof counter_source,
                                                      .options = source_options,
                                                      .metadata = metadata,
                                                      .for_streams = true,
                                                      .check = check_counter,
                                                      .open = open_counter,
                                                      .read = read_counter,
                                                      .close = close_counter,
                                                      .replays = always};

// ---- A sink that adds a line for each row to a log: its label, and its message

enum { LOG, LABEL };
static const braid_connector_option sink_options[] = {
    [LOG] = {.key = "log", .flags = BRAID_OPTION_REQUIRED | BRAID_OPTION_PATH},
    [LABEL] = {.key = "label", .usual = "row", .flags = BRAID_OPTION_ADDRESS},
    {0}};

static braid_status open_log(const braid_connector_request *request, void **sink, braid_error *error)
{
    *sink = fopen(request->options[LOG], "a");
    return *sink ? BRAID_OK : fail(error, BRAID_ERR_STATE, strerror(errno));
}

static braid_status write_log(void *sink, const braid_outgoing *parcels, size_t count, size_t *taken,
                              braid_error *error)
{
    for (size_t i = 0; i < count; i++)
        (void)fprintf(sink, "%s %.*s\n", parcels[i].address.bytes, (int)parcels[i].payload.length,
                      parcels[i].payload.bytes);
    if (fflush(sink) != 0 || ferror(sink))
        return fail(error, BRAID_ERR_STATE, strerror(errno));
    *taken = count;
    return BRAID_OK;
}

static void close_log(void *sink)
{
    (void)fclose(sink);
}

static const braid_connector_sink log_sink = {
    .size = sizeof log_sink, .options = sink_options, .open = open_log, .write = write_log, .close = close_log};

// ---- What it offers

static const char *const schemes[] = {"example", NULL};
static const braid_connector connector = {
    .size = sizeof connector, .schemes = schemes, .source = &counter_source, .sink = &log_sink};

static const braid_function *const functions[] = {&dew_point, NULL};
static const braid_connector *const connectors[] = {&connector, NULL};
static const braid_aggregate_function *const aggregates[] = {&rms, NULL};

BRAID_PLUGIN(.name = "example", .functions = functions, .connectors = connectors, .aggregates = aggregates);
