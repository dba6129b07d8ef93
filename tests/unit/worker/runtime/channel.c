#include "worker/runtime/channel.h"

#include "common/protocol/message_text.h"
#include "tests/unit/unit.h"

#include <sys/socket.h>

TEST(a_payload_of_any_bytes_arrives_whole_through_a_socket_that_is_too_small_for_it)
{
    int ends[2];
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    Channel *sender = channel_new(ends[0]);
    Channel *receiver = channel_new(ends[1]);

    g_autoptr(GString) bytes = g_string_new(NULL);
    for (int i = 0; i < 1000000; i++)
        g_string_append_c(bytes, (char)i);
    json_auto_t *first = json_pack("{si so}", "n", 1, MESSAGE_PAYLOAD, json_stringn_nocheck(bytes->str, bytes->len));
    json_auto_t *second = json_of("{'n': 2}");
    channel_send(sender, first);
    channel_send(sender, second);

    json_auto_t *received = json_array();
    while (json_array_size(received) < 2 && !channel_is_closed(receiver)) {
        channel_flush(sender);
        json_array_append_new(received, channel_receive(receiver));
    }
    ck_assert(json_equal(json_array_get(received, 0), first));
    ck_assert(json_equal(json_array_get(received, 1), second));

    channel_free(sender);
    channel_free(receiver);
}
