// SPDX-License-Identifier: GPL-2.0
/* What only the etcd engine can meet, against real servers. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "tests/unit/etcd_relay.h"
#include "tests/unit/etcd_server.h"
#include "tests/unit/meta_fixture.h"
#include "user/etcd/verdict.h"
#include "user/meta/admin.h"
#include "user/meta/format.h"
#include "user/meta/kv.h"
#include "user/meta/records.h"
#include "user/meta/roll.h"

#define KEY(text) (&(struct kv_key){ sizeof(text) - 1, text })
#define MEMBERS 3
#define SHORT_LEASE_MS 5000
#define BRIEF_MS 700
#define MANY_KEYS 300
#define COMPACT \
	"etcdctl compact $(etcdctl get x -w fields | sed -n 's/^.Revision. : //p')"

static struct etcd_server servers[MEMBERS], *const server = servers;
static struct config direct, relayed;
static struct relay relay;
static struct kv *kv, *other;
static struct error err;

static int setup(void **state)
{
	config_init(&direct);
	config_init(&relayed);
	return 0;
}

static void close_kv(struct kv **open)
{
	if (*open)
		(*open)->engine->close(*open);
	*open = NULL;
}

static int teardown(void **state)
{
	kv_set_patience((struct kv_patience){});
	close_kv(&kv);
	close_kv(&other);
	if (relayed.meta)
		relay_stop(&relay);
	for (int i = 0; i < MEMBERS; i++)
		etcd_server_remove(&servers[i]);
	config_free(&direct);
	config_free(&relayed);
	return 0;
}

static void prepare(const char *scheme)
{
	if (!etcd_is_installed())
		skip();
	etcd_server_init(server, scheme);
	use_etcd(&direct, "test", server->url);
}

/* @kv goes through the relay, and @other does not. */
static void start(const char *flags)
{
	prepare("http");
	strcpy(server->flags, flags);
	etcd_server_start(server);
	await_etcd(&direct);
	relay_start(&relay, server->port);
	use_etcd(&relayed, "test", relay.url);
	assert_ok(kv_open(&relayed, false, &kv, NULL));
	assert_ok(kv_open(&direct, false, &other, NULL));
}

static int put(struct kv *store, const struct kv_key *key, size_t len)
{
	static u8 zeros[KV_VALUE_MAX];
	struct kv_op op = { KV_PUT, *key, { zeros, len, 0 } };

	return store->engine->commit(store, &op, 1);
}

/* Returns the value's length, or an error. */
static int get(struct kv *store, const struct kv_key *key)
{
	struct kv_value value;
	int ret = store->engine->get(store, key, &value);

	free(value.data);
	return ret ?: (int)value.len;
}

/* The count is the length of the value. */
static int add_one(struct kv_txn *txn, void *arg)
{
	static const u8 zeros[256];
	struct kv_value value;

	kv_txn_get(txn, KEY("count"), &value);
	kv_txn_put(txn, KEY("count"), zeros, value.len + 1);
	return 0;
}

static int increment(struct kv *store)
{
	return kv_transact(store, add_one, NULL);
}

static void a_commit_whose_reply_is_lost_counts_once(void **state)
{
	start("");
	for (int count = 1; count <= 3; count++) {
		relay.fault = RELAY_LOSE_REPLY;
		assert_ok(increment(kv));
		assert_int_equal(relay.fault, RELAY_NONE);
		assert_int_equal(get(other, KEY("count")), count);
	}
}

static void a_commit_that_comes_late_is_void(void **state)
{
	start("");
	relay.fault = RELAY_KEEP_REQUEST;
	assert_ok(put(kv, KEY("k"), 1));
	assert_int_equal(get(other, KEY("k")), 1);
	assert_ok(put(other, KEY("k"), 2));
	assert_true(relay_deliver(&relay));
	assert_int_equal(get(other, KEY("k")), 2);
}

static void a_commit_that_is_given_up_cannot_follow_the_next_call(void **state)
{
	start("");
	assert_ok(put(kv, KEY("k"), 1));
	relay.fault = RELAY_SWALLOW_REQUEST;
	kv_limit_wait(BRIEF_MS);
	assert_int_equal(put(kv, KEY("k"), 2), -ETIMEDOUT);
	kv_set_patience((struct kv_patience){});
	assert_int_equal(get(kv, KEY("k")), 1);
	assert_true(relay_deliver(&relay));
	assert_int_equal(get(other, KEY("k")), 1);
}

