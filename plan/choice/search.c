// The chooser of a switch: a prepared SPARQL query on one version of the graph.
#include "inside.h"

enum { MOST_COMPLAINTS = 16 };

struct braid_stream_search {
    braid_chooser base;

    // Immutable and in the circuit's arena, so other threads may read it while rows run, and after fini().
    const braid_operator *op;
    size_t part;
    const char *text, *variable, *query, *scan;
    braid_requirements required;
    braid_relation *candidates;
    size_t candidate_count;
    braid_dict by_name;
    bool is_open, is_watermarked;

    // The token holder's.
    braid_pattern pattern;
    braid_sparql_runner *runner;
    const braid_graph *version;
    braid_sparql_argument *arguments;
    braid_arena picks;
    char complaints[MOST_COMPLAINTS][sizeof((braid_error *)0)->message]; // Only ever added to.
    _Atomic size_t complaint_count;
    _Atomic bool is_stopped;

    size_t complaints_taken;
};

static braid_stream_search *search_of(const braid_operator *op)
{
    return (braid_stream_search *)braid_switch_chooser(op);
}

const braid_operator *braid_search_switch(const braid_stream_search *search)
{
    return search->op;
}

size_t braid_search_part(const braid_stream_search *search)
{
    return search->part;
}

const char *braid_search_scan_iri(const braid_stream_search *search)
{
    return search->scan;
}

const braid_relation *braid_search_find(const braid_stream_search *search, const char *name)
{
    const uint64_t hash = braid_name_hash(name);
    BRAID_DICT_EACH_MATCH(slot, &search->by_name, hash)
        if (braid_name_equal(((const braid_relation *)slot->item)->name, name))
            return slot->item;
    return NULL;
}

// ---- Choosing -------------------------------------------------------------------------------------------------------

static void complain(braid_stream_search *search, const braid_error *why)
{
    const size_t count = atomic_load_explicit(&search->complaint_count, memory_order_relaxed);
    for (size_t i = 0; i < count; i++)
        if (count == MOST_COMPLAINTS || strcmp(search->complaints[i], why->message) == 0)
            return;
    memcpy(search->complaints[count], why->message, sizeof why->message);
    // Pairs with the acquire in braid_search_take_complaint(): whoever sees the count sees the text.
    atomic_store_explicit(&search->complaint_count, count + 1, memory_order_release);
}

const char *braid_search_take_complaint(braid_stream_search *search)
{
    const size_t count = atomic_load_explicit(&search->complaint_count, memory_order_acquire);
    return search->complaints_taken < count ? search->complaints[search->complaints_taken++] : NULL;
}

// A stream that is no candidate has been complained of by a review, unless VALUES has named it.
static braid_status add_pick(braid_stream_search *search, const braid_term *const *cells, braid_picks *out,
                             braid_error *why)
{
    const braid_term *term = cells[search->pattern.cell];
    braid_arena *arena = &search->picks;
    braid_reference named;
    BRAID_TRY(braid_term_name_stream(term, arena, &named, why));
    const braid_relation *stream = braid_search_find(search, named.name);
    if (!stream || stream->kind != named.kind)
        return search->is_open ? braid_term_pass_over(term, "it does not exist or does not fit", arena, why) : BRAID_OK;
    braid_pick pick = {.input = (size_t)(stream - search->candidates),
                       .columns = BRAID_ARENA_NEW(arena, braid_pick_column, search->required.needs.count)};
    if (!pick.columns)
        return BRAID_ERR_NO_MEMORY;
    BRAID_TRY(braid_requirements_fit(&search->required, (braid_offer){stream, cells}, &pick, why));
    return braid_arena_push(arena, out, pick) ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}

static braid_status choose(braid_chooser *base, const braid_value *const *rows, braid_picks *out, braid_error *error)
{
    braid_stream_search *search = (braid_stream_search *)base;
    braid_sparql_answer answer = {0};
    braid_arena_rewind(&search->picks, (braid_arena_mark){0});
    for (size_t i = 0; i < search->pattern.request->parameter_count; i++)
        search->arguments[i].values = rows[i];
    if (search->version)
        BRAID_TRY(braid_sparql_query(search->runner, search->version,
                                     &(braid_sparql_input){.arguments = search->arguments}, &answer, error));
    for (size_t i = 0; i < answer.row_count; i++) {
        const braid_term *const *cells = answer.cells + i * answer.column_count;
        braid_error why;
        const braid_status status = cells[search->pattern.cell] ? add_pick(search, cells, out, &why) : BRAID_OK;
        if (status == BRAID_ERR_INVALID)
            complain(search, &why);
        else
            BRAID_TRY(status);
    }
    return BRAID_OK;
}

