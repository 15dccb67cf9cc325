// SPDX-License-Identifier: GPL-2.0
/*
 * switch GUESTS SOCKET_PREFIX CONTROL_DIRECTORY
 *
 * The Ethernet switch of one of the guests' links. Guest N's QEMU connects to
 * the Unix socket SOCKET_PREFIX followed by N. A frame passes its sender's
 * shaper, then its receiver's, and is dropped at the end if that direction is
 * cut.
 *
 * guest/rig-switch writes orders to a file NAME.ask in the directory. They take
 * effect together, and then NAME.done appears, with the counters.
 */

#include <err.h>
#include <errno.h>
#include <limits.h>
#include <net/ethernet.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "scripts/rig.d/switch/shaper.h"

#define MAX_GUESTS 8
#define MAX_FRAME (68 << 10)
#define INPUT_BYTES (256 << 10)
#define FRAMES_PER_WRITE 64

/* Beyond this much for one guest, frames for it are dropped. */
#define MAX_QUEUED_BYTES (64 << 20)

/* What guest/init gives each guest, before its link and rank plus one. */
static const u8 mac_prefix[] = { 0x02, 0x00, 0x74, 0x70 };

struct direction {
	bool cut;
	unsigned long long passed_bytes;
	unsigned long long dropped_frames;
};

struct port {
	int listener;
	/* Negative until its guest has come, and once it has gone. */
	int socket;
	u8 input[INPUT_BYTES];
	size_t input_len;
	struct shaper from_guest;
	struct shaper to_guest;
	struct list_head output;
	/* How much of the first frame of @output has been written. */
	size_t written;
	size_t queued_bytes;
	struct direction to[MAX_GUESTS];
};

static struct port ports[MAX_GUESTS];
static u32 nr_ports;

static u64 now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
}

static void free_frame(struct frame *frame)
{
	list_del_init(&frame->link);
	ports[frame->to].queued_bytes -= frame->len;
	free(frame);
}

static void admit(u32 from, u32 to, const u8 *data, u32 len)
{
	struct frame *frame;

	if (ports[to].queued_bytes > MAX_QUEUED_BYTES) {
		ports[from].to[to].dropped_frames++;
		return;
	}
	frame = malloc(sizeof(*frame) + len);
	if (!frame)
		err(1, "a frame");
	frame->from = from;
	frame->to = to;
	frame->len = len;
	frame->big_endian_len = htobe32(len);
	memcpy(frame->data, data, len);
	ports[to].queued_bytes += len;
	shaper_put(&ports[from].from_guest, frame);
}

static void forward(u32 from, const u8 *data, u32 len)
{
	bool flood;

	if (len < ETH_HLEN)
		return;
	flood = memcmp(data, mac_prefix, sizeof(mac_prefix));
	for (u32 to = 0; to < nr_ports; to++)
		if (to != from && (flood || data[ETH_ALEN - 1] == to + 1))
			admit(from, to, data, len);
}

static void unplug(struct port *port)
{
	struct frame *frame, *next;

	close(port->socket);
	port->socket = -1;
	list_for_each_entry_safe(frame, next, &port->output, link)
		free_frame(frame);
}

static void receive(struct port *port)
{
	ssize_t got = read(port->socket, port->input + port->input_len,
			   INPUT_BYTES - port->input_len);
	u8 *next = port->input;
	u32 len;

	if (got <= 0) {
		if (!got || errno != EAGAIN)
			unplug(port);
		return;
	}
	port->input_len += got;
	while (port->input_len >= sizeof(len)) {
		memcpy(&len, next, sizeof(len));
		len = be32toh(len);
		if (len > MAX_FRAME)
			errx(1, "guest %td sent a frame of %u bytes",
			     port - ports, len);
		if (port->input_len < sizeof(len) + len)
			break;
		forward(port - ports, next + sizeof(len), len);
		next += sizeof(len) + len;
		port->input_len -= sizeof(len) + len;
	}
	memmove(port->input, next, port->input_len);
}

static void deliver(struct frame *frame)
{
	struct direction *direction = &ports[frame->from].to[frame->to];

	if (direction->cut || ports[frame->to].socket < 0) {
		direction->dropped_frames++;
		free_frame(frame);
		return;
	}
	direction->passed_bytes += frame->len;
	list_add_tail(&frame->link, &ports[frame->to].output);
}

/* Moves the frames that are due, and returns when the next will be. */
static u64 shape(u64 now)
{
	struct frame *frame;
	u64 due = NEVER;

	for (u32 i = 0; i < nr_ports; i++) {
		while ((frame = shaper_take(&ports[i].from_guest, now)))
			shaper_put(&ports[frame->to].to_guest, frame);
		due = min_t(u64, due, shaper_due(&ports[i].from_guest));
	}
	for (u32 i = 0; i < nr_ports; i++) {
		while ((frame = shaper_take(&ports[i].to_guest, now)))
			deliver(frame);
		due = min_t(u64, due, shaper_due(&ports[i].to_guest));
	}
	return due;
}

static size_t framed_len(const struct frame *frame)
{
	return sizeof(frame->big_endian_len) + frame->len;
}

