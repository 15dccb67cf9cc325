// SPDX-License-Identifier: GPL-2.0
#include "user/metrics/endpoint.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "user/metrics/http.h"
#include "user/util/clock.h"
#include "user/util/log.h"

#define TICK_MS 100
#define BACKLOG 64
#define BIND_PATIENCE_MS 1000

enum visit_state {
	VISIT_FREE,
	VISIT_ASKING,
	VISIT_ANSWERING,
	VISIT_LEAVING, /* a close with unread input would lose the answer */
};

struct visit {
	enum visit_state state;
	int fd;
	u64 began_ms;
	char *answer;
	size_t answer_len;
	size_t sent;
	size_t request_len;
	char request[ENDPOINT_REQUEST_MAX];
};

struct endpoint {
	enum endpoint_kind kind;
	endpoint_fn *write;
	void *arg;
	int listener;
	int stop;
	pthread_t thread;
	u64 next_document_ms;
	struct visit visits[ENDPOINT_CLIENTS_MAX];
};

static void visit_end(struct visit *visit)
{
	if (visit->state == VISIT_FREE)
		return;
	close(visit->fd);
	free(visit->answer);
	memset(visit, 0, offsetof(struct visit, request));
}

/* The caller frees *@text, whatever the result. */
static int make_document(struct endpoint *endpoint, char **text, size_t *len)
{
	FILE *out = open_memstream(text, len);
	int ret;

	if (!out)
		return -ENOMEM;
	poll(NULL, 0, clock_ms_until(endpoint->next_document_ms));
	ret = endpoint->write(endpoint->arg, out);
	endpoint->next_document_ms = clock_now_ms() + ENDPOINT_PAUSE_MS;
	if (ferror(out))
		ret = -ENOMEM;
	if (fclose(out))
		ret = -ENOMEM;
	if (ret)
		log_warn_ratelimited("cannot gather the metrics: %s",
				     strerror(-ret));
	return ret;
}

static void answer_plain(struct endpoint *endpoint, struct visit *visit)
{
	visit->state = VISIT_ANSWERING;
	if (make_document(endpoint, &visit->answer, &visit->answer_len))
		visit_end(visit);
}

static void answer_http(struct endpoint *endpoint, struct visit *visit,
			struct http_verdict verdict)
{
	char *text = NULL;
	size_t len = 0;

	if (verdict.status == HTTP_OK && make_document(endpoint, &text, &len))
		verdict.status = HTTP_UNAVAILABLE;
	visit->answer = http_answer(verdict, text, len, &visit->answer_len);
	visit->state = VISIT_ANSWERING;
	free(text);
	if (!visit->answer)
		visit_end(visit);
}

static void visit_receive(struct endpoint *endpoint, struct visit *visit)
{
	ssize_t len = recv(visit->fd, visit->request + visit->request_len,
			   sizeof(visit->request) - visit->request_len, 0);
	struct http_verdict verdict;

	if (!len || (len < 0 && errno != EAGAIN))
		visit_end(visit);
	if (len <= 0 || visit->state != VISIT_ASKING)
		return;
	visit->request_len += len;
	verdict = http_judge(visit->request, visit->request_len,
			     sizeof(visit->request));
	if (verdict.status != HTTP_INCOMPLETE)
		answer_http(endpoint, visit, verdict);
}

static void visit_send(struct visit *visit)
{
	ssize_t len = send(visit->fd, visit->answer + visit->sent,
			   visit->answer_len - visit->sent, MSG_NOSIGNAL);

	if (len < 0) {
		if (errno != EAGAIN)
			visit_end(visit);
		return;
	}
	visit->sent += len;
	if (visit->sent < visit->answer_len)
		return;
	shutdown(visit->fd, SHUT_WR);
	visit->request_len = 0;
	visit->state = VISIT_LEAVING;
}

/* A free place, or one that may be taken from its client; or NULL. */
static struct visit *find_room(struct endpoint *endpoint)
{
	struct visit *idler = NULL;
	u64 now_ms = clock_now_ms();

	for (u32 i = 0; i < ENDPOINT_CLIENTS_MAX; i++) {
		struct visit *visit = &endpoint->visits[i];

		if (visit->state == VISIT_FREE)
			return visit;
		if (visit->state != VISIT_ANSWERING &&
		    now_ms - visit->began_ms >= ENDPOINT_GRACE_MS)
			idler = visit;
	}
	return idler;
}

static void admit(struct endpoint *endpoint)
{
	struct visit *visit = find_room(endpoint);
	int fd;

	if (!visit)
		return;
	fd = accept4(endpoint->listener, NULL, NULL,
		     SOCK_NONBLOCK | SOCK_CLOEXEC);
	if (fd < 0) {
		/* For want of descriptors, the listener stays readable. */
		if (errno != EAGAIN)
			poll(NULL, 0, TICK_MS);
		return;
	}
	visit_end(visit);
	visit->state = VISIT_ASKING;
	visit->fd = fd;
	visit->began_ms = clock_now_ms();
	if (endpoint->kind == ENDPOINT_PLAIN)
		answer_plain(endpoint, visit);
}

