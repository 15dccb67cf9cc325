// SPDX-License-Identifier: GPL-2.0
/*
 * The userspace counterpart of rio_echo.ko. The listener sends each message of
 * type 2 back as type 3, and discards type 4 unread. The connector checks every
 * byte of every echo. Both print their counters as JSON when they end.
 */
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/signalfd.h>

#include "proto/rpc/rpc.h"
#include "user/config/value.h"
#include "user/rio/rio.h"
#include "user/util/clock.h"

#define SIZES_MAX 256
#define REPLIES_MAX 64 /* waiting on one connection, before it is throttled */
#define HOLD_MS 2
#define ORIGIN 10

static const char usage[] =
	"Usage: rio-echo --listen IP:PORT [OPTION...]      runs until SIGTERM\n"
	"       rio-echo --connect IP:PORT [OPTION...]\n"
	"Connector:\n"
	"  --size N[,N...]    whole messages, from 24 bytes\n"
	"  --count N          messages of each size\n"
	"  --depth N          messages under way\n"
	"  --discard-every N  each Nth message is of type 4\n"
	"  --inline N         bytes of a large message that go in its frame\n"
	"  --offset N         where a body starts in its page\n"
	"  --queue-depth N    the Q to offer\n"
	"Both:\n"
	"  --wire auto|v1     the default is v1\n"
	"  --hold-every N     hold each Nth arrival for a moment\n"
	"  --strict-acks  --no-windows  --pool MIB  --spin MICROSECONDS\n"
	"  --max-conns N  --ack-timeout MS  --flow-slots N\n";

static struct {
	struct rio_config config;
	struct addr addr;
	bool listen, negotiates;
	u32 sizes[SIZES_MAX];
	u32 nr_sizes;
	u32 count, depth, discard_every, hold_every, inline_len, offset;
} opt = { .count = 1, .depth = 1, .inline_len = RIO_MSG_HDR_SIZE };

struct session {
	struct rio_chan *chan;
	struct rio_timer hold_timer;
	u64 arrivals;
	u32 replies;
	bool established;
};

/* One message, sent or received. It is freed when its last user puts it. */
struct message {
	struct list_head link; /* in @awaited */
	struct session *session;
	u32 users;
	struct rpc_hdr hdr;
	struct rio_msg msg;
	struct rio_buf buf;
	struct rio_buf sink;
	struct rio_fetch fetch;
	u8 frame[RIO_FRAME_SIZE] __attribute__((__aligned__(8)));
};

static struct rio_loop *loop;
static struct list_head awaited = { &awaited, &awaited };
static u64 nr_started, nr_finished, nr_echoes, nr_holds;
static bool finished;

static void __attribute__((__noreturn__)) die(const char *text)
{
	fprintf(stderr, "rio-echo: %s\n", text);
	exit(1);
}

static void *zalloc(size_t size)
{
	void *memory = calloc(1, size);

	if (!memory)
		die("out of memory");
	return memory;
}

static u32 message_len(const struct message *m)
{
	return le32_to_cpu(m->hdr.len);
}

static void message_put(struct message *m)
{
	if (--m->users)
		return;
	rio_buf_put(loop, &m->buf);
	rio_buf_put(loop, &m->sink);
	rio_buf_put(loop, &m->fetch.buf);
	if (!opt.listen)
		nr_finished++;
	else if (m->session->replies-- == REPLIES_MAX)
		rio_chan_unthrottle(m->session->chan);
	free(m);
}

static void message_sent(struct rio_msg *msg, int error)
{
	message_put(container_of(msg, struct message, msg));
}

static void message_send(struct message *m)
{
	int ret;

	m->msg.head = m->frame;
	m->msg.body_len = message_len(m) - m->msg.head_len;
	m->msg.done = message_sent;
	memcpy(m->frame, &m->hdr, sizeof(m->hdr));
	ret = rio_send(m->session->chan, &m->msg);
	if (ret == -ENOTCONN)
		message_put(m);
	else if (ret)
		die(strerror(-ret));
}

static enum rio_verdict message_fetch(struct message *m,
				      struct rio_arrival *arrival,
				      void (*done)(struct rio_fetch *, int))
{
	m->fetch.skip = sizeof(m->hdr);
	m->fetch.done = done;
	arrival->fetch = &m->fetch;
	return RIO_FETCH;
}

