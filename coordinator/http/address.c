#include "coordinator/http/address.h"

#include <errno.h>
#include <netdb.h>
#include <unistd.h>

bool address_resolve(const char *text, Address *address, GError **error)
{
    g_autofree char *uri = g_strconcat("tcp://", text, NULL);
    g_autofree char *host = NULL;
    int port;
    if (!g_uri_split_network(uri, G_URI_FLAGS_NONE, NULL, &host, &port, NULL) || port < 0)
        return fail(error, ERROR_CONFIG, "\"%s\" is not HOST:PORT", text);

    g_autofree char *service = g_strdup_printf("%d", port);
    struct addrinfo wanted = {.ai_family = text[0] == '[' ? AF_INET6 : AF_INET, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found;
    int problem = getaddrinfo(host, service, &wanted, &found);
    if (problem)
        return fail(error, ERROR_CONFIG, "cannot resolve \"%s\": %s", text, gai_strerror(problem));
    memcpy(&address->storage, found->ai_addr, found->ai_addrlen);
    address->size = found->ai_addrlen;
    freeaddrinfo(found);
    return true;
}

char *address_format(const Address *address)
{
    char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
    getnameinfo((const struct sockaddr *)&address->storage, address->size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    return g_strdup_printf(address->storage.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
}

bool address_is_loopback(const Address *address)
{
    g_autofree char *text = address_format(address);
    return g_str_has_prefix(text, "127.") || g_str_has_prefix(text, "[::1]");
}

int address_listen(Address *address, GError **error)
{
    struct sockaddr *name = (struct sockaddr *)&address->storage;
    int fd = socket(name->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 && bind(fd, name, address->size) == 0 &&
        listen(fd, SOMAXCONN) == 0 && getsockname(fd, name, &address->size) == 0)
        return fd;
    const char *reason = g_strerror(errno);
    g_autofree char *text = address_format(address);
    error_set(error, ERROR_PERMANENT, "cannot listen on %s: %s", text, reason);
    close(fd);
    return -1;
}
