// SPDX-License-Identifier: GPL-2.0
/*
 * librio-check local|rdma IP:PORT [SCENARIO]: librio's contract, between two
 * contexts. Either is run only while its descriptor is readable, so every scenario
 * hangs if that misses some work.
 */
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>

#include "tests/guest/tools/check.h"
#include "user/librio/librio.h"
#include "user/util/clock.h"

#define MIB (1U << 20)
#define ANY 0
#define EXACT UINT64_MAX
#define QUIET_MS 300
#define LABEL(number, its_tag)                             \
	(&(struct librio_label){ .tag = (its_tag),         \
				 .origin = ~(u64)(number), \
				 .type = (number) })

struct side {
	struct librio *rio;
	struct librio_chan *chan;
	bool stalled; /* it is not run */
	bool open;
	int closed; /* the status */
};

/* An operation's context. */
struct op {
	bool ended;
	struct librio_event event;
};

static struct side sides[2];
static struct side *const client = &sides[0], *const server = &sides[1];
static bool local;
static const char *second_address;
static struct op sends[256], receives[256];
static u8 out[LIBRIO_MSG_MAX + 256], in[LIBRIO_MSG_MAX];
static u32 nr_lines;

static void count_line(void *context, const char *line)
{
	CHECK(context == &nr_lines && *line);
	nr_lines++;
}

static void take(struct side *side, const struct librio_event *event)
{
	struct op *op = event->context;

	if (event->kind == LIBRIO_SENT || event->kind == LIBRIO_RECEIVED) {
		CHECK(!op->ended);
		CHECK(event->chan == side->chan);
		*op = (struct op){ true, *event };
		return;
	}
	CHECK(event->context == side);
	if (event->kind == LIBRIO_CLOSED) {
		CHECK(!side->closed && event->chan == side->chan);
		side->closed = event->status;
		return;
	}
	CHECK_EQ(event->kind,
		 side == client ? LIBRIO_CONNECTED : LIBRIO_ACCEPTED);
	side->chan = event->chan;
	side->open = true;
}

static void step(int timeout_ms)
{
	struct librio_event event;
	struct pollfd fds[2];

	for (int i = 0; i < 2; i++)
		fds[i] = (struct pollfd){ sides[i].stalled ?
						  -1 :
						  librio_fd(sides[i].rio),
					  POLLIN, 0 };
	CHECK(poll(fds, 2, timeout_ms) >= 0);
	for (int i = 0; i < 2; i++) {
		int ret = 0;

		if (fds[i].revents)
			ret = librio_wait(sides[i].rio, &event, sizeof(event),
					  0);
		CHECK(ret >= 0);
		if (ret)
			take(&sides[i], &event);
	}
}

#define RUN_UNTIL(condition)         \
	do {                         \
		while (!(condition)) \
			step(-1);    \
	} while (0)

/* For what must not happen. Returns how often a descriptor was polled. */
static u32 linger(void)
{
	u64 end_ms = clock_now_ms() + QUIET_MS;
	u32 nr = 0;

	for (; clock_ms_until(end_ms); nr++)
		step(clock_ms_until(end_ms));
	return nr;
}

static const struct librio_event *await(struct op *op)
{
	RUN_UNTIL(op->ended);
	return &op->event;
}

static void open_sides(struct librio_options options)
{
	options.size = sizeof(options);
	options.flags = local ? 0 : LIBRIO_NO_LOCAL;
	options.log = count_line;
	options.log_context = &nr_lines;
	memset(sends, 0, sizeof(sends));
	memset(receives, 0, sizeof(receives));
	for (int i = 0; i < 2; i++) {
		librio_close(sides[i].rio);
		sides[i] = (struct side){};
	}
	for (int i = 0; i < 2; i++)
		CHECK_EQ(librio_open(&options, &sides[i].rio), 0);
}

static struct librio_chan_info query(struct side *side)
{
	struct librio_chan_info info;

	CHECK_EQ(librio_chan_query(side->chan, &info, sizeof(info)), 0);
	return info;
}

/* Over RDMA there are two paths, if the guest has a second address. */
static void begin(const struct addr *addr, struct librio_options options)
{
	bool two = !local && second_address;
	struct librio_listener *listener;
	char addresses[200];

	snprintf(addresses, sizeof(addresses), "%s%s%s", addr_str(addr),
		 two ? "+" : "", two ? second_address : "");
	open_sides(options);
	CHECK_EQ(librio_listen(server->rio, addresses, server, &listener), 0);
	CHECK_EQ(librio_connect(client->rio, addresses, client, &client->chan),
		 0);
	RUN_UNTIL(client->open && server->open &&
		  query(client).nr_paths == 1U + two);
	CHECK_EQ(query(client).flags, local ? LIBRIO_CHAN_LOCAL : 0);
	CHECK(!strcmp(query(client).peer, addr_str(addr)));
}

