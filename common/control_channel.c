/* Carries control messages and their descriptors over a Unix stream socket. */
#include "common/control_channel.h"

#include <stdint.h>
#include <string.h>
#include <sys/socket.h>

#include "common/control.h"

#define CHUNK_BYTES 16384

struct control_channel {
	int fd;
	size_t max_line_bytes;
	GByteArray *in;
	size_t searched; /* This much of in has no newline. */
	GArray *in_fds;
	GByteArray *out;
	size_t sent;
	int out_fds[CONTROL_MAX_FDS];
	size_t out_fd_count;
};

union rights {
	struct cmsghdr header;
	char space[CMSG_SPACE(CONTROL_MAX_FDS * sizeof(int))];
};

static void close_element(void *fd)
{
	fd_close(*(int *)fd);
}

static GArray *fds_new(void)
{
	GArray *fds = g_array_new(FALSE, FALSE, sizeof(int));
	g_array_set_clear_func(fds, close_element);
	return fds;
}

struct control_channel *control_channel_new(int fd, size_t max_line_bytes)
{
	struct control_channel *channel = g_new(struct control_channel, 1);
	*channel = (struct control_channel){
		.fd = fd,
		.max_line_bytes = max_line_bytes,
		.in = g_byte_array_new(),
		.in_fds = fds_new(),
		.out = g_byte_array_new(),
	};
	return channel;
}

void control_channel_free(struct control_channel *channel)
{
	if (!channel)
		return;
	fd_close(channel->fd);
	g_byte_array_unref(channel->in);
	g_array_unref(channel->in_fds);
	g_byte_array_unref(channel->out);
	g_free(channel);
}

int control_channel_fd(const struct control_channel *channel)
{
	return channel->fd;
}

static int append_text(const char *text, size_t size, void *out)
{
	g_byte_array_append(out, (const uint8_t *)text, size);
	return 0;
}

void control_channel_queue(struct control_channel *channel, json_t *message, const int *fds, size_t fd_count)
{
	g_assert(fd_count <= CONTROL_MAX_FDS && (!fd_count || !control_channel_is_pending(channel)));
	json_dump_callback(message, append_text, channel->out, JSON_COMPACT);
	append_text("\n", 1, channel->out);
	json_decref(message);
	for (size_t i = 0; i < fd_count; i++)
		channel->out_fds[channel->out_fd_count++] = fds[i];
}

bool control_channel_is_pending(const struct control_channel *channel)
{
	return channel->sent < channel->out->len;
}

static ssize_t send_some(struct control_channel *channel)
{
	struct iovec data = {channel->out->data + channel->sent, channel->out->len - channel->sent};
	struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1};
	union rights rights = {.space = {0}};
	size_t fd_bytes = channel->out_fd_count * sizeof(int);
	if (fd_bytes) {
		rights.header = (struct cmsghdr){CMSG_LEN(fd_bytes), SOL_SOCKET, SCM_RIGHTS};
		memcpy(rights.space + CMSG_LEN(0), channel->out_fds, fd_bytes);
		message.msg_control = &rights;
		message.msg_controllen = CMSG_SPACE(fd_bytes);
	}
	return sendmsg(channel->fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static struct error *hung_up(void)
{
	return error_new(ERROR_GONE, "the connection was closed");
}

struct error *control_channel_send(struct control_channel *channel)
{
	while (control_channel_is_pending(channel)) {
		ssize_t size = send_some(channel);
		if (size < 0 && errno == EAGAIN)
			return NULL;
		if (size < 0)
			return errno == EPIPE || errno == ECONNRESET ? hung_up() : error_from_errno(errno, "send");
		channel->sent += size;
		channel->out_fd_count = 0;
	}
	g_byte_array_set_size(channel->out, 0);
	channel->sent = 0;
	return NULL;
}

static struct error *receive_some(struct control_channel *channel, bool *drained)
{
	uint8_t bytes[CHUNK_BYTES];
	union rights rights;
	struct iovec data = {bytes, sizeof(bytes)};
	struct msghdr message = {
		.msg_iov = &data, .msg_iovlen = 1, .msg_control = &rights, .msg_controllen = sizeof(rights)};
	ssize_t size = recvmsg(channel->fd, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
	*drained = size < 0 && errno == EAGAIN;
	if (*drained)
		return NULL;
	if (size == 0 || (size < 0 && errno == ECONNRESET))
		return hung_up();
	if (size < 0)
		return error_from_errno(errno, "receive");
	for (struct cmsghdr *part = CMSG_FIRSTHDR(&message); part; part = CMSG_NXTHDR(&message, part))
		if (part->cmsg_level == SOL_SOCKET && part->cmsg_type == SCM_RIGHTS)
			g_array_append_vals(channel->in_fds, CMSG_DATA(part),
					    (part->cmsg_len - CMSG_LEN(0)) / sizeof(int));
	if ((message.msg_flags & MSG_CTRUNC) || channel->in_fds->len > CONTROL_MAX_FDS)
		return error_new(ERROR_INVALID, "the message has too many descriptors; the limit is %d",
				 CONTROL_MAX_FDS);
	g_byte_array_append(channel->in, bytes, size);
	return NULL;
}

struct error *control_channel_receive(struct control_channel *channel, GBytes **line)
{
	GByteArray *in = channel->in;
	*line = NULL;
	for (bool drained = false; !drained;) {
		size_t fresh = in->len - channel->searched;
		const uint8_t *end = fresh ? memchr(in->data + channel->searched, '\n', fresh) : NULL;
		channel->searched = end ? (size_t)(end - in->data) : in->len;
		if (channel->searched > channel->max_line_bytes)
			return error_new(ERROR_INVALID, "the message is longer than %zu bytes",
					 channel->max_line_bytes);
		if (end) {
			*line = g_bytes_new(in->data, channel->searched);
			g_byte_array_remove_range(in, 0, channel->searched + 1);
			channel->searched = 0;
			return NULL;
		}
		TRY(receive_some(channel, &drained));
	}
	return NULL;
}

GArray *control_channel_take_fds(struct control_channel *channel)
{
	GArray *fds = channel->in_fds;
	channel->in_fds = fds_new();
	return fds;
}

void control_channel_turn_away(int fd, const struct error *err)
{
	struct control_channel *channel = control_channel_new(fd, 0);
	control_channel_queue(channel, control_reply(err, NULL, false), NULL, 0);
	error_free(control_channel_send(channel));
	control_channel_free(channel);
}
