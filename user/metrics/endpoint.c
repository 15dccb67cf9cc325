// SPDX-License-Identifier: GPL-2.0
#include "user/metrics/endpoint.h"

#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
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

/* The last one made, or the failure to make it. */
struct document {
	int error;
	char *text;
	size_t len;
	u64 expires_ms;
};

struct endpoint {
	enum endpoint_kind kind;
	endpoint_fn *write;
	void *arg;
	int listener;
	int stop;
	pthread_t thread;
	sem_t ended; /* it has closed the sockets */
	pthread_mutex_t write_lock; /* held while @write runs, or is cleared */
	struct document document;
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

static int write_document(struct endpoint *endpoint, char **text, size_t *len)
{
	FILE *out = open_memstream(text, len);
	int ret;

	if (!out)
		return -ENOMEM;
	pthread_mutex_lock(&endpoint->write_lock);
	ret = endpoint->write ? endpoint->write(endpoint->arg, out) :
				-ESHUTDOWN;
	pthread_mutex_unlock(&endpoint->write_lock);
	if (ferror(out))
		ret = -ENOMEM;
	if (fclose(out))
		ret = -ENOMEM;
	return ret;
}

static const struct document *get_document(struct endpoint *endpoint)
{
	struct document *document = &endpoint->document;

	if (clock_ms_until(document->expires_ms))
		return document;
	free(document->text);
	*document = (struct document){};
	document->error = write_document(endpoint, &document->text,
					 &document->len);
	document->expires_ms = clock_now_ms() + ENDPOINT_REUSE_MS;
	if (document->error && document->error != -ESHUTDOWN)
		log_warn_ratelimited("cannot gather the metrics: %s",
				     strerror(-document->error));
	return document;
}

static void visit_send(struct endpoint *endpoint, struct visit *visit)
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
	if (endpoint->kind == ENDPOINT_PLAIN) {
		visit_end(visit);
		return;
	}
	shutdown(visit->fd, SHUT_WR);
	visit->request_len = 0;
	visit->state = VISIT_LEAVING;
}

/* At once, since making the answer may have used up the visit's time. */
static void visit_answer(struct endpoint *endpoint, struct visit *visit)
{
	visit->state = VISIT_ANSWERING;
	if (visit->answer)
		visit_send(endpoint, visit);
	else
		visit_end(visit);
}

static void answer_plain(struct endpoint *endpoint, struct visit *visit)
{
	const struct document *document = get_document(endpoint);

	visit->answer = document->error ? NULL : malloc(document->len);
	visit->answer_len = document->len;
	if (visit->answer)
		memcpy(visit->answer, document->text, document->len);
	visit_answer(endpoint, visit);
}

static void answer_http(struct endpoint *endpoint, struct visit *visit,
			struct http_verdict verdict)
{
	struct document document = {};

	if (verdict.status == HTTP_OK)
		document = *get_document(endpoint);
	if (document.error)
		verdict.status = HTTP_UNAVAILABLE;
	visit->answer = http_answer(verdict, document.text, document.len,
				    &visit->answer_len);
	visit_answer(endpoint, visit);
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

/* A free place, or one that may be taken from its client; or NULL. */
static struct visit *find_room(struct endpoint *endpoint, u64 now_ms)
{
	struct visit *idler = NULL;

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

static void admit(struct endpoint *endpoint, u64 now_ms)
{
	struct visit *visit = find_room(endpoint, now_ms);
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
	u64 now_ms = clock_now_ms();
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
		.fd = find_room(endpoint, now_ms) ? endpoint->listener : -1,
		.events = POLLIN,
	};
	*stop = (struct pollfd){ .fd = endpoint->stop, .events = POLLIN };
	poll(fds, ARRAY_SIZE(fds), timeout_ms);
	if (stop->revents)
		return false;

	/* A client may ask while we answer another, so judge it as of the poll. */
	now_ms = clock_now_ms();
	for (u32 i = 0; i < ENDPOINT_CLIENTS_MAX; i++) {
		struct visit *visit = &endpoint->visits[i];

		if (fds[i].revents && visit->state == VISIT_ANSWERING)
			visit_send(endpoint, visit);
		else if (fds[i].revents)
			visit_receive(endpoint, visit);
		if (now_ms - visit->began_ms >= ENDPOINT_DEADLINE_MS)
			visit_end(visit);
	}
	if (listener->revents)
		admit(endpoint, now_ms);
	return true;
}

/*
 * Closing a Unix socket closes the descriptors that were sent to it, and their
 * sender can make that wait. So no other thread closes one.
 */
static void *serve(void *arg)
{
	struct endpoint *endpoint = arg;

	pthread_setname_np(pthread_self(), "riofs-metrics");
	while (serve_once(endpoint))
		;
	close(endpoint->listener);
	for (u32 i = 0; i < ENDPOINT_CLIENTS_MAX; i++)
		visit_end(&endpoint->visits[i]);
	sem_post(&endpoint->ended);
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
	sem_init(&endpoint->ended, 0, 0);
	pthread_mutex_init(&endpoint->write_lock, NULL);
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

/* ThreadSanitizer does not know pthread_clockjoin_np(). */
static bool await_end(struct endpoint *endpoint)
{
	struct timespec deadline =
		clock_timespec(clock_now_ms() + ENDPOINT_STOP_MS);

	return !TEMP_FAILURE_RETRY(sem_clockwait(&endpoint->ended,
						 CLOCK_MONOTONIC, &deadline));
}

void endpoint_stop(struct endpoint *endpoint)
{
	if (!endpoint)
		return;
	eventfd_write(endpoint->stop, 1);
	pthread_mutex_lock(&endpoint->write_lock);
	endpoint->write = NULL;
	pthread_mutex_unlock(&endpoint->write_lock);

	if (!await_end(endpoint)) {
		log_warn("a client of the metrics is holding their thread up");
		pthread_detach(endpoint->thread);
		return;
	}
	pthread_join(endpoint->thread, NULL);
	close(endpoint->stop);
	sem_destroy(&endpoint->ended);
	pthread_mutex_destroy(&endpoint->write_lock);
	free(endpoint->document.text);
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