static int read_count(struct kv_txn *txn, void *arg)
{
	struct kv_value value;

	return kv_txn_get(txn, KEY("count"), &value) ?: (int)value.len;
}

static void memory_saves_round_trips_and_is_never_believed(void **state)
{
	u32 connections;

	start("");
	assert_ok(increment(kv));
	relay.requests = 0;
	connections = relay.connections;
	assert_ok(increment(kv));
	assert_int_equal(relay.requests, 1);
	assert_ok(increment(other));
	assert_ok(increment(kv));
	assert_int_equal(relay.requests, 3);
	assert_ok(increment(other));
	assert_int_equal(kv_transact(kv, read_count, NULL), 5);
	assert_int_equal(relay.connections, connections);
}

static bool always(void *arg)
{
	return true;
}

static void assert_calls_give_up(void)
{
	kv_limit_wait(BRIEF_MS);
	assert_int_equal(get(other, KEY("count")), -ETIMEDOUT);
	assert_true(other->silent);
	kv_set_patience((struct kv_patience){ .cancelled = always });
	assert_int_equal(get(other, KEY("count")), -EINTR);
	assert_int_equal(put(other, KEY("k"), 1), -EINTR);
	assert_int_equal(other->engine->hold(other, 7), -EINTR);
	kv_set_patience((struct kv_patience){});
}

static void calls_wait_can_be_cancelled_and_resume(void **state)
{
	start("");
	assert_ok(increment(other));
	etcd_server_freeze(server);
	assert_calls_give_up();
	etcd_server_kill(server);
	assert_calls_give_up();
	etcd_server_start(server);
	assert_ok(increment(other));
	assert_int_equal(get(other, KEY("count")), 2);
	assert_false(other->silent);
}

static void start_members(void)
{
	char cluster[160] = "";

	prepare("http");
	for (int i = 0; i < MEMBERS; i++) {
		if (i) {
			etcd_server_init(&servers[i], "http");
			use_etcd(&direct, "test", servers[i].url);
		}
		sprintf(cluster + strlen(cluster), "%sm%d=http://127.0.0.1:%u",
			i ? "," : "", i, servers[i].peer_port);
	}
	for (int i = 0; i < MEMBERS; i++) {
		sprintf(servers[i].flags,
			"--name m%d --initial-advertise-peer-urls http://127.0.0.1:%u --initial-cluster %s",
			i, servers[i].peer_port, cluster);
		etcd_server_start(&servers[i]);
	}
	await_etcd(&direct);
}

/* One of them is the leader when its turn comes, and one the endpoint in use. */
static void any_member_may_hang_or_die(void **state)
{
	int count = 0;

	start_members();
	assert_ok(kv_open(&direct, false, &kv, NULL));
	assert_ok(kv->engine->hold(kv, 7));
	for (int i = 0; i < MEMBERS; i++) {
		etcd_server_freeze(&servers[i]);
		assert_ok(increment(kv));
		kill(servers[i].pid, SIGCONT);
		assert_ok(increment(kv));
		assert_int_equal(get(kv, KEY("count")), count += 2);
	}
	etcd_server_kill(&servers[0]);
	assert_ok(increment(kv));
	assert_ok(kv_open(&direct, false, &other, NULL));
	assert_true(other->engine->held(other, 7));

	/* Alone, the last one must not even confirm what was read. */
	etcd_server_kill(&servers[1]);
	kv_limit_wait(3000);
	assert_int_equal(kv_transact(kv, read_count, NULL), -ETIMEDOUT);
	kv_set_patience((struct kv_patience){});
	etcd_server_start(&servers[0]);
	assert_int_equal(kv_transact(kv, read_count, NULL), count + 1);
}

static void lapsed_holds_are_put_back(void **state)
{
	start("");
	close_kv(&kv);
	relayed.mount.lease_ms = SHORT_LEASE_MS;
	assert_ok(kv_open(&relayed, false, &kv, NULL));
	for (u64 id = 0; id < MANY_KEYS; id++)
		assert_ok(kv->engine->hold(kv, id));
	kv->fragile = true;
	relay.fault = RELAY_CUT;
	assert_soon(!other->engine->held(other, 7));
	relay.fault = RELAY_NONE;
	assert_soon(kv->lapses);
	/* For a while, others may be as late as we were. */
	assert_true(kv->engine->held(kv, MANY_KEYS));
	for (u64 id = 0; id <= MANY_KEYS; id++)
		assert_int_equal(other->engine->held(other, id),
				 id < MANY_KEYS);
	assert_int_equal(put(kv, KEY("k"), 1), -EIO);
	assert_soon(!kv->engine->held(kv, MANY_KEYS));
}