static void hold_ended(struct rio_timer *timer)
{
	rio_chan_unthrottle(container_of(timer, struct session, hold_timer)
				    ->chan);
}

static bool session_holds(struct session *session)
{
	if (!opt.hold_every || ++session->arrivals % (opt.hold_every + 1))
		return false;
	nr_holds++;
	session->hold_timer.fire = hold_ended;
	rio_timer_start(loop, &session->hold_timer, HOLD_MS);
	return true;
}

static void listener_fetched(struct rio_fetch *fetch, int error)
{
	struct message *m = container_of(fetch, struct message, fetch);

	m->msg.body = fetch->buf.data;
	m->msg.buf = &fetch->buf;
	if (error)
		message_put(m);
	else
		message_send(m);
}

static enum rio_verdict listener_arrived(struct rio_chan *chan,
					 struct rio_arrival *arrival)
{
	struct session *session = rio_chan_context(chan);
	const struct rpc_hdr *hdr = arrival->head;
	struct message *m;

	if (session->replies == REPLIES_MAX || session_holds(session))
		return RIO_HOLD;
	if (le32_to_cpu(hdr->type) == RPC_DISCARD)
		return RIO_DISCARD;
	if (le32_to_cpu(hdr->type) != RPC_ECHO)
		return RIO_REFUSE;

	nr_echoes++;
	session->replies++;
	m = zalloc(sizeof(*m));
	m->session = session;
	m->users = 1;
	m->hdr = *hdr;
	m->hdr.type = cpu_to_le32(RPC_ECHO | RPC_RESPONSE);
	m->msg.head_len = sizeof(m->hdr);
	m->msg.answers = arrival->loan;
	arrival->keep_loan = true;
	if (arrival->head_len < arrival->len || arrival->len > RIO_INLINE_MAX)
		return message_fetch(m, arrival, listener_fetched);

	memcpy(m->frame, hdr, arrival->len);
	m->msg.body = m->frame + sizeof(m->hdr);
	message_send(m);
	return RIO_TAKEN;
}

static void *listener_accept(void *context, struct rio_chan *chan)
{
	struct session *session = zalloc(sizeof(*session));

	session->chan = chan;
	return session;
}

static void session_closed(struct rio_chan *chan, int error, const char *why)
{
	struct session *session = rio_chan_context(chan);

	if (opt.listen)
		fprintf(stderr, "rio-echo: %s\n", why);
	else if (!finished)
		die(why);
	if (session->replies)
		die("a message had not completed when its connection closed");
	rio_timer_stop(&session->hold_timer);
	free(session);
}

/* The bytes of a message from @from on: no two places look the same. */
static void pattern_fill(const struct message *m, u8 *out, u32 from, u32 len)
{
	u64 seed = le64_to_cpu(m->hdr.xid) << 32;

	while (len) {
		u64 word = (seed + from / 8) * 0x9e3779b97f4a7c15ULL;
		u32 n = min_t(u32, len, 8 - from % 8);

		if (n == 8)
			memcpy(out, &word, 8);
		else
			memcpy(out, (u8 *)&word + from % 8, n);
		out += n;
		from += n;
		len -= n;
	}
}

static void connector_check(struct message *m, const u8 *payload)
{
	u32 len = message_len(m) - sizeof(m->hdr);
	u8 expected[4096];

	for (u32 at = 0, n; at < len; at += n) {
		n = min_t(u32, len - at, sizeof(expected));
		pattern_fill(m, expected, sizeof(m->hdr) + at, n);
		if (memcmp(payload + at, expected, n))
			die("an echo differs from what was sent");
	}
	nr_echoes++;
	message_put(m);
}

static void connector_fetched(struct rio_fetch *fetch, int error)
{
	if (!error)
		connector_check(container_of(fetch, struct message, fetch),
				fetch->buf.data);
}

static enum rio_verdict connector_arrived(struct rio_chan *chan,
					  struct rio_arrival *arrival)
{
	struct rpc_hdr hdr = *(const struct rpc_hdr *)arrival->head;
	struct message *m;

	if (session_holds(rio_chan_context(chan)))
		return RIO_HOLD;
	hdr.type ^= cpu_to_le32(RPC_RESPONSE);
	list_for_each_entry(m, &awaited, link)
		if (!memcmp(&m->hdr, &hdr, sizeof(hdr)))
			break;
	if (!m)
		die("a message arrived that echoes nothing");
	list_del_init(&m->link);