/* Message @i has that type, and its bytes start at that place in the pattern. */
static void post_send(u32 i, u64 tag, u32 len, u32 flags)
{
	struct iovec iov = { out + i, len };

	sends[i].ended = false;
	CHECK_EQ(librio_send(client->chan, LABEL(i, tag), &iov, 1, flags,
			     &sends[i]),
		 0);
}

static void post_receive(u32 i, u64 tag, u64 mask)
{
	struct iovec iov = { in, sizeof(in) };

	receives[i].ended = false;
	CHECK_EQ(librio_recv(server->chan, tag, mask, &iov, 1, &receives[i]),
		 0);
}

/* Returns the message's number. */
static u32 receive(u64 tag, u64 mask)
{
	const struct librio_event *event;

	post_receive(0, tag, mask);
	event = await(&receives[0]);
	CHECK_EQ(event->status, 0);
	CHECK_EQ(~event->label.origin, event->label.type);
	CHECK(!memcmp(in, out + event->label.type, event->len));
	return event->label.type;
}

static u32 nr_sent(void)
{
	u32 nr = 0;

	for (u32 i = 0; i < ARRAY_SIZE(sends); i++)
		nr += sends[i].ended && !sends[i].event.status;
	return nr;
}

static void tags(const struct addr *addr)
{
	const u64 high = 0xabcdULL << 48;

	begin(addr, (struct librio_options){});
	post_receive(1, high | 1, EXACT);
	post_receive(2, 0x2ff, 0xf00);
	post_receive(3, 0x200, 0xf00);
	post_send(0, 1, 10, LIBRIO_ORDERED);
	post_send(1, 0x234, 0, LIBRIO_ORDERED);
	post_send(2, high | 0x256, 100000, LIBRIO_ORDERED);
	post_send(3, 0x300, 100000, LIBRIO_ORDERED);
	post_send(4, 0x301, 10, LIBRIO_ORDERED);
	post_send(5, high | 1, 10, LIBRIO_ORDERED);
	CHECK_EQ(await(&receives[1])->label.type, 5);
	CHECK_EQ(await(&receives[2])->label.tag, 0x234);
	CHECK_EQ(await(&receives[3])->label.tag, high | 0x256);
	CHECK_EQ(receives[3].event.len, 100000);
	CHECK_EQ(receive(0x3ff, 0xf00), 3);
	CHECK_EQ(receive(0x301, EXACT), 4);
	CHECK_EQ(receive(77, ANY), 0);
}

static void check_vector(u32 len)
{
	const struct iovec from[] = { { out + 7, len / 3 },
				      { NULL, 0 },
				      { out, len - len / 3 } };
	const struct iovec to[] = { { in + len - len / 2, len / 2 },
				    { in, len - len / 2 } };
	u8 *whole = malloc(len + 1);

	memcpy(mempcpy(whole, out + 7, len / 3), out, len - len / 3);
	memset(in, 0, len);
	sends[0].ended = false;
	receives[0].ended = false;
	CHECK_EQ(librio_send(client->chan, LABEL(9, len), from, 3, 0, sends),
		 0);
	CHECK_EQ(librio_recv(server->chan, len, EXACT, to, 2, receives), 0);
	CHECK_EQ(await(receives)->status, 0);
	CHECK_EQ(await(sends)->status, 0);
	CHECK_EQ(receives->event.len, len);
	CHECK(!memcmp(to[0].iov_base, whole, len / 2));
	CHECK(!memcmp(in, whole + len / 2, len - len / 2));
	free(whole);
}

static void vectors(const struct addr *addr)
{
	static const u32 lens[] = { 0,	   1,	  8152,	  8153,
				    16304, 17000, 100001, LIBRIO_MSG_MAX };
	struct iovec iov = { in, 50 };

	begin(addr, (struct librio_options){});
	for (u32 i = 0; i < ARRAY_SIZE(lens); i++)
		check_vector(lens[i]);

	memset(in, 0xff, 51);
	CHECK_EQ(librio_recv(server->chan, 0, ANY, &iov, 1, &receives[1]), 0);
	post_send(1, 0, 100000, 0);
	CHECK_EQ(await(&receives[1])->status, -EMSGSIZE);
	CHECK_EQ(receives[1].event.len, 100000);
	CHECK(!memcmp(in, out + 1, 50) && in[50] == 0xff);
}

