// SPDX-License-Identifier: GPL-2.0
/* The metrics' listener, on a port of loopback that the kernel chooses. */
#include "user/metrics/endpoint.h"

#include <poll.h>
#include <stdatomic.h>
#include <unistd.h>

#include "tests/unit/property.h"
#include "user/config/metrics.h"
#include "user/util/clock.h"

#define SCRAPE "GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n"
#define LARGE (32 << 20)

static struct endpoint *endpoint;
static struct addr addr;
static atomic_int result, padding, delay_ms, nr_documents;

static int write_document(void *arg, FILE *out)
{
	nr_documents++;
	poll(NULL, 0, delay_ms);
	fprintf(out, "%*sfigure 1\n", padding, "");
	return result;
}

static int start(void **state)
{
	socklen_t len = sizeof(addr);
	int fd;

	result = 0;
	padding = 0;
	delay_ms = 0;
	nr_documents = 0;
	assert_int_equal(metrics_addr_parse(&addr, "1", NULL), 0);
	addr_set_port(&addr, 0);
	fd = endpoint_listen(&addr, NULL);
	assert_int_equal(getsockname(fd, &addr.sa, &len), 0);
	return endpoint_start(fd, ENDPOINT_HTTP, write_document, NULL,
			      &endpoint);
}

static int stop(void **state)
{
	endpoint_stop(endpoint);
	return 0;
}

static void say(int fd, const char *text)
{
	assert_int_equal(send(fd, text, strlen(text), MSG_NOSIGNAL),
			 strlen(text));
}

static int dial(const char *text)
{
	struct timeval limit = { .tv_sec = ENDPOINT_DEADLINE_MS / 2000 };
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit));
	assert_int_equal(connect(fd, &addr.sa, addr_len(&addr)), 0);
	say(fd, text);
	return fd;
}

static const char *answer(int fd)
{
	static char text[1024];
	ssize_t len = recv(fd, text, sizeof(text) - 1, MSG_WAITALL);

	assert_true(len >= 0);
	text[len] = '\0';
	close(fd);
	return text;
}