	if (arrival->placed) {
		connector_check(m, m->sink.data);
		return RIO_TAKEN;
	}
	if (arrival->head_len < arrival->len)
		return message_fetch(m, arrival, connector_fetched);
	connector_check(m, arrival->head + sizeof(hdr));
	return RIO_TAKEN;
}

static void connector_send(struct message *m, u8 *body)
{
	u32 head_len = m->msg.head_len;

	pattern_fill(m, m->frame, 0, head_len);
	pattern_fill(m, body, head_len, message_len(m) - head_len);
	m->msg.body = body;
	m->msg.buf = &m->buf;
	m->msg.request = true;
	m->msg.reply_head_len = sizeof(m->hdr);
	if (opt.negotiates && m->buf.data) {
		if (rio_buf_get(loop, &m->sink, message_len(m) - sizeof(m->hdr),
				NULL))
			m->msg.sink = &m->sink;
		else
			rio_buf_put(loop, &m->sink);
	}
	message_send(m);
}

static void connector_granted(struct rio_buf *buf)
{
	connector_send(container_of(buf, struct message, buf),
		       buf->data + opt.offset);
}

static void connector_start(struct session *session)
{
	u32 len = opt.sizes[nr_started++ % opt.nr_sizes];
	bool discard = opt.discard_every && !(nr_started % opt.discard_every);
	struct message *m = zalloc(sizeof(*m));

	rpc_hdr_encode(&m->hdr, discard ? RPC_DISCARD : RPC_ECHO, len, ORIGIN,
		       nr_started);
	m->session = session;
	m->users = discard ? 1 : 2;
	if (!discard)
		list_add_tail(&m->link, &awaited);

	m->msg.head_len = min_t(u32, len, opt.inline_len);
	if (len <= RIO_IMMEDIATE_MAX)
		connector_send(m, m->frame + m->msg.head_len);
	else if (rio_buf_get(loop, &m->buf, opt.offset + len - m->msg.head_len,
			     connector_granted))
		connector_granted(&m->buf);
}

static bool connector_poll(void *arg)
{
	u64 total = (u64)opt.count * opt.nr_sizes;
	struct session *session = arg;
	u64 before = nr_started;

	/* A message's way is chosen when it is queued. */
	if (opt.negotiates && !session->established)
		return false;
	while (nr_started < total && nr_started - nr_finished < opt.depth)
		connector_start(session);
	if (nr_finished == total && rio_chan_idle(session->chan)) {
		finished = true;
		rio_loop_stop(loop);
	}
	return nr_started != before;
}

static void connector_established(struct rio_chan *chan)
{
	struct session *session = rio_chan_context(chan);

	session->established = true;
}

static void run_connector(void)
{
	static const struct rio_chan_ops ops = {
		.established = connector_established,
		.arrived = connector_arrived,
		.closed = session_closed,
	};
	struct session *session = zalloc(sizeof(*session));
	struct error err;

	if (rio_connect(loop, &opt.addr, &ops, session, &session->chan, &err))
		die(err.text);
	rio_loop_set_poller(loop, connector_poll, session);
	if (rio_loop_run(loop))
		die("the event loop failed");
}

static void signalled(struct rio_watch *watch)
{
	rio_loop_stop(loop);
}

static void run_listener(void)
{
	static const struct rio_listener_ops ops = {
		.accept = listener_accept,
		.chan.arrived = listener_arrived,
		.chan.closed = session_closed,
	};
	static struct rio_watch watch = { .ready = signalled };
	struct rio_listener *listener;
	struct error err;
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	watch.fd = signalfd(-1, &signals, SFD_CLOEXEC);
	if (rio_watch_add(loop, &watch))
		die("cannot watch for signals");
	if (rio_listen(loop, &opt.addr, &ops, NULL, &listener, &err))
		die(err.text);
	fprintf(stderr, "rio-echo: listening on %s\n", addr_str(&opt.addr));
	if (rio_loop_run(loop))
		die("the event loop failed");
}

static u32 parse_number(const char *text, u32 least, u32 most)
{
	struct error err;
	u64 value;

	if (value_size(text, &value) && value >= least && value <= most)
		return value;
	error_set(&err, -EINVAL, "\"%s\" is not a number from %u to %u", text,
		  least, most);
	die(err.text);
}

