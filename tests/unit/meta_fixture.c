// SPDX-License-Identifier: GPL-2.0
#include "tests/unit/meta_fixture.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "user/meta/format.h"

int meta_fixture_bare(void **state)
{
	struct meta_fixture *fixture = calloc(1, sizeof(*fixture));
	/* Every commit flushes, which only memory does quickly. */
	const char *top = access("/dev/shm", W_OK) ? "/tmp" : "/dev/shm";

	property_setup(state);
	config_init(&fixture->config);
	fixture->config.nr_servers = META_FIXTURE_SERVERS;
	fixture->config.path = strdup("the config");
	*state = fixture;
	if (asprintf(&fixture->dir, "%s/riofs-meta-XXXXXX", top) < 0 ||
	    !mkdtemp(fixture->dir))
		return -1;
	return asprintf(&fixture->config.meta, "%s/meta", fixture->dir) < 0;
}

int meta_fixture_open(void **state)
{
	struct meta_fixture *fixture;

	if (meta_fixture_bare(state))
		return -1;
	fixture = *state;
	return meta_format(&fixture->config, NULL) ?:
		       meta_open(&fixture->config, &fixture->meta, NULL);
}

void meta_fixture_close(struct meta_fixture *fixture)
{
	if (fixture->meta)
		meta_close(fixture->meta);
	fixture->meta = NULL;
}

void meta_fixture_reopen(struct meta_fixture *fixture)
{
	meta_fixture_close(fixture);
	assert_ok(meta_open(&fixture->config, &fixture->meta, NULL));
}

int meta_fixture_teardown(void **state)
{
	struct meta_fixture *fixture = *state;
	char lock[128];
	int ret;

	meta_fixture_close(fixture);
	snprintf(lock, sizeof(lock), "%s-lock", fixture->config.meta);
	unlink(lock);
	snprintf(lock, sizeof(lock), "%s-holds", fixture->config.meta);
	unlink(lock);
	unlink(fixture->config.meta);
	ret = rmdir(fixture->dir);
	config_free(&fixture->config);
	free(fixture->dir);
	free(fixture);
	return ret;
}

pid_t in_child(bool (*body)(struct meta_fixture *fixture),
	       struct meta_fixture *fixture)
{
	pid_t child = fork();

	assert_true(child >= 0);
	if (!child) {
		alarm(60);
		_exit(!body(fixture));
	}
	return child;
}

void assert_child_succeeds(pid_t child)
{
	int status;

	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}