static void an_heir_can_end_holds(void **state)
{
	start("");
	assert_ok(kv->engine->hold(kv, 7));
	relay.fault = RELAY_CUT;
	assert_true(other->engine->held(other, 7));
	kv_end_holds(&direct, kv->engine->holds_fd(kv));
	assert_false(other->engine->held(other, 7));
	relay.fault = RELAY_NONE;
}

static void an_heir_can_end_commits(void **state)
{
	start("");
	relay.fault = RELAY_SWALLOW_REQUEST;
	kv_limit_wait(3 * BRIEF_MS / 2);
	assert_int_equal(put(kv, KEY("k"), 1), -ETIMEDOUT);
	kv_set_patience((struct kv_patience){});
	assert_ok(kv_end_commits(&direct, kv->engine->holds_fd(kv)));
	assert_false(relay_deliver(&relay));
	assert_int_equal(get(other, KEY("k")), -ENOENT);
}

/* Cuts a mount off until its lease has ended. Returns what its next change gives. */
static int change_after_lapse(struct meta *mount, bool repair, bool finish)
{
	struct meta *tool;
	int ret;

	relay.fault = RELAY_CUT;
	assert_ok(meta_open_as(&direct, META_READER, &tool, NULL));
	assert_soon(!meta_is_mounted(tool));
	meta_close(tool);
	assert_ok(meta_open_as(&direct, repair ? META_SOLE : META_READER, &tool,
			       NULL));
	if (finish)
		assert_ok(meta_unlock(tool));
	relay.fault = RELAY_NONE;
	ret = meta_claim(mount, META_ROOT);
	meta_close(tool);
	return ret;
}

static void a_lapsed_mount_goes_on_unless_a_repair_came(void **state)
{
	struct meta *mount;
	u64 id = 0;

	start("");
	direct.nr_servers = 1;
	relayed.nr_servers = 1;
	relayed.mount.lease_ms = 2000;
	assert_ok(meta_format(&direct, NULL));
	assert_ok(meta_open(&relayed, &mount, NULL));
	assert_int_equal(change_after_lapse(mount, true, false), -EIO);
	meta_close(mount);

	assert_ok(meta_open(&relayed, &mount, NULL));
	assert_ok(meta_become_mount(mount, &id));
	assert_ok(meta_enrol(mount, 2));
	assert_int_equal(change_after_lapse(mount, true, true), -EIO);
	meta_close(mount);

	id = 0;
	assert_ok(meta_open(&relayed, &mount, NULL));
	assert_ok(meta_become_mount(mount, &id));
	assert_ok(meta_enrol(mount, 2));
	assert_ok(change_after_lapse(mount, false, false));

	/* A repair that has died leaves its record, and no hold. */
	assert_ok(put(other, SOLE_KEY(RECORD_LOCK), sizeof(u64)));
	assert_ok(change_after_lapse(mount, false, false));
	meta_close(mount);
}

static void a_refused_renewal_ends_the_wait(void **state)
{
	start("");
	close_kv(&kv);
	relayed.mount.lease_ms = 2000;
	assert_ok(kv_open(&relayed, false, &kv, NULL));
	assert_ok(kv->engine->hold(kv, 1));
	relay.fault = RELAY_FORBID;
	assert_soon(!other->engine->held(other, 1));
	kv_limit_wait(10000);
	assert_int_equal(kv->engine->hold(kv, 2), -EPROTO);
	relay.fault = RELAY_NONE;
	assert_soon(!kv->engine->hold(kv, 2));
}

static struct kv_key numbered(u32 number)
{
	return (struct kv_key){ 3, { 'n', number >> 8, number } };
}

struct walk {
	u32 nr;
	bool compacts;
};

/* Against the rules it calls a store, but not the one that calls it. */
static int change_behind(void *arg, const struct kv_key *key,
			 const struct kv_value *value)
{
	struct kv_key last = numbered(MANY_KEYS - 1);
	struct walk *walk = arg;

	if (walk->nr++)
		return value->len == 1 ? 0 : -EBADMSG;
	assert_ok(put(other, &last, 2));
	if (walk->compacts)
		assert_true(etcd_server_run(server, COMPACT));
	return 0;
}

