/// How a server gets a bus from the module that holds it, so that only a server in a cluster loads the NATS library.
#ifndef BRAID_BUS_MODULE_H
#define BRAID_BUS_MODULE_H

#include "bus.h"

/// All but `url` may be NULL. They are copied, and no message shows a password, a token or the URL.
typedef struct {
    const char *url; ///< nats://[user[:password]@]host[:port]
    const char *username, *password, *token;
    const char *creds_file, *ca_file, *cert_file, *key_file;
} braid_bus_options;

/// An open bus. It connects once it has been told to listen, and then again for ever. Each call takes `bus.self`.
typedef struct {
    braid_bus bus;
    /// Readable from when there is an event, or `fault` has changed, until `bus.next` has given false.
    int descriptor;
    /// BRAID_OK while it is connected and its watch is current. Otherwise it says why not: with BRAID_ERR_STATE for a
    /// server that is away, and another status for what a person must put right, such as a password or a certificate.
    /// Before the first attempt has ended, it gives BRAID_ERR_STATE and an empty message. Threads: any.
    braid_status (*fault)(void *self, braid_error *error);
    /// Send what is waiting, if it is connected, and free it.
    void (*close)(void *self);
} braid_bus_link;

/// A module exports one of these as `braid_export_bus`. It fails for options that can never work, not for a server.
typedef braid_status braid_bus_opener(const braid_bus_options *options, braid_bus_link *out, braid_error *error);

#endif
