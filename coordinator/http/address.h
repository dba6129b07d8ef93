/* The HOST:PORT on which a coordinator listens for HTTP.
 *
 * Resolving an address and listening on it are separate steps, so that the coordinator can see whether the address is
 * open to other machines, and refuse it, before anything is exposed. */
#pragma once

#include <sys/socket.h>

#include "common/base/error.h"

typedef struct {
    struct sockaddr_storage storage;
    socklen_t size;
} Address;

/* Fills in `address` from HOST:PORT. An IPv6 host stands in brackets, and any other is resolved to its first IPv4
 * address. Fails with a config error if the text is malformed or the host is unknown. */
bool address_resolve(const char *text, Address *address, GError **error);

/* Whether only this machine can reach the address. */
bool address_is_loopback(const Address *address);

/* HOST:PORT with the host as a number, such as "127.0.0.1:8080" or "[::1]:8080". Newly allocated. */
char *address_format(const Address *address);

/* Returns a non-blocking socket that listens on `address`, for the caller to close, or -1 with a permanent error. If
 * the port was 0, updates `address` with the one that was taken. */
int address_listen(Address *address, GError **error);