static void a_long_range_is_one_snapshot_or_fails(void **state)
{
	struct walk walk = {};

	start("");
	for (u32 i = 0; i < MANY_KEYS; i++) {
		struct kv_key key = numbered(i);

		assert_ok(put(kv, &key, 1));
	}
	assert_ok(kv->engine->range(kv, KEY("n"), KEY("o"), change_behind,
				    &walk));
	assert_int_equal(walk.nr, MANY_KEYS);
	walk = (struct walk){ .compacts = true };
	assert_int_equal(kv->engine->range(kv, KEY("n"), KEY("o"),
					   change_behind, &walk),
			 ETCD_COMPACTED);
}

static void history_is_compacted(void **state)
{
	start("");
	assert_ok(increment(kv));
	assert_ok(increment(kv));
	assert_true(etcd_server_run(server, "etcdctl get x --rev 2"));
	close_kv(&other);
	direct.etcd.history_ms = 200;
	assert_ok(kv_open(&direct, false, &other, NULL));
	assert_soon(etcd_server_run(
		server, "etcdctl get x --rev 2 2>&1 | grep compacted"));
	assert_int_equal(get(kv, KEY("count")), 2);
}

static void a_full_etcd_refuses_exactly_and_stays_readable(void **state)
{
	struct kv_key key;
	u32 nr = 0;
	int ret;

	start("--quota-backend-bytes 2000000");
	assert_ok(kv->engine->hold(kv, 1));
	do {
		key = numbered(nr++);
		ret = put(kv, &key, 50000);
		assert_int_equal(get(kv, &key), ret ? -ENOENT : 50000);
	} while (!ret && nr < 10 * MANY_KEYS);
	assert_int_equal(ret, -ENOSPC);
	assert_ok(kv->engine->hold(kv, 2));

	etcd_server_kill(server);
	*server->flags = '\0';
	etcd_server_start(server);
	await_etcd(&direct);
	assert_int_equal(put(kv, &key, 1), -ENOSPC);
	assert_true(etcd_server_run(server, "etcdctl alarm disarm"));
	assert_ok(put(kv, &key, 1));
	assert_soon(other->engine->held(other, 2));
}

static void lower_limits_are_reported(void **state)
{
	struct kv_op ops[9];

	start("--max-txn-ops 8 --max-request-bytes 10000");
	for (u32 i = 0; i < ARRAY_SIZE(ops); i++)
		ops[i] = (struct kv_op){ KV_PUT, numbered(i), {} };
	assert_int_equal(kv->engine->commit(kv, ops, ARRAY_SIZE(ops)), -E2BIG);
	assert_int_equal(put(kv, KEY("k"), 20000), -E2BIG);
	assert_int_equal(put(kv, KEY("k"), KV_VALUE_MAX), -E2BIG);
	assert_ok(put(kv, KEY("k"), 5000));
}

static void clusters_and_strangers_share_an_etcd(void **state)
{
	start("");
	close_kv(&other);
	use_etcd(&direct, "tes", NULL);
	setenv("http_proxy", "http://127.0.0.1:1", 1);
	assert_ok(kv_open(&direct, false, &other, NULL));
	unsetenv("http_proxy");
	assert_ok(put(kv, KEY("k"), 1));
	assert_ok(kv->engine->hold(kv, 7));
	assert_int_equal(get(other, KEY("k")), -ENOENT);
	assert_false(other->engine->held(other, 7));
	assert_true(etcd_server_run(
		server, "etcdctl put /riofs/test/rk 'not of riofs'"));
	assert_int_equal(get(kv, KEY("k")), -EUCLEAN);
}

static char *in_server_dir(const char *name)
{
	char *path;

	assert_true(asprintf(&path, "%s/%s", server->dir, name) > 0);
	return path;
}

static void assert_open_fails(int code, const char *words)
{
	close_kv(&kv);
	kv_limit_wait(code == -ETIMEDOUT ? 3 * BRIEF_MS : 10000);
	assert_int_equal(kv_open(&direct, false, &kv, &err), code);
	kv_set_patience((struct kv_patience){});
	assert_contains(err.text, words);
	assert_null(strstr(err.text, "hush"));
}

static void make_certificate(const char *name, const char *options)
{
	assert_true(etcd_server_run(
		server,
		"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /O=%s -keyout %s.key -out %s.crt %s",
		name, name, name, options));
}