static void transmit(struct port *port)
{
	struct iovec parts[FRAMES_PER_WRITE];
	struct msghdr message = { .msg_iov = parts };
	size_t skip = port->written;
	struct frame *frame, *next;
	ssize_t sent;

	list_for_each_entry(frame, &port->output, link) {
		parts[message.msg_iovlen++] = (struct iovec){
			.iov_base = (u8 *)&frame->big_endian_len + skip,
			.iov_len = framed_len(frame) - skip,
		};
		skip = 0;
		if (message.msg_iovlen == ARRAY_SIZE(parts))
			break;
	}
	sent = sendmsg(port->socket, &message, MSG_NOSIGNAL);
	if (sent < 0) {
		if (errno != EAGAIN)
			unplug(port);
		return;
	}
	port->written += sent;
	list_for_each_entry_safe(frame, next, &port->output, link) {
		if (port->written < framed_len(frame))
			break;
		port->written -= framed_len(frame);
		free_frame(frame);
	}
}

static void obey(const char *order)
{
	unsigned long long rate;
	u32 from, to, cut;

	if (sscanf(order, "cut %u %u %u", &from, &to, &cut) == 3 &&
	    from < nr_ports && to < nr_ports) {
		ports[from].to[to].cut = cut;
	} else if (sscanf(order, "rate %u %llu", &from, &rate) == 2 &&
		   from < nr_ports) {
		shaper_set_rate(&ports[from].from_guest, rate);
		shaper_set_rate(&ports[from].to_guest, rate);
	} else {
		errx(1, "no such order: %s", order);
	}
}

static void print_counters(FILE *file)
{
	for (u32 from = 0; from < nr_ports; from++)
		for (u32 to = 0; to < nr_ports; to++)
			fprintf(file, "%u %u %llu %llu\n", from, to,
				ports[from].to[to].passed_bytes,
				ports[from].to[to].dropped_frames);
}

static void answer(const char *name)
{
	const char *suffix = strrchr(name, '.');
	char order[64], done[NAME_MAX + 2];
	FILE *file;

	if (!suffix || strcmp(suffix, ".ask"))
		return;
	file = fopen(name, "r");
	if (!file)
		err(1, "%s", name);
	while (fgets(order, sizeof(order), file))
		obey(order);
	fclose(file);

	file = fopen("counters", "w");
	if (!file)
		err(1, "the counters");
	print_counters(file);
	snprintf(done, sizeof(done), "%.*s.done", (int)(suffix - name), name);
	if (fclose(file) || rename("counters", done))
		err(1, "%s", done);
}

static void answer_all(int watch)
{
	struct inotify_event events[256], *event = events;
	ssize_t len = read(watch, events, sizeof(events));

	while ((u8 *)event - (u8 *)events < len) {
		if (event->len)
			answer(event->name);
		event = (void *)(event->name + event->len);
	}
}

static void open_port(struct port *port, const char *prefix)
{
	struct sockaddr_un addr = { .sun_family = AF_UNIX };

	snprintf(addr.sun_path, sizeof(addr.sun_path), "%s%td", prefix,
		 port - ports);
	port->socket = -1;
	port->listener = socket(AF_UNIX, SOCK_STREAM, 0);
	if (port->listener < 0 ||
	    bind(port->listener, (struct sockaddr *)&addr, sizeof(addr)) ||
	    listen(port->listener, 1))
		err(1, "%s", addr.sun_path);
	shaper_init(&port->from_guest);
	shaper_init(&port->to_guest);
	INIT_LIST_HEAD(&port->output);
}

static void plug_in(struct port *port)
{
	port->socket = accept4(port->listener, NULL, NULL, SOCK_NONBLOCK);
	if (port->socket < 0)
		err(1, "accept");
	close(port->listener);
	port->listener = -1;
}

static struct pollfd poll_port(const struct port *port)
{
	return (struct pollfd){
		.fd = port->listener < 0 ? port->socket : port->listener,
		.events = list_empty(&port->output) ? POLLIN : POLLIN | POLLOUT,
	};
}

static void run_once(int watch)
{
	u64 now = now_ns(), due = shape(now);
	struct timespec wait = {
		.tv_sec = (due - now) / NSEC_PER_SEC,
		.tv_nsec = (due - now) % NSEC_PER_SEC,
	};
	struct pollfd fds[MAX_GUESTS + 1];

	for (u32 i = 0; i < nr_ports; i++) {
		if (!list_empty(&ports[i].output))
			transmit(&ports[i]);
		fds[i] = poll_port(&ports[i]);
	}
	fds[nr_ports] = (struct pollfd){ .fd = watch, .events = POLLIN };
	if (ppoll(fds, nr_ports + 1, due == NEVER ? NULL : &wait, NULL) < 0)
		err(1, "ppoll");
	if (fds[nr_ports].revents)
		answer_all(watch);
	for (u32 i = 0; i < nr_ports; i++) {
		if (!(fds[i].revents & ~POLLOUT))
			continue;
		if (ports[i].listener < 0)
			receive(&ports[i]);
		else
			plug_in(&ports[i]);
	}
}

int main(int argc, char **argv)
{
	int watch = inotify_init();

	nr_ports = argc == 4 ? atoi(argv[1]) : 0;
	if (nr_ports < 2 || nr_ports > MAX_GUESTS)
		errx(2, "usage: GUESTS SOCKET_PREFIX CONTROL_DIRECTORY");
	if (watch < 0 || chdir(argv[3]) ||
	    inotify_add_watch(watch, ".", IN_MOVED_TO) < 0)
		err(1, "%s", argv[3]);
	for (u32 i = 0; i < nr_ports; i++)
		open_port(&ports[i], argv[2]);
	for (;;)
		run_once(watch);
}
