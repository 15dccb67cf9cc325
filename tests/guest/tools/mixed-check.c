// SPDX-License-Identifier: GPL-2.0
/*
 * mixed-check FILE SERVER_PID: a direct and a buffered write to the two halves
 * of one cold page, at the same time. Both must last.
 */
#include <fcntl.h>
#include <libaio.h>
#include <sys/wait.h>

#include "tests/guest/tools/stop.h"

#define HALF 2048

int main(int argc, char **argv)
{
	char written[2 * HALF], found[2 * HALF], path[64];
	struct iocb iocb, *list = &iocb;
	int direct, buffered, status;
	struct io_event event;
	io_context_t aio = 0;
	pid_t server, child;

	CHECK_EQ(argc, 3);
	alarm(SCENARIO_TIMEOUT_S);
	server = atoi(argv[2]);
	direct = open(argv[1], O_RDWR | O_DIRECT);
	buffered = open(argv[1], O_RDWR);
	CHECK(direct >= 0 && buffered >= 0);
	memset(written, 'd', HALF);
	memset(written + HALF, 'b', HALF);

	stop_process(server);
	CHECK_EQ(io_setup(1, &aio), 0);
	io_prep_pwrite(&iocb, direct, written, HALF, 0);
	CHECK_EQ(io_submit(aio, 1, &list), 1);
	child = fork();
	if (!child)
		return pwrite(buffered, written + HALF, HALF, HALF) != HALF;

	snprintf(path, sizeof(path), "/proc/%d/stat", child);
	while (task_state(path).letter != 'D')
		usleep(POLL_US);
	CHECK_EQ(kill(server, SIGCONT), 0);
	CHECK_EQ(waitpid(child, &status, 0), child);
	CHECK_EQ(status, 0);
	CHECK_EQ(io_getevents(aio, 1, 1, &event, NULL), 1);
	CHECK_EQ(event.res, HALF);

	CHECK_EQ(fsync(buffered), 0);
	CHECK_EQ(pread(direct, found, sizeof(found), 0), sizeof(found));
	CHECK(!memcmp(found, written, sizeof(found)));
	return 0;
}
