/* HOST:PORT, as a coordinator listens on it. */
#pragma once

#include <sys/socket.h>

#include "common/base/error.h"

typedef struct {
    struct sockaddr_storage storage;
    socklen_t size;
} Address;

/* An IPv6 host stands in brackets. */
bool address_resolve(const char *text, Address *address, GError **error);
bool address_is_loopback(const Address *address);

/* With the host as a number. Newly allocated. */
char *address_format(const Address *address);

/* A listening socket, or -1. Updates `address` with the port that was taken. */
int address_listen(Address *address, GError **error);