static void ordered(const struct addr *addr)
{
	/* So little memory that the long ones wait for it. */
	begin(addr, (struct librio_options){ .buffer_mib = 8 });
	for (u32 i = 0; i < 60; i++)
		post_send(i, 0, i % 20 == 0 ? MIB + 1 : i, LIBRIO_ORDERED);
	for (u32 i = 0; i < 60; i++)
		CHECK_EQ(receive(0, ANY), i);
	RUN_UNTIL(nr_sent() == 60);
}

/* Exactly @room of @nr messages get in, and none of the others is lost. */
static void check_bound(u32 nr, u32 len, u32 room)
{
	memset(sends, 0, sizeof(sends));
	for (u32 i = 0; i < nr; i++)
		post_send(i, i, len, LIBRIO_ORDERED);
	RUN_UNTIL(nr_sent() >= room);
	linger();
	CHECK_EQ(nr_sent(), room);
	for (u32 i = 0; i < nr; i++)
		CHECK_EQ(receive(0, ANY), i);
	RUN_UNTIL(nr_sent() == nr);
}

static void unexpected(const struct addr *addr)
{
	begin(addr, (struct librio_options){ .unexpected_msgs = 5,
					     .unexpected_bytes = 300000 });
	check_bound(200, 100, 5);
	check_bound(6, 100000, 3);
	check_bound(2, 300001, 0);
}

static void cancel(const struct addr *addr)
{
	begin(addr, (struct librio_options){ .unexpected_bytes = 1,
					     .buffer_mib = 8 });
	post_receive(1, 0, ANY);
	CHECK_EQ(librio_cancel(server->chan, &receives[1]), 0);
	CHECK_EQ(librio_cancel(server->chan, &receives[1]), -ENOENT);
	CHECK_EQ(await(&receives[1])->status, -ECANCELED);

	/* The transport has the first, and the last two wait for memory. */
	post_send(1, 1, 10, 0);
	CHECK_EQ(librio_cancel(client->chan, &sends[1]), 0);
	post_send(2, 2, MIB + 1, LIBRIO_ORDERED);
	post_send(3, 3, MIB + 1, LIBRIO_ORDERED);
	post_send(4, 4, 10, LIBRIO_ORDERED);
	linger();
	CHECK_EQ(librio_cancel(client->chan, &sends[2]), -EBUSY);
	CHECK_EQ(librio_cancel(client->chan, &sends[3]), 0);
	CHECK_EQ(await(&sends[1])->status, -ECANCELED);
	CHECK_EQ(await(&sends[3])->status, -ECANCELED);
	CHECK_EQ(receive(0, ANY), 2);
	CHECK_EQ(receive(0, ANY), 4);
	CHECK_EQ(await(&sends[2])->status, 0);
	CHECK_EQ(await(&sends[4])->status, 0);
	CHECK_EQ(librio_cancel(client->chan, &sends[2]), -ENOENT);
	post_receive(1, 0, ANY);
	linger();
	CHECK(!receives[1].ended);
}

static void closing(const struct addr *addr)
{
	struct iovec iov = { in, 1 };

	begin(addr,
	      (struct librio_options){ .unexpected_msgs = 1, .buffer_mib = 8 });
	post_receive(1, 99, EXACT);
	for (u32 i = 0; i < 4; i++)
		post_send(i, i, i ? MIB + 1 : 10, LIBRIO_ORDERED);
	CHECK_EQ(await(&sends[0])->status, 0);
	librio_disconnect(client->chan);
	client->chan = NULL;
	for (u32 i = 1; i < 4; i++)
		CHECK_EQ(await(&sends[i])->status, -ECONNABORTED);

	RUN_UNTIL(server->closed);
	CHECK_EQ(server->closed, -ECONNRESET);
	CHECK(strstr(librio_error(), "hung up"));
	CHECK(receives[1].ended && receives[1].event.status == -ECONNRESET);
	CHECK_EQ(receive(0, ANY), 0);
	CHECK_EQ(librio_recv(server->chan, 0, ANY, &iov, 1, NULL), -ENOTCONN);
	CHECK_EQ(librio_send(server->chan, LABEL(0, 0), &iov, 1, 0, NULL),
		 -ENOTCONN);
	CHECK_EQ(client->closed, 0);
}