static void parse_sizes(char *list)
{
	for (char *size; (size = strsep(&list, ","));) {
		if (opt.nr_sizes == SIZES_MAX)
			die("more than 256 sizes");
		opt.sizes[opt.nr_sizes++] = parse_number(size, RIO_MSG_HDR_SIZE,
							 RIO_MSG_MAX);
	}
}

static void parse_options(int argc, char **argv)
{
	const struct {
		const char *name;
		u32 *value;
		u32 least, most;
	} numbers[] = {
		{ "count", &opt.count, 1, UINT_MAX },
		{ "depth", &opt.depth, 1, 4096 },
		{ "discard-every", &opt.discard_every, 1, UINT_MAX },
		{ "hold-every", &opt.hold_every, 1, INT_MAX },
		{ "inline", &opt.inline_len, RIO_MSG_HDR_SIZE, RIO_INLINE_MAX },
		{ "offset", &opt.offset, 0, 4095 },
		{ "queue-depth", &opt.config.terms.depth, 0, UINT_MAX },
		{ "flow-slots", &opt.config.flow_slots, 0, UINT_MAX },
		{ "pool", &opt.config.pool_mib, 0, UINT_MAX },
		{ "spin", &opt.config.spin_us, 0, UINT_MAX },
		{ "max-conns", &opt.config.max_conns, 1, UINT_MAX },
		{ "ack-timeout", &opt.config.ack_timeout_ms, 1, UINT_MAX },
	};
	struct option options[ARRAY_SIZE(numbers) + 7] = {
		[ARRAY_SIZE(numbers)] = { "listen", true, NULL, 'l' },
		{ "connect", true, NULL, 'c' },
		{ "size", true, NULL, 's' },
		{ "wire", true, NULL, 'v' },
		{ "strict-acks", false, NULL, 'a' },
		{ "no-windows", false, NULL, 'w' },
	};
	struct error err;
	int key, i;

	for (size_t n = 0; n < ARRAY_SIZE(numbers); n++)
		options[n] = (struct option){ numbers[n].name, true, NULL,
					      'n' };

	while ((key = getopt_long(argc, argv, "", options, &i)) != -1) {
		switch (key) {
		case 'n':
			*numbers[i].value = parse_number(optarg,
							 numbers[i].least,
							 numbers[i].most);
			break;
		case 'l':
		case 'c':
			opt.listen = key == 'l';
			if (addr_parse(&opt.addr, optarg, RPC_DEFAULT_PORT,
				       &err))
				die(err.text);
			break;
		case 's':
			parse_sizes(optarg);
			break;
		case 'v':
			opt.negotiates = !strcmp(optarg, "auto");
			if (!opt.negotiates && strcmp(optarg, "v1"))
				die(usage);
			break;
		case 'a':
			opt.config.strict_acks = true;
			break;
		case 'w':
			opt.config.no_windows = true;
			break;
		default:
			die(usage);
		}
	}
	if (optind < argc || !opt.addr.sa.sa_family)
		die(usage);
	if (!opt.nr_sizes)
		opt.sizes[opt.nr_sizes++] = RIO_MSG_HDR_SIZE;
	for (u32 n = 0; n < opt.nr_sizes; n++)
		if (opt.offset + opt.sizes[n] > RIO_MSG_MAX)
			die("size and offset together are more than 8 MiB");
}

int main(int argc, char **argv)
{
	struct rio_stats stats;
	struct error err;
	u64 start_ms;

	opt.config = RIO_CONFIG_V1;
	parse_options(argc, argv);
	opt.config.terms.slots = opt.config.terms.depth;
	if (opt.negotiates)
		opt.config.terms = RIO_TERMS_DEFAULT;
	if (rio_loop_create(&opt.config, &loop, &err))
		die(err.text);

	start_ms = clock_now_ms();
	if (opt.listen)
		run_listener();
	else
		run_connector();

	rio_loop_stats(loop, &stats);
	printf("{\"echoes\": %llu, \"holds\": %llu, \"ms\": %llu", nr_echoes,
	       nr_holds, clock_now_ms() - start_ms);
	for (int i = 0; i < RIO_NR_STATS; i++)
		printf(", \"%s\": %llu", rio_stat_name(i), stats.count[i]);
	puts("}");
	rio_loop_destroy(loop);
	return 0;
}