bool braid_search_is_behind(const braid_stream_search *search, const braid_graph *version)
{
    return search->version != version && !atomic_load_explicit(&search->is_stopped, memory_order_relaxed);
}

braid_status braid_search_move_to(braid_operator *op, const braid_graph *version, braid_error *error)
{
    braid_stream_search *search = search_of(op);
    braid_graph_release(search->version);
    search->version = braid_graph_retain(version);
    return braid_switch_choose(op, error);
}

// ---- Reviews --------------------------------------------------------------------------------------------------------

static bool has_same_candidates(const braid_stream_search *search, const braid_survey *survey)
{
    size_t count = 0;
    for (size_t i = 0; i < survey->offers.count; i++) {
        const braid_offer bare = {.stream = survey->offers.items[i].stream};
        if (!braid_survey_starts_stream(survey, i) ||
            braid_requirements_fit(&search->required, bare, &(braid_pick){0}, NULL) != BRAID_OK)
            continue;
        const braid_relation *wired = count < search->candidate_count ? &search->candidates[count++] : NULL;
        if (!wired || wired->lineage != bare.stream->lineage || strcmp(wired->name, bare.stream->name) != 0)
            return false;
    }
    return count == search->candidate_count && survey->is_open == search->is_open;
}

static braid_status list_complaints(const braid_stream_search *search, const braid_survey *survey, braid_arena *arena,
                                    braid_name_list *complaints)
{
    for (size_t i = 0; i < survey->complaints.count; i++)
        if (!braid_arena_push(arena, complaints, survey->complaints.items[i]))
            return BRAID_ERR_NO_MEMORY;
    for (size_t i = 0; !survey->is_open && i < survey->offers.count; i++) {
        braid_error why;
        if (braid_requirements_fit(&search->required, survey->offers.items[i], &(braid_pick){0}, &why) == BRAID_OK)
            continue;
        const char *complaint = braid_arena_print(arena, "%s", why.message);
        if (!complaint || !braid_arena_push(arena, complaints, complaint))
            return BRAID_ERR_NO_MEMORY;
    }
    return BRAID_OK;
}

braid_status braid_search_review(const braid_stream_search *search, const braid_planner *planner, braid_arena *arena,
                                 braid_name_list *complaints, bool *is_outdated, braid_error *error)
{
    if (atomic_load_explicit(&search->is_stopped, memory_order_relaxed))
        return BRAID_OK;
    braid_binder binder = braid_binder_for(planner, search->query, arena, arena, error);
    braid_pattern pattern;
    braid_survey survey = {0};
    braid_status status = braid_pattern_parse(&binder, search->text, (braid_position){0}, search->variable, &pattern);
    if (status == BRAID_OK)
        status = braid_survey_take(&binder, &pattern, &survey);
    if (status == BRAID_OK) {
        *is_outdated |= !has_same_candidates(search, &survey);
        status = list_complaints(search, &survey, arena, complaints);
        braid_inquiry_keep(&binder, &pattern, &survey);
    }
    braid_survey_fini(&survey);
    braid_sparql_free(pattern.request);
    return braid_explained(status, error);
}

// ---- Making one -----------------------------------------------------------------------------------------------------

static void describe(const braid_chooser *base, braid_buffer *out)
{
    const braid_stream_search *search = (const braid_stream_search *)base;
    for (size_t i = 0; i < atomic_load_explicit(&search->complaint_count, memory_order_relaxed); i++)
        braid_buffer_print(out, "%s\n", search->complaints[i]);
}

static void fini(braid_chooser *base)
{
    braid_stream_search *search = (braid_stream_search *)base;
    braid_sparql_runner_free(search->runner);
    braid_sparql_free(search->pattern.request);
    braid_graph_release(search->version);
    braid_arena_fini(&search->picks);
    atomic_store_explicit(&search->is_stopped, true, memory_order_relaxed);
}

