#include "client.h"

#include <stdio.h>
#include <unistd.h>

enum { PING_MS = 15 * 1000, PENDING_MESSAGES = 1 << 20, PENDING_BYTES = 64 << 20 };

bool braid_nats_is_subject(const char *subject, bool has_wildcards)
{
    for (const char *at = subject;; at++) {
        const size_t length = strcspn(at, ". \t\r\n");
        const bool is_wildcard = length == 1 && (*at == '*' || *at == '>');
        if (!length || (is_wildcard && (!has_wildcards || (*at == '>' && at[1]))))
            return false;
        at += length;
        if (*at != '.')
            return !*at;
    }
}

braid_status braid_nats_check(const braid_connector_request *request, bool has_wildcards, size_t *option,
                              braid_error *error)
{
    const char *subject = request->options[BRAID_NATS_SUBJECT];
    BRAID_TRY(braid_net_check(request, option, error));
    if (braid_nats_is_subject(subject, has_wildcards))
        return BRAID_OK;
    *option = BRAID_NATS_SUBJECT;
    braid_error_set(error, BRAID_ERR_INVALID, (braid_position){0}, "\"%s\" is not a subject to %s to", subject,
                    has_wildcards ? "subscribe" : "publish");
    braid_error_hint(error, "Write words with dots between them and no space. Only a stream's can hold * or a last >.");
    return BRAID_ERR_INVALID;
}

// The library's text is "(file:line): cause".
static const char *last_cause(natsStatus outcome)
{
    natsStatus last = NATS_OK;
    const char *text = nats_GetLastError(&last), *cause = text && last == outcome ? strstr(text, "): ") : NULL;
    return cause ? cause + strlen("): ") : natsStatus_GetText(outcome);
}

braid_status braid_nats_judge(natsStatus outcome, braid_error *error)
{
    if (outcome == NATS_OK)
        return BRAID_OK;
    if (outcome == NATS_CONNECTION_AUTH_FAILED)
        return braid_fail(error, BRAID_ERR_INVALID,
                          "the server refused the username, password or token (not authorized)");
    if (outcome != NATS_SSL_ERROR)
        return braid_fail(error, BRAID_ERR_STATE, "the connection to NATS failed: %s", last_cause(outcome));
    braid_error_set(error, BRAID_ERR_INVALID, (braid_position){0}, "TLS failed, as for a wrong certificate: %s",
                    last_cause(outcome));
    braid_error_hint(error, "Check ca_file, that the url has the name in the server's certificate, and cert_file.");
    return BRAID_ERR_INVALID;
}

braid_status braid_nats_confirm(natsConnection *connection, braid_error *error)
{
    const natsStatus outcome = natsConnection_FlushTimeout(connection, BRAID_NATS_ANSWER_MS);
    const char *complaint = NULL;
    if (outcome == NATS_OK && natsConnection_GetLastError(connection, &complaint) == NATS_NOT_PERMITTED)
        return braid_fail(error, BRAID_ERR_INVALID, "the server refused: %s", complaint);
    return braid_nats_judge(outcome, error);
}

braid_status braid_nats_limit_pending(natsSubscription *subscription, braid_error *error)
{
    return braid_nats_judge(natsSubscription_SetPendingLimits(subscription, PENDING_MESSAGES, PENDING_BYTES), error);
}

// The library's own handler prints.
static void ignore_error(BRAID_UNUSED natsConnection *connection, BRAID_UNUSED natsSubscription *subscription,
                         BRAID_UNUSED natsStatus outcome, BRAID_UNUSED void *user)
{
}

static braid_status secure(natsOptions *settings, const char *const *options, const char *host, braid_error *error)
{
    if (options[BRAID_NET_CA] || options[BRAID_NET_CERT])
        BRAID_TRY(braid_nats_judge(natsOptions_SetSecure(settings, true), error));
    if (options[BRAID_NET_CA])
        BRAID_TRY(braid_nats_judge(natsOptions_LoadCATrustedCertificates(settings, options[BRAID_NET_CA]), error));
    if (options[BRAID_NET_CERT])
        BRAID_TRY(braid_nats_judge(
            natsOptions_LoadCertificatesChain(settings, options[BRAID_NET_CERT], options[BRAID_NET_KEY]), error));
    return options[BRAID_NET_CA] ? braid_nats_judge(natsOptions_SetExpectedHostname(settings, host), error) : BRAID_OK;
}

// As in other clients, a name without a password in the URL is a token.
static natsStatus identify(natsOptions *settings, const char *const *options, const braid_net_target *target)
{
    if (options[BRAID_NATS_CREDS])
        return natsOptions_SetUserCredentialsFromFiles(settings, options[BRAID_NATS_CREDS], NULL);
    if (options[BRAID_NATS_TOKEN] || (!target->password && !options[BRAID_NET_USERNAME]))
        return natsOptions_SetToken(settings, options[BRAID_NATS_TOKEN] ? options[BRAID_NATS_TOKEN] : target->username);
    return natsOptions_SetUserInfo(settings, target->username, target->password);
}

static braid_status connect_with(natsOptions *settings, const braid_connector_request *request,
                                 const braid_net_target *target, natsConnection **out, braid_error *error)
{
    char url[sizeof target->host + 32];
    (void)snprintf(url, sizeof url, strchr(target->host, ':') ? "nats://[%s]:%d" : "nats://%s:%d", target->host,
                   target->port);
    natsOptions_SetAllowReconnect(settings, false);
    natsOptions_SetPingInterval(settings, PING_MS);
    natsOptions_SetWriteDeadline(settings, BRAID_NATS_ANSWER_MS);
    natsOptions_SetErrorHandler(settings, ignore_error, NULL);
    BRAID_TRY(braid_nats_judge(natsOptions_SetURL(settings, url), error));
    BRAID_TRY(braid_nats_judge(identify(settings, request->options, target), error));
    BRAID_TRY(secure(settings, request->options, target->host, error));
    const natsStatus outcome = natsConnection_Connect(out, settings);
    // Under TLS 1.3 the server judges a client's certificate after the handshake, and hangs up in place of an answer.
    const bool is_turned_away =
        outcome == NATS_PROTOCOL_ERROR && (request->options[BRAID_NET_CA] || request->options[BRAID_NET_CERT]);
    return braid_nats_judge(is_turned_away ? NATS_SSL_ERROR : outcome, error);
}

braid_status braid_nats_connect(const braid_connector_request *request, bool is_prompt, natsConnection **out,
                                braid_error *error)
{
    braid_net_target target;
    natsOptions *settings = NULL;
    *out = NULL;
    BRAID_TRY(braid_net_parse(request, 4222, &target, error));
    const char *credentials = request->options[BRAID_NATS_CREDS];
    if (credentials && access(credentials, R_OK) != 0)
        return braid_fail_system(error, "read the credentials", credentials);
    BRAID_TRY(braid_net_reach(request, &target, error));
    braid_net_guard_signals();
    const natsStatus outcome = natsOptions_Create(&settings); // The first call starts the library.
    braid_net_restore_signals();
    BRAID_TRY(braid_nats_judge(outcome, error));
    natsOptions_SetSendAsap(settings, is_prompt);
    const braid_status status = connect_with(settings, request, &target, out, error);
    natsOptions_Destroy(settings);
    return status;
}