static void tls_checks_both_ends(void **state)
{
	char *cert, *ca;

	prepare("https");
	make_certificate("ca", "");
	make_certificate(
		"server",
		"-CA ca.crt -CAkey ca.key -addext subjectAltName=IP:127.0.0.1");
	make_certificate("client", "-CA ca.crt -CAkey ca.key");
	strcpy(server->flags,
	       "--cert-file server.crt --key-file server.key --client-cert-auth --trusted-ca-file ca.crt");
	etcd_server_start(server);
	direct.etcd.ca = in_server_dir("ca.crt");
	direct.etcd.cert = in_server_dir("client.crt");
	direct.etcd.key = in_server_dir("client.key");
	await_etcd(&direct);
	assert_ok(kv_open(&direct, false, &kv, NULL));
	assert_ok(increment(kv));
	assert_ok(kv->engine->hold(kv, 7));

	ca = direct.etcd.ca;
	direct.etcd.ca = NULL;
	assert_open_fails(-ETIMEDOUT, "certificate");
	direct.etcd.ca = ca;
	cert = direct.etcd.cert;
	direct.etcd.cert = NULL;
	assert_open_fails(-ETIMEDOUT, "no endpoint answers");
	direct.etcd.cert = cert;
	unlink(cert);
	assert_open_fails(-EACCES, "etcd_cert");
}

static void credentials_are_checked_and_tokens_renewed(void **state)
{
	static const char *const steps[] = {
		"user add root:root",
		"user grant-role root 'root'",
		"role add files",
		"role grant-permission files --prefix readwrite /riofs/test/",
		"user add 'fs:hush \"1'",
		"user grant-role fs files",
		"auth enable",
	};

	start("--bcrypt-cost 4");
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
		assert_true(etcd_server_run(server, "etcdctl %s", steps[i]));
	assert_open_fails(-EACCES, "set etcd_user");
	direct.etcd.user = strdup("fs");
	direct.etcd.password_file = in_server_dir("password");
	assert_open_fails(-EACCES, "No such file");
	assert_true(etcd_server_run(
		server, "echo hush >password && chmod 644 password"));
	assert_open_fails(-EACCES, "chmod 600");
	assert_ok(chmod(direct.etcd.password_file, 0600));
	assert_open_fails(-EACCES, "correct etcd_user");
	assert_true(etcd_server_run(
		server, "printf '\\357\\273\\277hush \"1\\r\\n' >password"));
	use_etcd(&direct, "another", NULL);
	assert_open_fails(-EACCES, "grant etcd_user");
	use_etcd(&direct, "test", NULL);
	assert_ok(kv_open(&direct, false, &kv, NULL));
	assert_ok(increment(kv));
	assert_ok(kv->engine->hold(kv, 7));

	/* That ends the user's tokens. */
	assert_true(etcd_server_run(
		server,
		"echo hush2 | tee password | etcdctl --user root:root user passwd fs --interactive=false"));
	assert_ok(increment(kv));
	assert_int_equal(get(kv, KEY("count")), 2);
	assert_false(kv->engine->held(kv, 8));
}

static char *dump_of(const struct config *config, size_t *len)
{
	struct meta *meta;
	char *data;
	FILE *out = open_memstream(&data, len);
	u64 nr;

	assert_ok(meta_open_as(config, META_READER, &meta, NULL));
	assert_ok(meta_dump(meta, out, "out", &nr, NULL));
	meta_close(meta);
	fclose(out);
	return data;
}

static void move_cluster(const struct config *from, const struct config *to)
{
	size_t len, len_after;
	char *dump = dump_of(from, &len), *after;
	FILE *in = fmemopen(dump, len, "r");
	u64 nr;

	assert_ok(meta_load(to, in, "in", &nr, NULL));
	fclose(in);
	after = dump_of(to, &len_after);
	assert_int_equal(len_after, len);
	assert_memory_equal(after, dump, len);
	free(after);
	free(dump);
}

