// SPDX-License-Identifier: GPL-2.0
/*
 * A context. Its descriptor is the loop's, with two more in it: a bell that rings
 * while there are events or work, and an alarm for the loop's first timer.
 */
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "user/librio/parts.h"
#include "user/util/clock.h"

#define UNEXPECTED_MSGS_DEFAULT 256U
#define UNEXPECTED_BYTES_DEFAULT (16U << 20)
#define TIMEOUT_MIN_MS 100U

/* The ABI. A later version adds at the end, and takes these sizes for ever. */
static_assert(sizeof(struct librio_options) == 24 + 2 * sizeof(void *));
static_assert(sizeof(struct librio_label) == 24);
static_assert(sizeof(struct librio_event) == 40 + 2 * sizeof(void *));
static_assert(sizeof(struct librio_chan_info) == 88);
static_assert(RIO_MSG_MAX - sizeof(struct rpc_hdr) == LIBRIO_MSG_MAX);

static void set_bell(struct librio *rio, bool ringing)
{
	if (ringing && !rio->ringing)
		eventfd_write(rio->bell.fd, 1);
	else if (!ringing && rio->ringing)
		eventfd_read(rio->bell.fd, &(eventfd_t){ 0 });
	rio->ringing = ringing;
}

void librio_wake(struct librio *rio)
{
	rio->has_work = true;
	set_bell(rio, true);
}

void librio_post(struct librio *rio, struct librio_note *note)
{
	list_move_tail(&note->link, &rio->events);
}

static void alarm_rang(struct rio_watch *watch)
{
	u64 count;

	if (read(watch->fd, &count, sizeof(count)) > 0)
		container_of(watch, struct librio, alarm)->alarm_ms = 0;
}

/* One that is set for sooner stays, which saves a system call per message. */
static void set_alarm(struct librio *rio, int ms)
{
	struct itimerspec in = { .it_value = clock_timespec(ms) };
	u64 due_ms = rio_now_ms() + ms;

	if (rio->alarm_ms && rio->alarm_ms <= due_ms)
		return;
	timerfd_settime(rio->alarm.fd, 0, &in, NULL);
	rio->alarm_ms = due_ms;
}

/*
 * siw writes to its socket as the thread that posts, which can raise SIGPIPE. So
 * that is blocked meanwhile, and taken if the caller had not blocked it too.
 */
static int run_loop(struct librio *rio)
{
	sigset_t sigpipe, before;
	int timeout_ms, ret;

	sigemptyset(&sigpipe);
	sigaddset(&sigpipe, SIGPIPE);
	pthread_sigmask(SIG_BLOCK, &sigpipe, &before);
	librio_logger = &rio->options;
	ret = rio_loop_run_once(rio->loop, &timeout_ms);
	librio_logger = NULL;
	if (!sigismember(&before, SIGPIPE)) {
		sigtimedwait(&sigpipe, NULL, &(struct timespec){});
		pthread_sigmask(SIG_UNBLOCK, &sigpipe, NULL);
	}

	rio->has_work = !timeout_ms;
	if (timeout_ms > 0)
		set_alarm(rio, timeout_ms);
	return ret;
}

int librio_copy_out(void *to, size_t to_size, const void *from, size_t size)
{
	if (to_size < size)
		return error_set(&librio_failure, -EINVAL,
				 "a size of %zu is not that of the structure",
				 to_size);
	memset(mempcpy(to, from, size), 0, to_size - size);
	return 0;
}

static struct librio_note *first_note(struct librio *rio)
{
	return list_first_entry_or_null(&rio->events, struct librio_note, link);
}

static void drop_note(struct librio *rio, struct librio_note *note)
{
	list_del_init(&note->link);
	if (note->event.kind == LIBRIO_SENT ||
	    note->event.kind == LIBRIO_RECEIVED)
		librio_op_free(rio, container_of(note, struct librio_op, note));
}

static int take_event(struct librio *rio, struct librio_event *event,
		      size_t size)
{
	struct librio_note *note = first_note(rio);
	struct librio_chan *chan;
	int ret;

	if (!note)
		return 0;
	ret = librio_copy_out(event, size, &note->event, sizeof(*event));
	if (ret)
		return ret;
	chan = event->chan;
	if (chan && (note == &chan->opened || note == &chan->closed))
		event->context = chan->context;
	if (chan && note == &chan->closed)
		librio_failure = chan->why;
	drop_note(rio, note);
	return 1;
}

