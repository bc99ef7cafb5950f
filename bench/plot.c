// A table as an SVG line chart.
#include "bench.h"

enum { WIDTH = 760, HEIGHT = 400, LEFT = 70, RIGHT = 560, TOP = 50, BOTTOM = 330 };

typedef struct {
    braid_buffer svg;
    const bench_table *table;
    double low, high; // Logarithms of the axis's ends.
} chart;

static void add_label(chart *plot, double x, double y, const char *anchor, const char *text)
{
    braid_buffer_print(&plot->svg, "<text x='%.0f' y='%.0f' text-anchor='%s'>", x, y, anchor);
    for (; *text; text++) {
        if (*text == '<' || *text == '&')
            braid_buffer_add_string(&plot->svg, *text == '<' ? "&lt;" : "&amp;");
        else
            braid_buffer_add_char(&plot->svg, *text);
    }
    braid_buffer_add_string(&plot->svg, "</text>\n");
}

static double x_of(const chart *plot, size_t row)
{
    return LEFT + (RIGHT - LEFT) * ((double)row + 0.5) / (double)plot->table->count;
}

static double y_of(const chart *plot, double value)
{
    return BOTTOM - (BOTTOM - TOP) * (log10(value) - plot->low) / (plot->high - plot->low);
}

static void find_range(chart *plot, size_t lines)
{
    plot->low = INFINITY;
    plot->high = -INFINITY;
    for (size_t row = 0; row < plot->table->count; row++) {
        for (const double *cell = plot->table->cells[row]; cell < plot->table->cells[row] + lines; cell++) {
            plot->low = *cell > 0 ? fmin(plot->low, log10(*cell) - 0.1) : plot->low;
            plot->high = *cell > 0 ? fmax(plot->high, log10(*cell) + 0.1) : plot->high;
        }
    }
}

static void add_axes(chart *plot, const char *unit)
{
    static const double marks[] = {1, 2, 5};
    for (int power = -3; power < 9; power++) {
        for (size_t i = 0; i < BRAID_COUNT(marks); i++) {
            const double value = marks[i] * pow(10, power), y = y_of(plot, value);
            if (y >= TOP && y <= BOTTOM)
                braid_buffer_print(
                    &plot->svg,
                    "<path d='M%d %.0fH%d' stroke='#ddd'/><text x='%d' y='%.0f' text-anchor='end'>%g</text>\n", LEFT, y,
                    RIGHT, LEFT - 8, y + 4, value);
        }
    }
    for (size_t row = 0; row < plot->table->count; row++)
        add_label(plot, x_of(plot, row), BOTTOM + 20, "middle", plot->table->labels[row]);
    add_label(plot, (LEFT + RIGHT) / 2.0, BOTTOM + 48, "middle", plot->table->label);
    add_label(plot, LEFT - 8, TOP - 8, "end", unit);
    add_label(plot, WIDTH / 2.0, 20, "middle", plot->table->title);
}

// The colours are Okabe and Ito's, which the colour-blind can tell apart. A modelled line is dashed.
static void add_line(chart *plot, size_t column)
{
    static const char *const colours[] = {"#000000", "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"};
    const char *colour = colours[column % BRAID_COUNT(colours)], *name = plot->table->columns[column];
    const double legend_y = TOP + 10 + 22 * (double)column;
    braid_buffer_print(&plot->svg, "<g stroke='%s' fill='%s' stroke-width='2'>", colour, colour);
    for (size_t row = 0; row < plot->table->count; row++)
        if (plot->table->cells[row][column] > 0 && !strstr(name, "model"))
            braid_buffer_print(&plot->svg, "<circle cx='%.1f' cy='%.1f' r='2.5'/>", x_of(plot, row),
                               y_of(plot, plot->table->cells[row][column]));
    braid_buffer_print(&plot->svg, "<path fill='none' stroke-dasharray='%s' d='M%d %.0fh24",
                       strstr(name, "model") ? "5 4" : "none", RIGHT + 16, legend_y);
    for (size_t row = 0, drawn = 0; row < plot->table->count; row++)
        if (plot->table->cells[row][column] > 0)
            braid_buffer_print(&plot->svg, "%c%.1f %.1f", drawn++ ? 'L' : 'M', x_of(plot, row),
                               y_of(plot, plot->table->cells[row][column]));
    braid_buffer_add_string(&plot->svg, "'/></g>\n");
    add_label(plot, RIGHT + 48, legend_y + 4, "start", name);
}

void bench_plot(const bench_table *table, size_t lines, const char *unit, const char *name)
{
    chart plot = {.svg.memory = &bench_memory, .table = table};
    find_range(&plot, lines);
    braid_buffer_print(&plot.svg,
                       "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' font-family='sans-serif' "
                       "font-size='13'>\n<rect width='100%%' height='100%%' fill='white'/>\n",
                       WIDTH, HEIGHT);
    add_axes(&plot, unit);
    for (size_t column = 0; column < lines; column++)
        add_line(&plot, column);
    braid_buffer_add_string(&plot.svg, "</svg>\n");
    bench_write(name, "svg", &plot.svg);
    braid_buffer_fini(&plot.svg);
}
