#include "coordinator/http/address.h"

#include <errno.h>
#include <netdb.h>
#include <unistd.h>

bool address_resolve(const char *text, Address *address, GError **error)
{
    /* With a scheme in front, GLib's URI parser splits the text, and deals with the brackets of an IPv6 host. */
    g_autofree char *uri = g_strconcat("tcp://", text, NULL);
    g_autofree char *host = NULL;
    int port;
    bool is_well_formed = g_uri_split_network(uri, G_URI_FLAGS_NONE, NULL, &host, &port, NULL);
    if (!is_well_formed || port < 0)
        return fail(error, ERROR_CONFIG, "\"%s\" is not HOST:PORT", text);

    struct addrinfo wanted = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
    if (text[0] == '[')
        wanted.ai_family = AF_INET6;
    g_autofree char *port_text = g_strdup_printf("%d", port);
    struct addrinfo *found;
    int status = getaddrinfo(host, port_text, &wanted, &found);
    if (status != 0)
        return fail(error, ERROR_CONFIG, "cannot resolve \"%s\": %s", text, gai_strerror(status));

    memcpy(&address->storage, found->ai_addr, found->ai_addrlen);
    address->size = found->ai_addrlen;
    freeaddrinfo(found);
    return true;
}

char *address_format(const Address *address)
{
    char host[NI_MAXHOST] = "";
    char port[NI_MAXSERV] = "";
    getnameinfo((const struct sockaddr *)&address->storage, address->size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);

    if (address->storage.ss_family == AF_INET6)
        return g_strdup_printf("[%s]:%s", host, port);
    return g_strdup_printf("%s:%s", host, port);
}

bool address_is_loopback(const Address *address)
{
    g_autofree char *text = address_format(address);
    return g_str_has_prefix(text, "127.") || g_str_has_prefix(text, "[::1]");
}

/* Has the socket `fd` listen on `address`, and updates that with the port that was taken. On failure, errno says why.
 */
static bool bind_and_listen(int fd, Address *address)
{
    /* A coordinator that is restarted must get its port back while the last one's connections are still closing. */
    int reuses_address = true;
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &reuses_address, sizeof reuses_address) != 0)
        return false;

    struct sockaddr *name = (struct sockaddr *)&address->storage;
    if (bind(fd, name, address->size) != 0)
        return false;
    if (listen(fd, SOMAXCONN) != 0)
        return false;
    return getsockname(fd, name, &address->size) == 0;
}

int address_listen(Address *address, GError **error)
{
    int fd = socket(address->storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && bind_and_listen(fd, address))
        return fd;

    /* The reason is taken first, because formatting the address may change errno. */
    const char *reason = g_strerror(errno);
    g_autofree char *text = address_format(address);
    error_set(error, ERROR_PERMANENT, "cannot listen on %s: %s", text, reason);

    if (fd >= 0)
        close(fd);
    return -1;
}