static bool copy_relation(const braid_relation *from, braid_arena *arena, braid_relation *out)
{
    const size_t count = from->schema.count;
    braid_field *fields = BRAID_ARENA_NEW(arena, braid_field, count);
    *out = *from;
    out->name = braid_arena_string(arena, from->name, strlen(from->name));
    out->schema.fields = fields;
    out->facts = from->facts ? braid_arena_copy(arena, from->facts, count * sizeof *from->facts) : NULL;
    for (size_t i = 0; fields && i < count; i++) {
        const braid_field field = from->schema.fields[i];
        fields[i] = (braid_field){braid_arena_string(arena, field.name, strlen(field.name)), field.type};
        if (!fields[i].name)
            return false;
    }
    return fields && out->name && !out->facts == !from->facts;
}

// The table's slots end up in the arena with the rest.
static bool keep_candidates(const braid_search_spec *spec, braid_arena *arena, braid_stream_search *search)
{
    braid_dict dict = {.memory = arena->memory};
    bool whole = (search->candidates = BRAID_ARENA_NEW(arena, braid_relation, spec->candidate_count)) != NULL;
    for (size_t i = 0; whole && i < spec->candidate_count; i++) {
        braid_relation *copy = &search->candidates[i];
        whole =
            copy_relation(spec->candidates[i], arena, copy) && braid_dict_add(&dict, braid_name_hash(copy->name), copy);
    }
    search->by_name = dict;
    if (dict.slots)
        search->by_name.slots = braid_arena_copy(arena, dict.slots, (dict.mask + 1) * sizeof *dict.slots);
    whole &= !search->by_name.slots == !dict.slots;
    braid_dict_fini(&dict);
    return whole;
}

static braid_status prepare(braid_binder *binder, const braid_search_spec *spec, braid_stream_search *search)
{
    const braid_catalog *catalog = binder->catalog;
    braid_arena *arena = binder->builder.arena;
    search->text = braid_binder_keep(binder, spec->text);
    search->variable = braid_binder_keep(binder, spec->variable);
    search->query = braid_binder_keep(binder, binder->query);
    search->scan = braid_binder_keep(binder, spec->scan);
    BRAID_NEED(binder, search->text && search->variable && search->query && search->scan &&
                           keep_candidates(spec, arena, search));
    BRAID_TRY(braid_pattern_parse(binder, search->text, (braid_position){0}, search->variable, &search->pattern));
    const size_t controls = search->pattern.request->parameter_count;
    search->runner = braid_inquiry_take_runner(binder, &search->pattern);
    search->arguments = BRAID_ARENA_NEW(arena, braid_sparql_argument, controls);
    BRAID_NEED(binder, search->runner && search->arguments);
    for (size_t i = 0; i < controls; i++)
        search->arguments[i].types = spec->controls[i].types;
    const braid_graph *version = catalog->search_host->version(catalog->user);
    search->version = version ? braid_graph_retain(version) : NULL;
    return catalog->search_host->enlist(catalog->user, binder->query);
}

braid_status braid_search_new(braid_compiler *compiler, const braid_search_spec *spec, braid_chooser **out)
{
    braid_stream_search *search = BRAID_ARENA_NEW(compiler->site.arena, braid_stream_search, 1);
    BRAID_NEED(compiler->binder, search);
    search->base = (braid_chooser){choose, describe, fini};
    search->required = spec->required;
    search->candidate_count = spec->candidate_count;
    search->is_open = spec->is_open;
    search->is_watermarked = spec->is_watermarked;
    search->picks.memory = compiler->site.memory;
    const braid_status status = prepare(compiler->binder, spec, search);
    if (status != BRAID_OK)
        fini(&search->base);
    *out = &search->base;
    return status;
}

static bool waits_for_time(const braid_part *part)
{
    return !search_of(part->op) && (part->op->grain_us || (part->op->reads_time && part->input_count > 1));
}

braid_status braid_searches_start(braid_compiler *compiler, braid_searches *out)
{
    bool is_time_awaited = false;
    for (size_t i = compiler->circuit->parts.count; i-- > 0;) {
        braid_operator *op = compiler->circuit->parts.items[i].op;
        braid_stream_search *search = search_of(op);
        is_time_awaited |= waits_for_time(&compiler->circuit->parts.items[i]);
        if (!search)
            continue;
        BRAID_NEED(compiler->binder, braid_arena_push(&compiler->circuit->arena, out, search));
        search->op = op;
        search->part = i;
        search->required.needs_watermark = search->is_watermarked && is_time_awaited;
        BRAID_TRY(braid_switch_choose(op, compiler->binder->builder.error));
    }
    return BRAID_OK;
}
