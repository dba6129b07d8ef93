#include "worker/runtime/channel.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/json.h"

enum { READ_BYTES = 64 * 1024 };

struct Channel {
    int fd;
    bool closed;
    GString *in, *out;
};

Channel *channel_new(int fd)
{
    Channel *channel = g_new(Channel, 1);
    *channel = (Channel){.fd = fd, .in = g_string_new(NULL), .out = g_string_new(NULL)};
    return channel;
}

void channel_free(Channel *channel)
{
    close(channel->fd);
    g_string_free(channel->in, true);
    g_string_free(channel->out, true);
    g_free(channel);
}

void channel_send(Channel *channel, const json_t *message)
{
    g_autofree char *text = json_format(message);
    g_string_append_c(g_string_append(channel->out, text), '\n');
    channel_flush(channel);
}

bool channel_flush(Channel *channel)
{
    while (channel->out->len) {
        ssize_t sent = send(channel->fd, channel->out->str, channel->out->len, MSG_NOSIGNAL);
        if (sent >= 0)
            g_string_erase(channel->out, 0, sent);
        else if (errno != EINTR)
            return errno == EAGAIN;
    }
    return false;
}

json_t *channel_receive(Channel *channel)
{
    GString *in = channel->in;
    const char *end = memchr(in->str, '\n', in->len);
    while (!end && !channel->closed) {
        size_t before = in->len;
        g_string_set_size(in, before + READ_BYTES);
        ssize_t got = recv(channel->fd, in->str + before, READ_BYTES, 0);
        g_string_truncate(in, before + (size_t)MAX(got, 0));
        if (got < 0 && errno == EAGAIN)
            return NULL;
        channel->closed = got == 0 || (got < 0 && errno != EINTR);
        end = memchr(in->str + before, '\n', in->len - before);
    }
    if (!end)
        return NULL;
    json_t *message = json_parse(in->str, (size_t)(end - in->str), NULL);
    g_string_erase(in, 0, end - in->str + 1);
    channel->closed |= !message;
    return message;
}

bool channel_has_message(const Channel *channel)
{
    return memchr(channel->in->str, '\n', channel->in->len) != NULL;
}

bool channel_is_closed(const Channel *channel)
{
    return channel->closed;
}

int channel_fd(const Channel *channel)
{
    return channel->fd;
}