static void each_request_gets_its_status(void **state)
{
	static const char *const cases[][2] = {
		{ SCRAPE, "HTTP/1.1 200 OK\r\n" },
		{ SCRAPE, "Content-Length: 9\r\n" },
		{ "GET /metrics?a=b HTTP/1.0\n\n", "\r\n\r\nfigure 1\n" },
		{ "GET / HTTP/1.1\r\n\r\n", " 404 " },
		{ "GET /metricsx HTTP/1.1\r\n\r\n", " 404 " },
		{ "POST /metrics HTTP/1.1\r\n\r\nbody", " 405 " },
		{ "GET /metrics\r\n\r\n", " 400 " },
		{ "\n\n", " 400 " },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_contains(answer(dial(cases[i][0])), cases[i][1]);
	assert_null(strstr(answer(dial("HEAD /metrics HTTP/1.1\r\n\r\n")),
			   "figure"));
	result = -ETIMEDOUT;
	poll(NULL, 0, ENDPOINT_REUSE_MS);
	assert_contains(answer(dial(SCRAPE)), " 503 ");
}

static void a_request_may_come_in_pieces_but_not_be_long(void **state)
{
	static char filler[2 * ENDPOINT_REQUEST_MAX];
	struct pollfd slow = { dial("GET /metrics HTTP/1.1\r\n\r"), POLLIN, 0 };

	memset(filler, 'x', sizeof(filler) - 1);
	assert_contains(answer(dial(filler)), " 431 ");
	assert_int_equal(poll(&slow, 1, 0), 0);
	say(slow.fd, "\n");
	assert_contains(answer(slow.fd), "figure 1\n");
}

static void silent_clients_make_room(void **state)
{
	u64 began_ms = clock_now_ms();
	int fds[ENDPOINT_CLIENTS_MAX];

	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		fds[i] = dial("");
	assert_contains(answer(dial(SCRAPE)), "figure 1\n");
	assert_true(clock_now_ms() - began_ms >= ENDPOINT_GRACE_MS);
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		close(fds[i]);
}

static void one_that_does_not_read_holds_nobody_up(void **state)
{
	struct pollfd stalled = { .events = POLLIN };

	padding = LARGE;
	stalled.fd = dial(SCRAPE);
	assert_int_equal(poll(&stalled, 1, ENDPOINT_DEADLINE_MS), 1);
	padding = 0;
	poll(NULL, 0, ENDPOINT_REUSE_MS);
	assert_contains(answer(dial(SCRAPE)), "figure 1\n");
	close(stalled.fd);
	assert_contains(answer(dial(SCRAPE)), "figure 1\n");
}

static void a_burst_shares_documents(void **state)
{
	u64 began_ms = clock_now_ms();

	for (u32 i = 0; i < 40; i++)
		assert_contains(answer(dial(SCRAPE)), "figure 1\n");
	assert_true(nr_documents < 40);
	assert_true((nr_documents - 1U) * ENDPOINT_REUSE_MS <=
		    clock_now_ms() - began_ms);
}

/* One asks late, and the other while the first one's document is being made. */
static void a_stall_past_the_deadline_still_gives_503(void **state)
{
	int first = dial(""), second = dial("");

	result = -ETIMEDOUT;
	delay_ms = 2500;
	poll(NULL, 0, ENDPOINT_DEADLINE_MS - 2000);
	say(first, SCRAPE);
	poll(NULL, 0, 500);
	say(second, SCRAPE);
	assert_contains(answer(first), " 503 ");
	assert_contains(answer(second), " 503 ");
}

static void a_port_is_in_use_until_the_stop(void **state)
{
	struct error err;
	int fd;

	assert_contains(answer(dial(SCRAPE)), "figure 1\n");
	assert_int_equal(endpoint_listen(&addr, &err), -EADDRINUSE);
	assert_contains(err.text, addr_str(&addr));
	assert_contains(err.text, "the port is in use");
	endpoint_stop(endpoint);
	endpoint = NULL;
	fd = endpoint_listen(&addr, &err);
	assert_true(fd >= 0);
	close(fd);
}

static void addresses_as_people_write_them(void **state)
{
	static const char *const good[][2] = {
		{ "9470", "127.0.0.1:9470" },
		{ "0.0.0.0:1", "0.0.0.0:1" },
		{ "[::1]:65535", "[::1]:65535" },
	};
	static const char *const bad[] = { "",	       "0",	    "65536",
					   "on",       "-1",	    ":9470",
					   "10.0.0.1", "10.0.0.1:", "::1" };
	struct addr parsed;
	struct error err;

	for (size_t i = 0; i < ARRAY_SIZE(good); i++) {
		assert_int_equal(metrics_addr_parse(&parsed, good[i][0], &err),
				 0);
		assert_string_equal(addr_str(&parsed), good[i][1]);
	}
	assert_int_equal(metrics_addr_parse(&parsed, "OFF", &err), 0);
	assert_int_equal(parsed.sa.sa_family, 0);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		assert_int_equal(metrics_addr_parse(&parsed, bad[i], &err),
				 -EINVAL);
		assert_contains(err.text, "give off, a port");
	}
}

#define endpoint_test(test) cmocka_unit_test_setup_teardown(test, start, stop)

int main(void)
{
	const struct CMUnitTest tests[] = {
		endpoint_test(each_request_gets_its_status),
		endpoint_test(a_request_may_come_in_pieces_but_not_be_long),
		endpoint_test(silent_clients_make_room),
		endpoint_test(one_that_does_not_read_holds_nobody_up),
		endpoint_test(a_burst_shares_documents),
		endpoint_test(a_stall_past_the_deadline_still_gives_503),
		endpoint_test(a_port_is_in_use_until_the_stop),
		cmocka_unit_test(addresses_as_people_write_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
