// SPDX-License-Identifier: GPL-2.0
#include "tests/unit/meta_fixture.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/unit/etcd_server.h"
#include "user/meta/format.h"
#include "user/meta/kv.h"

/* So that the holds of a child that is killed do not last for long. */
#define CHILDS_LEASE_MS 5000

static struct etcd_server etcd;

static void use_fresh_name(struct config *config)
{
	static u32 count;
	char name[16];

	snprintf(name, sizeof(name), "%u", ++count);
	use_etcd(config, name, config->etcd.nr_urls ? NULL : etcd.url);
}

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
	if (etcd.pid) {
		use_fresh_name(&fixture->config);
		return 0;
	}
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

void meta_fixture_wipe(struct meta_fixture *fixture)
{
	meta_fixture_close(fixture);
	if (etcd.pid)
		use_fresh_name(&fixture->config);
	else
		assert_ok(unlink(fixture->config.meta));
}

int meta_fixture_teardown(void **state)
{
	static const char *const suffixes[] = { KV_FILE_SUFFIXES };
	struct meta_fixture *fixture = *state;
	char name[128];
	int ret;

	meta_fixture_close(fixture);
	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		snprintf(name, sizeof(name), "%s/meta%s", fixture->dir,
			 suffixes[i]);
		unlink(name);
	}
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
		fixture->config.mount.lease_ms = CHILDS_LEASE_MS;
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

static int start_etcd(void **state)
{
	struct config config;

	etcd_server_init(&etcd, "http");
	etcd_server_start(&etcd);
	config_init(&config);
	use_fresh_name(&config);
	await_etcd(&config);
	config_free(&config);
	return 0;
}

static int stop_etcd(void **state)
{
	etcd_server_remove(&etcd);
	return 0;
}

static void skip_test(void **state)
{
	skip();
}

int run_on_engines(const struct CMUnitTest *tests, size_t nr)
{
	int failed = _cmocka_run_group_tests("lmdb", tests, nr, NULL, NULL);
	bool installed = etcd_is_installed();
	struct CMUnitTest again[nr];
	char names[nr][96];
	size_t kept = 0;

	for (size_t i = 0; i < nr; i++) {
		if (tests[i].initial_state || !tests[i].setup_func)
			continue;
		snprintf(names[i], sizeof(*names), "%s on etcd", tests[i].name);
		again[kept] =
			installed ?
				tests[i] :
				(struct CMUnitTest){ .test_func = skip_test };
		again[kept++].name = names[i];
	}
	return failed + _cmocka_run_group_tests("etcd", again, kept,
						installed ? start_etcd : NULL,
						stop_etcd);
}