/* Returns false once it is told to stop. */
static bool serve_once(struct endpoint *endpoint)
{
	struct pollfd fds[ENDPOINT_CLIENTS_MAX + 2];
	struct pollfd *listener = &fds[ENDPOINT_CLIENTS_MAX];
	struct pollfd *stop = listener + 1;
	int timeout_ms = -1;

	for (u32 i = 0; i < ENDPOINT_CLIENTS_MAX; i++) {
		const struct visit *visit = &endpoint->visits[i];

		fds[i] = (struct pollfd){
			.fd = visit->state == VISIT_FREE ? -1 : visit->fd,
			.events = visit->state == VISIT_ANSWERING ? POLLOUT :
								    POLLIN,
		};
		if (visit->state != VISIT_FREE)
			timeout_ms = TICK_MS;
	}
	*listener = (struct pollfd){
		.fd = find_room(endpoint) ? endpoint->listener : -1,
		.events = POLLIN,
	};
	*stop = (struct pollfd){ .fd = endpoint->stop, .events = POLLIN };
	poll(fds, ARRAY_SIZE(fds), timeout_ms);
	if (stop->revents)
		return false;

	for (u32 i = 0; i < ENDPOINT_CLIENTS_MAX; i++) {
		struct visit *visit = &endpoint->visits[i];

		if (clock_now_ms() - visit->began_ms >= ENDPOINT_DEADLINE_MS)
			visit_end(visit);
		else if (fds[i].revents && visit->state == VISIT_ANSWERING)
			visit_send(visit);
		else if (fds[i].revents)
			visit_receive(endpoint, visit);
	}
	if (listener->revents)
		admit(endpoint);
	return true;
}

static void *serve(void *endpoint)
{
	pthread_setname_np(pthread_self(), "riofs-metrics");
	while (serve_once(endpoint))
		;
	return NULL;
}

static int start_thread(struct endpoint *endpoint)
{
	sigset_t all, old;
	int ret;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	ret = pthread_create(&endpoint->thread, NULL, serve, endpoint);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return -ret;
}

int endpoint_start(int listener, enum endpoint_kind kind, endpoint_fn *write,
		   void *arg, struct endpoint **out)
{
	struct endpoint *endpoint = calloc(1, sizeof(*endpoint));
	int ret = -ENOMEM;

	if (!endpoint)
		goto close_listener;
	endpoint->kind = kind;
	endpoint->write = write;
	endpoint->arg = arg;
	endpoint->listener = listener;
	endpoint->stop = eventfd(0, EFD_CLOEXEC);
	ret = endpoint->stop < 0 ? -errno : start_thread(endpoint);
	if (!ret) {
		*out = endpoint;
		return 0;
	}
	if (endpoint->stop >= 0)
		close(endpoint->stop);
	free(endpoint);
close_listener:
	close(listener);
	return ret;
}

void endpoint_stop(struct endpoint *endpoint)
{
	if (!endpoint)
		return;
	eventfd_write(endpoint->stop, 1);
	pthread_join(endpoint->thread, NULL);
	close(endpoint->listener);
	for (u32 i = 0; i < ENDPOINT_CLIENTS_MAX; i++)
		visit_end(&endpoint->visits[i]);
	close(endpoint->stop);
	free(endpoint);
}

static int try_to_listen(const struct addr *addr)
{
	int fd = socket(addr->sa.sa_family,
			SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	int on = 1, ret;

	if (fd < 0)
		return -errno;
	if (!setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) &&
	    !bind(fd, &addr->sa, addr_len(addr)) && !listen(fd, BACKLOG))
		return fd;
	ret = -errno;
	close(fd);
	return ret;
}

/* An unmount returns a moment before its daemon lets go of the port. */
int endpoint_listen(const struct addr *addr, struct error *err)
{
	u64 deadline_ms = clock_now_ms() + BIND_PATIENCE_MS;
	int fd;

	while ((fd = try_to_listen(addr)) == -EADDRINUSE &&
	       clock_ms_until(deadline_ms))
		poll(NULL, 0, TICK_MS);
	if (fd == -EADDRINUSE)
		return error_set(
			err, fd,
			"cannot serve metrics on %s: the port is in use; give each mount and server its own, and see \"ss -ltnp\"",
			addr_str(addr));
	if (fd == -EADDRNOTAVAIL)
		return error_set(
			err, fd,
			"cannot serve metrics on %s: this host lacks that address; see \"ip address\"",
			addr_str(addr));
	if (fd < 0)
		return error_sys(err, fd, "cannot serve metrics on %s",
				 addr_str(addr));
	return fd;
}
