// A server decides where each statement runs. It may wait for its workers, so it does that without the runtime's lock.
#include "../inside.h"

braid_status braid_statement_dispatch(const braid_statement *statement, braid_status (*run)(const braid_statement *))
{
    braid_runtime *runtime = statement->runtime;
    const braid_script *script = runtime->script;
    if (!script->delegate)
        return run(statement);
    const braid_referral referral = {statement->syntax, script, statement, run};
    runtime->script = NULL;
    pthread_mutex_unlock(&runtime->lock);
    const braid_status status = script->delegate(script->user, &referral, statement->error);
    pthread_mutex_lock(&runtime->lock);
    runtime->script = script;
    return status;
}

braid_status braid_referral_run_here(const braid_referral *referral)
{
    braid_runtime *runtime = referral->statement->runtime;
    pthread_mutex_lock(&runtime->lock);
    runtime->script = referral->script;
    const braid_status status = referral->run(referral->statement);
    runtime->script = NULL;
    pthread_mutex_unlock(&runtime->lock);
    return status;
}

bool braid_referral_is_routine(const braid_referral *referral, bool *replaces)
{
    const braid_sql_statement *syntax = referral->syntax;
    braid_runtime *runtime = referral->statement->runtime;
    const bool creates = syntax->kind == BRAID_SQL_CREATE;
    *replaces = false;
    if (creates && syntax->object == BRAID_SQL_STREAM)
        return !syntax->or_replace && !syntax->options.count;
    if (!creates || syntax->object != BRAID_SQL_QUERY)
        return syntax->kind == BRAID_SQL_PAUSE || syntax->kind == BRAID_SQL_RESUME ||
               (syntax->kind == BRAID_SQL_DROP && syntax->object == BRAID_SQL_QUERY);
    pthread_mutex_lock(&runtime->lock);
    const bool asks = runtime->settings.process || braid_option_find(syntax, "process");
    *replaces = braid_catalog_find(runtime, syntax->name.text);
    pthread_mutex_unlock(&runtime->lock);
    return !asks;
}