/* Only a timer can end the send, since its peer does nothing. */
static void descriptor(const struct addr *addr)
{
	struct librio_event event;
	u64 start_ms;

	begin(addr, (struct librio_options){ .timeout_ms = 1500 });
	linger();
	CHECK(linger() < 30);
	start_ms = clock_now_ms();
	CHECK_EQ(librio_wait(client->rio, &event, sizeof(event), 50), 0);
	CHECK(clock_now_ms() - start_ms >= 50);

	server->stalled = true;
	post_send(0, 0, 100000, 0);
	CHECK_EQ(await(&sends[0])->status, -ETIMEDOUT);
	RUN_UNTIL(client->closed);
	CHECK(nr_lines);
}

/* The sender's registration passes, and the receiver's fails with its path. */
static void failover(const struct addr *addr)
{
	char arm[80];

	if (local || !second_address)
		return;
	begin(addr, (struct librio_options){});
	snprintf(arm, sizeof(arm), "fault-ctl %d fail_reg arm skip=1",
		 getpid());
	CHECK_EQ(system(arm), 0);
	nr_lines = 0;
	for (u32 i = 0; i < 8; i++)
		post_send(i, i, i % 2 ? 10 : 200000, LIBRIO_ORDERED);
	for (u32 i = 0; i < 8; i++)
		CHECK_EQ(receive(i, EXACT), i);
	RUN_UNTIL(nr_sent() == 8 && nr_lines);
	post_receive(1, 0, ANY);
	linger();
	CHECK(!receives[1].ended);
}

static void refusals(const struct addr *addr)
{
	struct {
		struct librio_options known;
		u64 later;
	} options = { .known.size = sizeof(options), .later = 1 };
	struct iovec iov = { out, LIBRIO_MSG_MAX + 1 };
	struct librio_listener *listener;
	struct librio_chan *chan;
	struct librio *rio;

	CHECK_EQ(librio_open(&options.known, &rio), -E2BIG);
	options.later = 0;
	CHECK_EQ(librio_open(&options.known, &rio), 0);
	librio_close(rio);
	options.known.flags = 2;
	CHECK_EQ(librio_open(&options.known, &rio), -EINVAL);
	CHECK_EQ(librio_open(&(struct librio_options){}, &rio), -EINVAL);

	begin(addr, (struct librio_options){});
	chan = client->chan;
	CHECK_EQ(librio_listen(client->rio, addr_str(addr), NULL, &listener),
		 -EADDRINUSE);
	CHECK_EQ(librio_connect(client->rio, addr_host_str(addr), NULL, &chan),
		 -EINVAL);
	CHECK(strstr(librio_error(), "no port"));
	CHECK_EQ(librio_send(chan, LABEL(0, 0), &iov, 1, 0, NULL), -EMSGSIZE);
	CHECK_EQ(librio_send(chan, LABEL(0, 0), NULL, 0, 2, NULL), -EINVAL);
	for (u32 i = 0; i < LIBRIO_OPS_MAX; i++)
		CHECK_EQ(librio_recv(chan, 0, ANY, NULL, 0, NULL), 0);
	CHECK_EQ(librio_recv(chan, 0, ANY, NULL, 0, NULL), -EAGAIN);
}

static const struct scenario scenarios[] = {
	{ "tags", tags },
	{ "vectors", vectors },
	{ "ordered", ordered },
	{ "unexpected", unexpected },
	{ "cancel", cancel },
	{ "closing", closing },
	{ "descriptor", descriptor },
	{ "refusals", refusals },
	{ "failover", failover },
};

static void check_process_is_untouched(void)
{
	sigset_t blocked;

	CHECK(signal(SIGPIPE, SIG_DFL) == SIG_DFL);
	CHECK(!sigprocmask(SIG_BLOCK, NULL, &blocked));
	CHECK(!sigismember(&blocked, SIGPIPE));
	CHECK(!getenv("RDMAV_ALLOW_DISASSOC_DESTROY"));
}

int main(int argc, char **argv)
{
	struct rlimit before, after;
	int ret;

	local = argc > 1 && !strcmp(argv[1], "local");
	second_address = getenv("SECOND_ADDRESS");
	signal(SIGPIPE, SIG_DFL);
	getrlimit(RLIMIT_MEMLOCK, &before);
	for (u32 i = 0; i < sizeof(out); i++)
		out[i] = i + i / 251;

	ret = run_scenarios(scenarios, ARRAY_SIZE(scenarios), argc - 1,
			    argv + 1);
	librio_close(client->rio);
	librio_close(server->rio);
	check_process_is_untouched();
	getrlimit(RLIMIT_MEMLOCK, &after);
	CHECK_EQ(after.rlim_cur, before.rlim_cur);
	return ret;
}
