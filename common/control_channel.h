/* Carries control messages and their descriptors over a Unix stream socket. No call waits. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "common/error.h"

struct control_channel;
/* Takes fd. A line longer than max_line_bytes is an error. */
struct control_channel *control_channel_new(int fd, size_t max_line_bytes);
void control_channel_free(struct control_channel *channel); /* Accepts NULL. */
int control_channel_fd(const struct control_channel *channel);

/* Takes message. The descriptors go with its first byte: keep them open until nothing is pending. */
void control_channel_queue(struct control_channel *channel, json_t *message, const int *fds, size_t fd_count);
/* Sends what the socket has room for. */
MUST_USE struct error *control_channel_send(struct control_channel *channel);
bool control_channel_is_pending(const struct control_channel *channel);

/* Sets *line to the next message, or to NULL if it has not all come. ERROR_GONE once the peer has hung up. */
MUST_USE struct error *control_channel_receive(struct control_channel *channel, GBytes **line);
/* The descriptors received so far, as an array of int that closes them when freed. */
GArray *control_channel_take_fds(struct control_channel *channel);

/* Answers a client's first request with err, whatever it is, and closes fd. */
void control_channel_turn_away(int fd, const struct error *err);
