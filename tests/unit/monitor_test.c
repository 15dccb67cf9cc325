// SPDX-License-Identifier: GPL-2.0
/* A mount's local socket, in a runtime directory of the test's own. */
#include "user/mount/monitor.h"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/unit/property.h"
#include "user/metrics/endpoint.h"
#include "user/mount/keeper.h"
#include "user/mount/monitor_client.h"
#include "user/mount/runtime.h"
#include "user/mount/sockets.h"
#include "user/util/clock.h"

#define NOBODY 65534
#define LINGER_S 20
#define PASSRIGHTS 83

static char dir[32];
static uid_t user;
/* Static, since a thread that is left behind keeps it. */
static struct endpoint *endpoint;

/* Root's sockets would be in /run. */
static int set_up(void **state)
{
	strcpy(dir, "/tmp/riofs-monitor-XXXXXX");
	user = geteuid();
	if ((!user && seteuid(NOBODY)) || !mkdtemp(dir))
		return -1;
	umask(077);
	return setenv("XDG_RUNTIME_DIR", dir, 1);
}

static struct runtime_path socket_file(void)
{
	struct runtime_path file;

	assert_int_equal(runtime_find(&file, MONITOR_SOCKET, dir, false), 0);
	return file;
}

static int tear_down(void **state)
{
	struct runtime_path file = socket_file();

	unlink(file.text);
	*strrchr(file.text, '/') = '\0';
	return rmdir(file.text) ?: rmdir(dir) ?: seteuid(user);
}

static int listen_here(void)
{
	int fd = mount_socket_listen(dir, MONITOR_SOCKET, SOCK_STREAM);

	assert_true(fd >= 0);
	return fd;
}

static int dial(void)
{
	int fd = mount_socket_connect(dir, MONITOR_SOCKET, SOCK_STREAM);

	assert_true(fd >= 0);
	return fd;
}

static int write_snapshot(void *arg, FILE *out)
{
	struct snapshot snapshot = { .head.taken_ns = clock_now_ns() };

	snapshot_write(&snapshot, out);
	return 0;
}

static void start(int listener)
{
	assert_int_equal(endpoint_start(listener, ENDPOINT_PLAIN,
					write_snapshot, NULL, &endpoint),
			 0);
}

static int pass(int socket, int fd)
{
	int fds[KEPT_FDS];

	for (u32 i = 0; i < KEPT_FDS; i++)
		fds[i] = i ? -1 : fd;
	return keeper_send(socket, KEEPER_ASK, fds);
}

static void the_umask_shuts_nobody_out(void **state)
{
	struct runtime_path file = socket_file();
	struct stat st;

	close(listen_here());
	*strrchr(file.text, '/') = '\0';
	assert_int_equal(stat(file.text, &st), 0);
	assert_int_equal(st.st_mode & 0777, 0755);
}

static void a_fetch_is_never_stale(void **state)
{
	start(listen_here());
	for (u32 i = 0; i < 3; i++) {
		struct snapshot snapshot = {};
		u64 began_ns = clock_now_ns();

		assert_int_equal(monitor_fetch(dir, &snapshot, NULL), 0);
		assert_true(snapshot.head.taken_ns >= began_ns);
		snapshot_free(&snapshot);
	}
	endpoint_stop(endpoint);
}

/* With POLLHUP the other end is closed, and not just shut down. */
static void an_answered_client_keeps_no_place(void **state)
{
	struct pollfd client = {};

	start(listen_here());
	client.fd = dial();
	assert_int_equal(poll(&client, 1, ENDPOINT_DEADLINE_MS / 2), 1);
	assert_true(client.revents & POLLHUP);
	close(client.fd);
	endpoint_stop(endpoint);
}

static void descriptors_are_refused(void **state)
{
	int listener = listen_here(), client = dial(), on;
	socklen_t len = sizeof(on);
	int unknown = getsockopt(client, SOL_SOCKET, PASSRIGHTS, &on, &len);
	int ret = pass(client, STDERR_FILENO);

	close(client);
	close(listener);
	if (unknown)
		skip();
	assert_int_equal(ret, -EPERM);
}

/* Its close waits until *@sink is closed. */
static int lingering_socket(int *sink)
{
	struct addr addr = { .in = { .sin_family = AF_INET } };
	int fd = socket(AF_INET, SOCK_STREAM, 0);
	struct linger linger = { 1, LINGER_S };
	static const char filler[1 << 16];
	socklen_t len = sizeof(addr);

	addr.in.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	*sink = endpoint_listen(&addr, NULL);
	assert_int_equal(getsockname(*sink, &addr.sa, &len), 0);
	assert_int_equal(connect(fd, &addr.sa, len), 0);
	while (send(fd, filler, sizeof(filler), MSG_DONTWAIT) > 0)
		;
	setsockopt(fd, SOL_SOCKET, SO_LINGER, &linger, sizeof(linger));
	return fd;
}

static void a_close_that_waits_does_not_hold_the_stop(void **state)
{
	int listener = listen_here(), on = 1, client, sink, fd;
	u64 took_ms;

	/* As on a kernel that cannot refuse. */
	setsockopt(listener, SOL_SOCKET, PASSRIGHTS, &on, sizeof(on));
	client = dial();
	fd = lingering_socket(&sink);
	assert_int_equal(pass(client, fd), 0);
	close(fd);
	start(listener);

	took_ms = clock_now_ms();
	endpoint_stop(endpoint);
	took_ms = clock_now_ms() - took_ms;
	close(sink);
	close(client);
	assert_in_range(took_ms, ENDPOINT_STOP_MS, LINGER_S * MSEC_PER_SEC / 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_umask_shuts_nobody_out),
		cmocka_unit_test(a_fetch_is_never_stale),
		cmocka_unit_test(an_answered_client_keeps_no_place),
		cmocka_unit_test(descriptors_are_refused),
		cmocka_unit_test(a_close_that_waits_does_not_hold_the_stop),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