int librio_wait(struct librio *rio, struct librio_event *event, size_t size,
		int timeout_ms)
{
	struct pollfd ready = { .fd = librio_fd(rio), .events = POLLIN };
	u64 deadline_ms = timeout_ms > 0 ? clock_now_ms() + timeout_ms + 1 : 0;

	for (;;) {
		int ret = first_note(rio) ? 0 : run_loop(rio);

		if (ret)
			return error_sys(&librio_failure, ret, "cannot poll");
		ret = take_event(rio, event, size);
		set_bell(rio, rio->has_work || first_note(rio));
		if (timeout_ms > 0)
			timeout_ms = clock_ms_until(deadline_ms);
		if (ret || !timeout_ms)
			return ret;
		if (poll(&ready, 1, timeout_ms) < 0)
			return error_sys(&librio_failure, -errno,
					 "cannot wait");
	}
}

int librio_fd(const struct librio *rio)
{
	return rio_loop_fd(rio->loop);
}

static int take_options(struct librio_options *own,
			const struct librio_options *given, struct error *err)
{
	if (given->size < sizeof(*own))
		return error_set(
			err, -EINVAL,
			"set the options' size to sizeof(struct librio_options)");
	for (u32 i = sizeof(*own); i < given->size; i++)
		if (((const u8 *)given)[i])
			return error_set(err, -E2BIG,
					 "an option needs a newer librio");
	if (given->flags & ~LIBRIO_NO_LOCAL)
		return error_set(err, -EINVAL, "unknown flags %#x",
				 given->flags);
	if (given->timeout_ms && given->timeout_ms < TIMEOUT_MIN_MS)
		return error_set(err, -EINVAL,
				 "a timeout of %u ms is less than %u",
				 given->timeout_ms, TIMEOUT_MIN_MS);
	*own = *given;
	return 0;
}

static int create_loop(struct librio *rio, struct error *err)
{
	struct librio_options *options = &rio->options;
	struct rio_config config = RIO_CONFIG_DEFAULT;
	int ret;

	options->unexpected_msgs = options->unexpected_msgs ?:
					   UNEXPECTED_MSGS_DEFAULT;
	options->unexpected_bytes = options->unexpected_bytes ?:
					    UNEXPECTED_BYTES_DEFAULT;
	options->buffer_mib = options->buffer_mib ?: config.pool_mib;
	config.pool_mib = options->buffer_mib;
	config.ack_timeout_ms = options->timeout_ms ?: config.ack_timeout_ms;
	config.local = !(options->flags & LIBRIO_NO_LOCAL);
	config.embedded = true;
	/* Nothing here answers into lent memory. */
	config.terms.window = 0;
	librio_logger = options;
	ret = rio_loop_create(&config, &rio->loop, err);
	librio_logger = NULL;
	return ret;
}

static int add_watch(struct librio *rio, struct rio_watch *watch, int fd,
		     struct error *err)
{
	int ret;

	watch->fd = fd;
	ret = fd < 0 ? -errno : rio_watch_add(rio->loop, watch);
	return ret ? error_sys(err, ret, "cannot create a context") : 0;
}

int librio_open(const struct librio_options *options, struct librio **out)
{
	struct librio *rio = calloc(1, sizeof(*rio));
	struct error *err = &librio_failure;
	int ret;

	if (!rio)
		return error_sys(err, -ENOMEM, "cannot create a context");
	rio->bell.fd = -1;
	rio->alarm = (struct rio_watch){ -1, alarm_rang };
	INIT_LIST_HEAD(&rio->events);
	INIT_LIST_HEAD(&rio->chans);
	INIT_LIST_HEAD(&rio->listeners);

	ret = options ? take_options(&rio->options, options, err) : 0;
	if (!ret)
		ret = create_loop(rio, err);
	if (!ret)
		ret = add_watch(rio, &rio->bell,
				eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), err);
	if (!ret)
		ret = add_watch(rio, &rio->alarm,
				timerfd_create(CLOCK_MONOTONIC,
					       TFD_CLOEXEC | TFD_NONBLOCK),
				err);
	if (ret)
		librio_close(rio);
	else
		*out = rio;
	return ret;
}

void librio_close(struct librio *rio)
{
	if (!rio)
		return;
	if (rio->loop)
		rio_loop_destroy(rio->loop);
	while (first_note(rio))
		drop_note(rio, first_note(rio));
	librio_chans_free(rio);
	if (rio->bell.fd >= 0)
		close(rio->bell.fd);
	if (rio->alarm.fd >= 0)
		close(rio->alarm.fd);
	free(rio);
}
