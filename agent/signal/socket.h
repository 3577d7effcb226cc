/* Uses a descriptor only while it is still our socket: programs close descriptors that are not theirs. */
#pragma once

#include <sys/socket.h>

#include "agent/signal/state.h"

/* 0 if fd is no socket. The kernel never gives two sockets one cookie. */
static inline SIGNAL_SAFE uint64_t socket_cookie(int fd)
{
	uint64_t cookie = 0;
	socklen_t size = sizeof(cookie);
	SYSCALL(getsockopt, fd, SOL_SOCKET, SO_COOKIE, &cookie, &size);
	return cookie;
}

static inline SIGNAL_SAFE bool socket_is_ours(const struct own_socket *socket)
{
	return socket->cookie && socket_cookie(socket->fd) == socket->cookie;
}

static inline SIGNAL_SAFE void socket_abandon(void)
{
	agent_kept.socket.cookie = agent_kept.peer.cookie = 0;
}

static inline SIGNAL_SAFE void socket_close(struct own_socket *socket)
{
	if (socket_is_ours(socket))
		SYSCALL(close, socket->fd);
	*socket = (struct own_socket){0};
}