static void a_dump_moves_a_cluster_to_etcd_and_back(void **state)
{
	struct meta_new spec = { .mode = S_IFREG };
	struct meta_fixture *file;
	struct meta_inode inode;
	char name[16];

	start("");
	assert_ok(meta_fixture_open(state));
	file = *state;
	for (int i = 0; i < MANY_KEYS; i++) {
		snprintf(name, sizeof(name), "%d", i);
		assert_ok(meta_create(file->meta, META_ROOT, name, &spec,
				      &inode));
	}
	meta_fixture_close(file);
	direct.nr_servers = file->config.nr_servers;
	move_cluster(&file->config, &direct);

	/* The manager's record stays behind. */
	assert_ok(put(kv, KEY("M"), 8));
	meta_fixture_wipe(file);
	move_cluster(&direct, &file->config);
	close_kv(&kv);
	assert_ok(kv_open(&file->config, false, &kv, NULL));
	assert_int_equal(get(kv, KEY("M")), -ENOENT);
	close_kv(&kv);
	assert_ok(meta_fixture_teardown(state));
}

static u64 compacted_bytes(void)
{
	char *path = in_server_dir("size");
	struct stat st;

	assert_true(etcd_server_run(
		server,
		COMPACT " --physical && etcdctl --command-timeout 1m defrag"));
	assert_true(etcd_server_run(
		server,
		"etcdctl endpoint status -w fields | sed -n 's/^.DBSize. : //p' | xargs -I{} truncate -s {} size"));
	assert_ok(stat(path, &st));
	free(path);
	return st.st_size;
}

/* The figure in docs/etcd.md. RIOFS_FILES says how many to make. */
static void a_file_takes_under_a_kibibyte(void **state)
{
	u32 nr = atoi(getenv("RIOFS_FILES") ?: "1000");
	struct meta_new spec = { .mode = S_IFREG };
	struct meta_inode inode;
	struct meta *meta;
	char name[32];
	u64 bytes;

	start("");
	direct.nr_servers = direct.stripes;
	assert_ok(meta_format(&direct, NULL));
	assert_ok(meta_open(&direct, &meta, NULL));
	bytes = compacted_bytes();
	for (u32 i = 0; i < nr; i++) {
		snprintf(name, sizeof(name), "%016u", i);
		assert_ok(meta_create(meta, META_ROOT, name, &spec, &inode));
	}
	meta_close(meta);
	bytes = (compacted_bytes() - bytes) / nr;
	printf("%llu bytes for each of %u files with %u stripes\n", bytes, nr,
	       inode.layout.nr_stripes);
	assert_in_range(bytes, 1, 1023);
}

/* Those that no test can provoke at will, with the codes that etcd gives them. */
static void passing_errors_are_tried_again(void **state)
{
	assert_int_equal(etcd_verdict(429, 8, "etcdserver: too many requests")
				 .code,
			 ETCD_LOST);
	assert_int_equal(etcd_verdict(503, 14, "etcdserver: leader changed")
				 .code,
			 ETCD_LOST);
	assert_int_equal(etcd_verdict(503, 14, "etcdserver: request timed out")
				 .code,
			 ETCD_LOST);
	assert_int_equal(etcd_verdict(502, 0, "Bad Gateway").code, ETCD_LOST);
	assert_int_equal(etcd_verdict(500, 15, "etcdserver: corrupt cluster")
				 .code,
			 -EIO);
	assert_int_equal(etcd_verdict(404, 0, "404 page not found").code,
			 -EPROTO);
}

#define etcd_test(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		etcd_test(a_commit_whose_reply_is_lost_counts_once),
		etcd_test(a_commit_that_comes_late_is_void),
		etcd_test(
			a_commit_that_is_given_up_cannot_follow_the_next_call),
		etcd_test(memory_saves_round_trips_and_is_never_believed),
		etcd_test(calls_wait_can_be_cancelled_and_resume),
		etcd_test(any_member_may_hang_or_die),
		etcd_test(lapsed_holds_are_put_back),
		etcd_test(an_heir_can_end_holds),
		etcd_test(an_heir_can_end_commits),
		etcd_test(a_lapsed_mount_goes_on_unless_a_repair_came),
		etcd_test(a_refused_renewal_ends_the_wait),
		etcd_test(a_long_range_is_one_snapshot_or_fails),
		etcd_test(history_is_compacted),
		etcd_test(a_full_etcd_refuses_exactly_and_stays_readable),
		etcd_test(lower_limits_are_reported),
		etcd_test(clusters_and_strangers_share_an_etcd),
		etcd_test(tls_checks_both_ends),
		etcd_test(credentials_are_checked_and_tokens_renewed),
		etcd_test(a_dump_moves_a_cluster_to_etcd_and_back),
		etcd_test(a_file_takes_under_a_kibibyte),
		cmocka_unit_test(passing_errors_are_tried_again),
	};

	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
