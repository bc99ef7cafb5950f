// A review's run of the SPARQL, kept for the compilation that follows it.
#include "inside.h"

static braid_inquiries *inquiries_of(const braid_binder *binder)
{
    return binder->catalog->search_host->inquiries(binder->catalog->user, binder->query);
}

void braid_inquiry_keep(braid_binder *binder, braid_pattern *pattern, braid_survey *survey)
{
    braid_inquiries *all = inquiries_of(binder);
    if (!all || !survey->runner)
        return;
    const braid_inquiry made = {braid_binder_keep(binder, pattern->text), pattern->request, survey->runner,
                                survey->answer};
    if (!made.text || !braid_arena_push(binder->scratch, all, made))
        return;
    pattern->request = NULL;
    survey->runner = NULL;
}

braid_inquiry *braid_inquiry_find(const braid_binder *binder, const char *text)
{
    const braid_inquiries *all = inquiries_of(binder);
    for (size_t i = 0; all && i < all->count; i++)
        if (all->items[i].runner && strcmp(all->items[i].text, text) == 0)
            return &all->items[i];
    return NULL;
}

braid_sparql_runner *braid_inquiry_take_runner(braid_binder *binder, braid_pattern *pattern)
{
    braid_inquiry *known = braid_inquiry_find(binder, pattern->text);
    if (!known)
        return braid_sparql_runner_new(binder->scratch->memory, pattern->request);
    braid_sparql_runner *runner = known->runner;
    braid_sparql_free(pattern->request);
    pattern->request = known->request;
    *known = (braid_inquiry){0};
    return runner;
}

void braid_inquiries_fini(braid_inquiries *inquiries)
{
    for (size_t i = 0; i < inquiries->count; i++) {
        braid_sparql_runner_free(inquiries->items[i].runner);
        braid_sparql_free(inquiries->items[i].request);
    }
    *inquiries = (braid_inquiries){0};
}
