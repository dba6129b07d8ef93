/* A slot process: carries out its supervisor's orders, one at a time, until the channel closes. */
#pragma once

/* Takes over `fd`. `local_url` is the connection `local`, or NULL if this worker has none. */
void slot_serve(int fd, const char *local_url);
