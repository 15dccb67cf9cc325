// SPDX-License-Identifier: GPL-2.0
/*
 * librio's example: both sides of the echo that rio_echo.ko speaks. A message of
 * type 2 comes back as type 3, otherwise unchanged.
 *
 *   cc echo.c -o echo $(pkg-config --cflags --libs librio)
 *   ./echo listen 10.0.0.1:7500
 *   ./echo connect 10.0.0.1:7500 BYTES COUNT
 */
#include <librio.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ECHO_REQUEST 2
#define ECHO_REPLY 3
#define PATIENCE_MS 30000

static struct librio *rio;

static void die(const char *why)
{
	fprintf(stderr, "echo: %s\n", why);
	exit(1);
}

static int check(int ret)
{
	if (ret < 0)
		die(librio_error());
	return ret;
}

static struct iovec allocate(size_t len)
{
	struct iovec iov = { malloc(len + 1), len };

	if (!iov.iov_base)
		die("out of memory");
	return iov;
}

/* Each channel has a buffer, and one operation on it, whose context it is. */
static int serve(const struct librio_event *event)
{
	struct iovec iov = { event->context, LIBRIO_MSG_MAX };
	struct librio_label label = event->label;

	if (event->kind == LIBRIO_ACCEPTED) {
		iov = allocate(LIBRIO_MSG_MAX);
		librio_chan_set_context(event->chan, iov.iov_base);
	}
	if (event->kind != LIBRIO_RECEIVED || label.type != ECHO_REQUEST)
		return librio_recv(event->chan, 0, 0, &iov, 1, iov.iov_base);
	iov.iov_len = event->len;
	label.type = ECHO_REPLY;
	return librio_send(event->chan, &label, &iov, 1, 0, iov.iov_base);
}

static void run_server(const char *addresses)
{
	struct librio_listener *listener;
	struct librio_event event;

	check(librio_listen(rio, addresses, NULL, &listener));
	puts("listening");
	fflush(stdout);
	while (check(librio_wait(rio, &event, sizeof(event), -1))) {
		if (event.kind == LIBRIO_CLOSED) {
			librio_disconnect(event.chan);
			free(event.context);
		} else if (event.chan && !event.status && serve(&event)) {
			fprintf(stderr, "echo: %s\n", librio_error());
		}
	}
}

/* An operation that fails with its channel is followed by the cause. */
static void await_echo(size_t len)
{
	struct librio_event event;
	int nr_ended = 0;

	while (nr_ended < 2) {
		if (!check(librio_wait(rio, &event, sizeof(event),
				       PATIENCE_MS)))
			die("no answer");
		if (event.kind == LIBRIO_CLOSED)
			die(librio_error());
		if (event.kind == LIBRIO_CONNECTED || event.status)
			continue;
		if (event.kind == LIBRIO_RECEIVED &&
		    (event.label.type != ECHO_REPLY || event.len != len))
			die("the answer is no echo");
		nr_ended++;
	}
}

static void run_client(const char *addresses, size_t len, uint64_t count)
{
	struct iovec out = allocate(len), in = allocate(len);
	struct librio_chan *chan;

	check(librio_connect(rio, addresses, NULL, &chan));
	for (uint64_t tag = 0; tag < count; tag++) {
		struct librio_label label = { .tag = tag,
					      .type = ECHO_REQUEST };

		for (size_t i = 0; i < len; i++)
			((unsigned char *)out.iov_base)[i] = i % 251 + tag;
		check(librio_recv(chan, tag, UINT64_MAX, &in, 1, NULL));
		check(librio_send(chan, &label, &out, 1, 0, NULL));
		await_echo(len);
		if (memcmp(in.iov_base, out.iov_base, len))
			die("the echo differs");
	}
	printf("%llu echoes of %zu bytes\n", (unsigned long long)count, len);
	free(in.iov_base);
	free(out.iov_base);
}

static unsigned long number(const char *text)
{
	char *end;
	unsigned long value = strtoul(text, &end, 10);

	if (end == text || *end || value > LIBRIO_MSG_MAX)
		die("BYTES and COUNT are numbers from 0 to 8388584");
	return value;
}

int main(int argc, char **argv)
{
	check(librio_open(NULL, &rio));
	if (argc == 3 && !strcmp(argv[1], "listen"))
		run_server(argv[2]);
	else if (argc == 5 && !strcmp(argv[1], "connect"))
		run_client(argv[2], number(argv[3]), number(argv[4]));
	else
		die("give \"listen HOST:PORT\" or \"connect HOST:PORT BYTES COUNT\"");
	librio_close(rio);
	return 0;
}
