// SPDX-License-Identifier: GPL-2.0
#include "tests/unit/etcd_relay.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "tests/unit/property.h"

#define LINKS_MAX 64
#define FORBIDDEN \
	"HTTP/1.1 403 Forbidden\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"
#define POLL_MS 20

/* The client's end, then etcd's. */
struct link {
	int fds[2];
	bool doomed; /* its next answer is lost */
};

static struct sockaddr_in loopback(u16 port)
{
	return (struct sockaddr_in){ .sin_family = AF_INET,
				     .sin_port = htons(port),
				     .sin_addr.s_addr =
					     htonl(INADDR_LOOPBACK) };
}

static int dial(u16 port)
{
	struct sockaddr_in addr = loopback(port);
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (!connect(fd, (void *)&addr, sizeof(addr)))
		return fd;
	close(fd);
	return -1;
}

static void end_link(struct link *link)
{
	for (int side = 0; side < 2; side++)
		if (link->fds[side] >= 0)
			close(link->fds[side]);
	*link = (struct link){ { -1, -1 }, false };
}

static void accept_link(struct relay *relay, struct link *links)
{
	struct link link = { { accept4(relay->listener, NULL, NULL,
				       SOCK_CLOEXEC),
			       dial(relay->target) },
			     false };
	int on = 1;

	relay->connections++;
	for (int side = 0; side < 2; side++)
		setsockopt(link.fds[side], IPPROTO_TCP, TCP_NODELAY, &on,
			   sizeof(on));
	for (int i = 0; link.fds[1] >= 0 && i < LINKS_MAX; i++) {
		if (links[i].fds[0] < 0) {
			links[i] = link;
			return;
		}
	}
	end_link(&link);
}

/* A small request comes in one piece. Returns the fault that it meets. */
static enum relay_fault inspect(struct relay *relay, const char *data,
				size_t len)
{
	enum relay_fault fault = relay->fault;

	relay->requests += !!memmem(data, len, "POST ", 5);
	if (!fault || !memmem(data, len, "\"compare\"", 9))
		return RELAY_NONE;
	memcpy(relay->kept, data, len);
	relay->kept_len = len;
	relay->fault = RELAY_NONE;
	return fault;
}

static void carry(struct relay *relay, struct link *link, int side)
{
	char data[sizeof(relay->kept)];
	ssize_t len = read(link->fds[side], data, sizeof(data));
	enum relay_fault fault = RELAY_NONE;

	if (len > 0 && relay->fault == RELAY_FORBID) {
		send(link->fds[0], FORBIDDEN, strlen(FORBIDDEN), MSG_NOSIGNAL);
		len = 0;
	}
	if (len <= 0 || relay->fault == RELAY_CUT || (side && link->doomed)) {
		end_link(link);
		return;
	}
	if (!side)
		fault = inspect(relay, data, len);
	link->doomed |= fault == RELAY_LOSE_REPLY;
	if (fault == RELAY_KEEP_REQUEST)
		end_link(link);
	else if (fault != RELAY_SWALLOW_REQUEST)
		send(link->fds[!side], data, len, MSG_NOSIGNAL);
}

static void *run(void *arg)
{
	struct pollfd fds[2 * LINKS_MAX + 1];
	struct link links[LINKS_MAX];
	struct relay *relay = arg;

	for (int i = 0; i < LINKS_MAX; i++)
		links[i] = (struct link){ { -1, -1 }, false };
	while (!relay->stopping) {
		for (int i = 0; i < 2 * LINKS_MAX; i++)
			fds[i] = (struct pollfd){ links[i / 2].fds[i % 2],
						  POLLIN, 0 };
		fds[2 * LINKS_MAX] = (struct pollfd){ relay->listener, POLLIN,
						      0 };
		poll(fds, ARRAY_SIZE(fds), POLL_MS);
		for (int i = 0; i < 2 * LINKS_MAX; i++)
			if (fds[i].revents && links[i / 2].fds[0] >= 0)
				carry(relay, &links[i / 2], i % 2);
		if (fds[2 * LINKS_MAX].revents)
			accept_link(relay, links);
	}
	for (int i = 0; i < LINKS_MAX; i++)
		end_link(&links[i]);
	return NULL;
}

void relay_start(struct relay *relay, u16 target)
{
	struct sockaddr_in addr = loopback(0);
	socklen_t len = sizeof(addr);

	memset(relay, 0, sizeof(*relay));
	relay->target = target;
	relay->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	assert_false(bind(relay->listener, (void *)&addr, len) ||
		     listen(relay->listener, LINKS_MAX) ||
		     getsockname(relay->listener, (void *)&addr, &len));
	snprintf(relay->url, sizeof(relay->url), "http://127.0.0.1:%u",
		 ntohs(addr.sin_port));
	assert_int_equal(pthread_create(&relay->thread, NULL, run, relay), 0);
}

void relay_stop(struct relay *relay)
{
	relay->stopping = true;
	pthread_join(relay->thread, NULL);
	close(relay->listener);
}

bool relay_deliver(struct relay *relay)
{
	int fd = dial(relay->target);
	char answer[16];

	assert_true(relay->kept_len);
	assert_int_equal(write(fd, relay->kept, relay->kept_len),
			 relay->kept_len);
	assert_int_equal(read(fd, answer, sizeof(answer)), sizeof(answer));
	close(fd);
	return !memcmp(answer, "HTTP/1.1 200", 12);
}
