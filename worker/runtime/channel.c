#include "worker/runtime/channel.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/protocol/message_text.h"

enum { READ_BYTES = 64 * 1024 };

struct Channel {
    int fd;
    bool is_closed;
    GString *received; /* bytes that were read from the socket, and not yet returned as messages */
    GString *unsent;   /* bytes that the socket has not taken yet */
    json_t *awaiting;  /* a message whose line has been parsed, and whose payload is to come; or NULL */
};

Channel *channel_new(int fd)
{
    Channel *channel = g_new(Channel, 1);
    *channel = (Channel){.fd = fd, .received = g_string_new(NULL), .unsent = g_string_new(NULL)};
    return channel;
}

void channel_free(Channel *channel)
{
    close(channel->fd);
    g_string_free(channel->received, true);
    g_string_free(channel->unsent, true);
    json_decref(channel->awaiting);
    g_free(channel);
}

void channel_send(Channel *channel, const json_t *message)
{
    message_text_append(channel->unsent, message);
    channel_flush(channel);
}

bool channel_flush(Channel *channel)
{
    while (channel->unsent->len > 0) {
        ssize_t sent = send(channel->fd, channel->unsent->str, channel->unsent->len, MSG_NOSIGNAL);
        if (sent >= 0) {
            g_string_erase(channel->unsent, 0, sent);
            continue;
        }

        if (errno == EAGAIN)
            return true;

        /* If the other end has gone, there will never be room. The reading side notices, and closes the channel. */
        if (errno != EINTR)
            return false;
    }
    return false;
}

/* Appends to `channel->received` whatever one read of the socket brings, and notes if the other end has gone. Returns
 * false if the socket is non-blocking and has nothing for now. */
static bool read_from_socket(Channel *channel)
{
    GString *received = channel->received;
    size_t old_length = received->len;
    g_string_set_size(received, old_length + READ_BYTES);
    ssize_t count = recv(channel->fd, received->str + old_length, READ_BYTES, 0);
    g_string_truncate(received, old_length + (size_t)MAX(count, 0));

    if (count < 0 && errno == EAGAIN)
        return false;

    bool has_failed = count < 0 && errno != EINTR;
    if (count == 0 || has_failed)
        channel->is_closed = true;
    return true;
}

/* The first line break that has been received, at or after the byte `from`, or NULL. */
static const char *find_line_end(const Channel *channel, size_t from)
{
    return memchr(channel->received->str + from, '\n', channel->received->len - from);
}

/* Returns the next line as a new object, or NULL as channel_receive() does. */
static json_t *receive_line(Channel *channel)
{
    const char *line_end = find_line_end(channel, 0);
    while (!line_end) {
        if (channel->is_closed)
            return NULL;

        /* A message may have many megabytes, so only the new bytes are searched after each read. */
        size_t searched = channel->received->len;
        if (!read_from_socket(channel))
            return NULL;
        line_end = find_line_end(channel, searched);
    }

    size_t length = (size_t)(line_end - channel->received->str);
    json_t *message = json_parse(channel->received->str, length, NULL);
    g_string_erase(channel->received, 0, (gssize)length + 1);

    /* A process that writes garbage cannot be trusted with anything further. */
    if (!message)
        channel->is_closed = true;
    return message;
}

json_t *channel_receive(Channel *channel)
{
    if (!channel->awaiting)
        channel->awaiting = receive_line(channel);
    if (!channel->awaiting)
        return NULL;

    size_t payload_size = message_text_payload_size(channel->awaiting);
    while (channel->received->len < payload_size) {
        if (channel->is_closed || !read_from_socket(channel))
            return NULL;
    }

    message_text_attach_payload(channel->awaiting, channel->received->str);
    g_string_erase(channel->received, 0, (gssize)payload_size);
    return g_steal_pointer(&channel->awaiting);
}

bool channel_has_message(const Channel *channel)
{
    if (channel->awaiting)
        return channel->received->len >= message_text_payload_size(channel->awaiting);
    return find_line_end(channel, 0) != NULL;
}

bool channel_is_closed(const Channel *channel)
{
    return channel->is_closed;
}

int channel_fd(const Channel *channel)
{
    return channel->fd;
}
