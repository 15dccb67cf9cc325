// SPDX-License-Identifier: GPL-2.0
#include "user/config/config.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/layout/layout.h"
#include "tests/unit/property.h"
#include "user/config/edit.h"
#include "user/util/file.h"

#define BASE "meta = m\nserver = 127.0.0.1\n"

static char dir[32] = "/tmp/riofs config.XXXXXX";
static char path[64];
static struct config config;
static struct error err;

static int setup(void **state)
{
	if (!mkdtemp(dir))
		return -1;
	snprintf(path, sizeof(path), "%s/cluster", dir);
	return 0;
}

static int teardown(void **state)
{
	config_free(&config);
	unlink(path);
	return rmdir(dir);
}

static void put(const char *data, size_t len)
{
	FILE *file = fopen(path, "w");

	assert_non_null(file);
	assert_int_equal(fwrite(data, 1, len, file), len);
	assert_int_equal(fclose(file), 0);
}

static int load_bytes(const char *data, size_t len)
{
	put(data, len);
	config_free(&config);
	return config_load(&config, path, &err);
}

static void accepted(const char *text)
{
	if (load_bytes(text, strlen(text)))
		fail_msg("%s", err.text);
}

static void refused(const char *text, const char *message)
{
	assert_true(load_bytes(text, strlen(text)) < 0);
	assert_contains(err.text, path);
	assert_contains(err.text, message);
}

static void the_smallest_file_has_the_defaults(void **state)
{
	accepted(BASE);
	assert_int_equal(config.nr_servers, 1);
	assert_string_equal(addr_str(config.servers), "127.0.0.1:7470");
	assert_int_equal(config.chunk_shift, 20);
	assert_int_equal(config.stripes, 16);
	assert_int_equal(config.replicas, 1);
	assert_int_equal(config.mount.fastpath, CONFIG_FASTPATH_AUTO);
	assert_int_equal(config.mount.wire, CONFIG_WIRE_AUTO);
	assert_int_equal(config.mount.local, CONFIG_LOCAL_AUTO);
	assert_true(config.mount.checksum);
	assert_false(config.mount.local_append);
	assert_false(config.mount.ro || config.mount.suid || config.mount.dev);
	assert_int_equal(config.mount.rpc_timeout_ms, 10000);
	assert_int_equal(config.mount.peer_timeout_ms, 15000);
	assert_int_equal(config.mount.timeout_ms, 60000);
	assert_int_equal(config.mount.lease_ms, 30000);
}

static void every_way_to_save_a_file_means_the_same(void **state)
{
	static const char *const files[] = {
		"meta = /m\nserver = [::1]:9\nfastpath = off\n",
		"meta=/m\r\nserver=[::1]:9\r\nfastpath=off\r\n",
		"meta=/m\rserver=[::1]:9\rfastpath=off",
		"\xef\xbb\xbfmeta=/m\nserver=[::1]:9\nfastpath=off",
		"\xef\xbb\xbf# it's = \"odd\nmeta=/m#\nserver=[::1]:9\nfastpath=off",
		"META = /m\nServer = [::1]:9\nFastPath = OFF\n",
		"\n \t\n\tmeta\t=\t/m\t\n\n  server = [::1]:9 # a=b\nfastpath=off\n\n",
		"meta\xc2\xa0=\xc2\xa0/m\nserver=[::1]:9\xe2\x80\x8b\nfastpath=off",
		"meta = \"/m\" # \"x\"\nserver = '[::1]:9'\nfastpath = \"off\"\n",
	};

	for (u32 i = 0; i < ARRAY_SIZE(files); i++) {
		accepted(files[i]);
		assert_string_equal(config.meta, "/m");
		assert_int_equal(config.nr_servers, 1);
		assert_string_equal(addr_str(config.servers), "[::1]:9");
		assert_int_equal(config.mount.fastpath, CONFIG_FASTPATH_OFF);
	}
}

static void the_store_is_relative_to_the_real_file(void **state)
{
	char link[64], expected[PATH_MAX];

	accepted("meta = \"a b/#1\"\nserver = 127.0.0.1\n");
	assert_non_null(realpath(dir, expected));
	strcat(expected, "/a b/#1");
	assert_string_equal(config.meta, expected);

	snprintf(link, sizeof(link), "%s.link", dir);
	assert_int_equal(symlink(path, link), 0);
	config_free(&config);
	assert_int_equal(config_load(&config, link, &err), 0);
	unlink(link);
	assert_string_equal(config.meta, expected);
}

static void sizes_and_times_take_units(void **state)
{
	static const char *const sizes[] = { "524288", "512k",	 "512 KiB",
					     "512KB",  "0.5MiB", ".5 m" };
	static const char *const times[] = { "90",	"90s",	  "90.000 Sec",
					     "90000ms", "1.5min", "0.025h" };
	char text[200];

	for (u32 i = 0; i < ARRAY_SIZE(sizes); i++) {
		snprintf(text, sizeof(text),
			 BASE "chunk_size = %s\ntimeout = %s\n", sizes[i],
			 times[i]);
		accepted(text);
		assert_int_equal(config.chunk_shift, 19);
		assert_int_equal(config.mount.timeout_ms, 90000);
	}
	accepted(BASE "chunk_size=64K\nstripes=1\ntimeout=0.1\nro\n");
	assert_true(config.mount.ro);
	accepted(BASE "chunk_size=64M\nstripes=64\ntimeout=1d\nversion=1\n");
	assert_int_equal(config.stripes, 64);
}

static void a_bad_value_is_named_with_its_line(void **state)
{
	static const char *const bad[][2] = {
		{ "chunk_size", "32K" },
		{ "chunk_size", "128M" },
		{ "chunk_size", "1000000" },
		{ "chunk_size", "1 m mb" },
		{ "chunk_size", "18446744073710600192" },
		{ "chunk_size", "17592186044417M" },
		{ "stripes", "0" },
		{ "stripes", "65" },
		{ "stripes", "1.000" },
		{ "stripes", "4294967297" },
		{ "replicas", "6" },
		{ "timeout", "0" },
		{ "timeout", "-1" },
		{ "timeout", "99ms" },
		{ "timeout", "86401" },
		{ "timeout", "1,5" },
		{ "timeout", "1e3" },
		{ "timeout", "nan" },
		{ "rpc_timeout", "10 parsecs" },
		{ "peer_timeout", "0" },
		{ "fastpath", "on" },
		{ "wire", "v2" },
		{ "wire_batch", "maybe" },
		{ "wire_medium", "32K" },
		{ "wire_lend", "2" },
		{ "wire_invalidate", "remote" },
		{ "wire_grants", "o" },
		{ "wire_depth", "1" },
		{ "wire_depth", "129" },
		{ "wire_depth", "-8" },
		{ "wire_depth", "8.5" },
		{ "wire_depth", "4294967304" },
		{ "wire_slots", "0" },
		{ "wire_slots", "65" },
		{ "wire_slots", "auto" },
		{ "wire_frame", "16" },
		{ "wire_frame", "4K" },
		{ "wire_frame", "10K" },
		{ "wire_frame", "68K" },
		{ "wire_frame", "4194312K" },
		{ "wire_medium_max", "1049601" },
		{ "wire_medium_max", "2M" },
		{ "wire_medium_max", "-1" },
		{ "wire_medium_max", "4G" },
		{ "connections", "0" },
		{ "connections", "17" },
		{ "connections", "many" },
		{ "connections", "4294967297" },
		{ "local", "on" },
		{ "append", "on" },
		{ "checksum", "o" },
		{ "server", "0.0.0.0" },
		{ "server", "127.0.0.2, 127.0.0.3" },
		{ "server", "127.0.0.2:0" },
	};
	char text[200], message[200];

	for (u32 i = 0; i < ARRAY_SIZE(bad); i++) {
		snprintf(text, sizeof(text), BASE "\r\n%s = %s\n", bad[i][0],
			 bad[i][1]);
		snprintf(message, sizeof(message), "line 4: %s: \"%s\"",
			 bad[i][0], bad[i][1]);
		refused(text, message);
	}
}

static void a_bad_line_is_explained(void **state)
{
	refused(BASE "chunksize = 1M",
		"line 3: unknown key \"chunksize\"; the nearest valid one is \"chunk_size\"");
	refused(BASE "Servers = x", "is \"server\"");
	refused(BASE "stripes: 4", "line 3: \"stripes: 4\" has no \"=\"");
	refused(BASE "= 4", "line 3: no key");
	refused(BASE "stripes = # none", "stripes has no value");
	refused(BASE "wire = \"v1", "quote");
	refused(BASE "META = n", "line 3: meta is already set on line 1");
	refused(BASE "server = 127.0.0.1:7470", "is listed twice");
	refused("version = 2\nfuture = on\n", "upgrade riofs");
	refused("meta = ~/m\n", "line 1: meta");
	refused("", "meta = PATH");
	refused("meta = m\n", "server = IP[:PORT]");
}

#define ETCD_BASE "server = ::1\nmeta = ETCD: Fs-1\n"

static void etcd_is_named_as_people_type_it(void **state)
{
	accepted(
		ETCD_BASE
		"etcd = HTTPS://a.example/\r\netcd = [::1]:9\netcd_history = Keep\n");
	assert_string_equal(config.meta, "etcd:Fs-1");
	assert_string_equal(config.etcd.urls[0], "https://a.example:2379");
	assert_string_equal(config.etcd.urls[1], "http://[::1]:9");
	assert_int_equal(config.etcd.history_ms, 0);

	refused(ETCD_BASE, "etcd = http://HOST");
	refused(BASE "etcd = a", "meta names a file");
	refused("meta = etcd://a:2379", "etcd:NAME");
	refused(ETCD_BASE "etcd = http://a,http://b", "a line to each");
	refused(ETCD_BASE "etcd = a:65536", "HOST[:PORT]");
	refused(ETCD_BASE "etcd = http://me:hush@a", "etcd_password_file");
	assert_null(strstr(err.text, "hush"));
	refused("meta = etcd://me:hush@a/x", "etcd_password_file");
	assert_null(strstr(err.text, "hush"));
	refused("meta = https://me:hush@a/x", "etcd_password_file");
	assert_null(strstr(err.text, "hush"));
	refused(ETCD_BASE "etcd = a\netcd_ca = ca", "write https://");
	refused(ETCD_BASE "etcd = https://a\netcd_cert = c", "give both");
	refused(ETCD_BASE "etcd = a\netcd_user = me", "give both");
}

static void caches_and_leases_have_limits(void **state)
{
	accepted(BASE "attr_timeout = 0\nentry_timeout = 250ms\nlease = 2\n");
	assert_int_equal(config.mount.attr_timeout_ms, 0);
	assert_int_equal(config.mount.entry_timeout_ms, 250);
	assert_int_equal(config.mount.lease_ms, 2000);
	refused(BASE "lease = 1", "from 2 to 3600");
	refused(BASE "attr_timeout = 2h", "from 0 to 3600");
}

static void what_is_no_config_is_named(void **state)
{
	static const char *const utf16[] = { "\xff\xfem\0e\0", "\xfe\xff\0m\0e",
					     "m\0e\0t\0", "\0m\0e\0t" };

	for (u32 i = 0; i < ARRAY_SIZE(utf16); i++) {
		assert_int_equal(load_bytes(utf16[i], 6), -EINVAL);
		assert_contains(err.text, "UTF-16");
	}
	assert_int_equal(load_bytes(BASE "\0ro", sizeof(BASE) + 2), -EINVAL);
	assert_contains(err.text, "NUL");
	assert_int_equal(config_load(&config, "/dev/zero", &err), -EFBIG);
	assert_contains(err.text, "larger than 4 MiB");
	assert_int_equal(config_load(&config, dir, &err), -EISDIR);
	unlink(path);
	assert_int_equal(config_load(&config, path, &err), -ENOENT);
	assert_contains(err.text, path);
}

static void limits_hold_at_their_edges(void **state)
{
	char *text = malloc(200000), *end = stpcpy(text, "meta = m\n");

	for (u32 i = 1; i <= LAYOUT_STORES_MAX; i++)
		end += sprintf(end, "server = 127.0.0.1:%u\n", i);
	accepted(text);
	assert_int_equal(config.nr_servers, LAYOUT_STORES_MAX);
	assert_int_equal(addr_port(&config.servers[4095]), 4096);
	strcpy(end, "server = 127.0.0.2\n");
	refused(text, "at most 4096 servers");

	sprintf(text, "server = ::1\nmeta=%08187d", 0);
	accepted(text);
	sprintf(text, "server = ::1\nmeta=%08188d", 0);
	refused(text, "line 2: a setting is longer than 8192 bytes");
	free(text);
}

static void a_check_looks_up_no_name(void **state)
{
	static const char text[] = "meta = /absent/m\nserver = a.invalid:9\n";

	put(text, strlen(text));
	assert_int_equal(config_check(path, &err), 0);
	put(text, strlen(text) - 2);
	assert_int_equal(config_check(path, &err), -EINVAL);
}

static void options_override_the_file_or_change_nothing(void **state)
{
	static const char *const bad[][2] = {
		{ "wire=auto,fastpth=off",
		  "unknown option \"fastpth\"; the nearest valid one is \"fastpath\"" },
		{ "wire=auto,checksum", "checksum has no value" },
		{ "wire=auto,timeout=soon", "-o: timeout: \"soon\"" },
		{ "wire=auto,meta=x", "meta is not a mount option" },
	};

	accepted(BASE "checksum = no\nro = yes\ntimeout = 5\nsuid = on\n");
	assert_int_equal(
		config_apply_options(
			&config,
			"fastpath=off, FASTPATH = Require,,rw,wire=v1,local=off,rpc_timeout=.5,nosuid,nodev,dev,",
			&err),
		0);
	assert_int_equal(config.mount.fastpath, CONFIG_FASTPATH_REQUIRE);
	assert_int_equal(config.mount.local, CONFIG_LOCAL_OFF);
	assert_int_equal(config.mount.rpc_timeout_ms, 500);
	assert_int_equal(config.mount.timeout_ms, 5000);
	assert_false(config.mount.checksum);
	assert_false(config.mount.ro || config.mount.suid);
	assert_true(config.mount.dev);
	for (u32 i = 0; i < ARRAY_SIZE(bad); i++) {
		assert_int_equal(config_apply_options(&config, bad[i][0], &err),
				 -EINVAL);
		assert_contains(err.text, bad[i][1]);
		assert_int_equal(config.mount.wire, CONFIG_WIRE_V1);
	}
}

static void apply(const char *options)
{
	if (config_apply_options(&config, options, &err))
		fail_msg("%s", err.text);
}

static void generic_options_are_honoured_or_refused(void **state)
{
	static const char *const refused[][2] = {
		{ "sync", "sync is not supported: " },
		{ "dirsync", "fsync the directory" },
		{ "strictatime", "give noatime" },
		{ "rw,remount,user_id=0", "unmount, and mount again" },
		{ "context=\"a,b\"", "SELinux" },
		{ "noatime=off", "noatime takes no value" },
		{ "netdev", "the nearest valid one is \"_netdev\"" },
		{ "comment=\"a,ro", "opens with a quote" },
	};

	config_free(&config);
	apply("defaults,auto,noauto,_netdev,user,user=me,nouser,async,lazytime");
	apply("x-systemd.after=a.service,X-mount.mkdir,comment=\"a,ro,b\",dev");
	assert_true(config.mount.dev);
	assert_false(config.mount.ro || config.mount.noexec);
	assert_false(config.mount.nofail || config.mount.wants_atime);
	apply("noexec,NOFAIL,relatime");
	assert_true(config.mount.noexec && config.mount.nofail);
	assert_true(config.mount.wants_atime);
	apply("exec,noatime");
	assert_false(config.mount.noexec || config.mount.wants_atime);
	for (u32 i = 0; i < ARRAY_SIZE(refused); i++) {
		assert_int_equal(config_check_options(refused[i][0], &err),
				 -EINVAL);
		assert_contains(err.text, refused[i][1]);
	}
	assert_true(config_knows_option("timeout=x", 9));
	assert_true(config_knows_option("sync,other", 4));
	assert_false(config_knows_option("other=1,ro", 7));
}

static void assert_offers(struct rio_terms expected)
{
	struct rio_terms terms = config_terms(&config.mount);

	assert_memory_equal(&terms, &expected, sizeof(terms));
	assert_true(rio_terms_valid(&terms));
}

static void each_wire_feature_has_a_switch_of_its_own(void **state)
{
	static const struct {
		const char *off, *on;
		u32 feature;
	} switches[] = {
		{ "wire_batch=off", "wire_batch=on", RIO_FEATURE_BATCH },
		{ "wire_medium=no", "wire_medium=yes", RIO_FEATURE_MEDIUM },
		{ "wire_lend=0", "wire_lend=1", RIO_FEATURE_LEND },
		{ "wire_invalidate = false", "wire_invalidate = true",
		  RIO_FEATURE_INVALIDATE },
		{ "WIRE_GRANTS=OFF", "Wire_Grants=On", RIO_FEATURE_GRANTS },
	};

	accepted(BASE);
	assert_offers(RIO_TERMS_DEFAULT);
	for (u32 i = 0; i < ARRAY_SIZE(switches); i++) {
		struct rio_terms terms = RIO_TERMS_DEFAULT;

		apply(switches[i].off);
		terms.features &= ~switches[i].feature;
		assert_offers(terms);
		apply(switches[i].on);
		terms.features |= switches[i].feature;
		assert_offers(terms);
		accepted(BASE);
	}
}

static void wire_limits_are_read_as_people_type_them(void **state)
{
	struct rio_terms terms = RIO_TERMS_DEFAULT;

	accepted(BASE "wire_depth = 2\nwire_slots = 1 # one\r\n"
		      "wire_frame = 8 KiB\nwire_medium_max = 0\n");
	terms.depth = 2;
	terms.slots = 1;
	terms.frame_size = 8192;
	terms.medium_max = 0;
	assert_offers(terms);
	assert_int_equal(config.mount.connections, 0);

	apply("wire_depth=128,wire_slots=64,wire_frame=64k,wire_medium_max=1025K,connections=16");
	terms.depth = 128;
	terms.slots = 64;
	terms.frame_size = 65536;
	terms.medium_max = 1049600;
	assert_offers(terms);
	assert_int_equal(config.mount.connections, 16);

	apply("wire_frame=12288, wire_medium_max=0.5MB, connections=Auto");
	terms.frame_size = 12288;
	terms.medium_max = 524288;
	assert_offers(terms);
	assert_int_equal(config.mount.connections, 0);

	apply("wire=v1,wire_depth=128");
	assert_offers(RIO_TERMS_V1(8));
	apply("wire=auto");
	assert_int_equal(config_apply_options(&config,
					      "wire_depth=4,wire_slots=65",
					      &err),
			 -EINVAL);
	assert_contains(err.text, "from 1 to 64");
	assert_offers(terms);
	refused(BASE "wire-depth = 8", "nearest valid one is \"wire_depth\"");
}

static void a_server_has_up_to_four_addresses(void **state)
{
	static const char *const cases[][2] = {
		{ "10.0.0.1+10.0.1.1", "10.0.0.1:7470+10.0.1.1:7470" },
		{ "10.0.0.1 +\t10.0.1.1:9", "10.0.0.1:9+10.0.1.1:9" },
		{ "'[::2]:1+::3+[::2]:2+::4'",
		  "[::2]:1+[::3]:1+[::2]:2+[::4]:1" },
	};

	for (u32 i = 0; i < ARRAY_SIZE(cases); i++) {
		char text[100];

		snprintf(text, sizeof(text), BASE "server = %s", cases[i][0]);
		accepted(text);
		assert_int_equal(config.nr_servers, 2);
		assert_int_equal(config.addresses[0].nr, 1);
		assert_string_equal(addr_list_str(&config.addresses[1]),
				    cases[i][1]);
		assert_true(addr_equal(&config.servers[1],
				       config.addresses[1].addr));
		assert_int_equal(config_check(path, &err), 0);
	}
}

static void a_bad_list_of_addresses_is_explained(void **state)
{
	refused(BASE "server = ::2+", "on each side");
	refused(BASE "server = + ::2", "on each side");
	refused(BASE "server = ::2+ +::3", "on each side");
	assert_int_equal(config_check(path, &err), -EINVAL);
	refused(BASE "server = ::2+::3+::4+::5+::6", "at most 4 addresses");
	refused(BASE "server = ::2+::3,::4", "a line to each server");
	refused(BASE "server = ::2+::3 ::4", "::3 ::4");
	refused(BASE "server = ::2+0.0.0.0", "at which clients reach");
	refused(BASE "server = [::2]:9+::2", "[::2]:9 is listed twice");
	refused(BASE "server = ::2+127.0.0.1",
		"127.0.0.1:7470 is listed twice");
	refused(BASE "server = ::2+::3\nserver = ::3", "listed twice");
}

static void moving_servers_keeps_the_rest_of_the_file(void **state)
{
	struct addr_list to[2];
	struct stat file;
	size_t len;
	char *text;

	assert_int_equal(addr_list_parse(&to[0], "::1", 1, &err), 0);
	assert_int_equal(addr_list_parse(&to[1], "127.0.0.9+::9", 2, &err), 0);
	assert_int_equal(config_create(path,
				       &(struct config_outline){
					       .servers = to,
					       .nr_servers = 2 },
				       &err),
			 0);
	config_free(&config);
	assert_int_equal(config_load(&config, path, &err), 0);
	assert_int_equal(config.nr_servers, 2);
	assert_true(addr_equal(&config.servers[1], &to[1].addr[0]));
	assert_true(addr_equal(&config.addresses[1].addr[1], &to[1].addr[1]));

	accepted("# server = x\r\nmeta=m\r\n SERVER = '::2' # a\r\nserver=::3");
	assert_int_equal(chmod(path, 0600), 0);
	assert_int_equal(config_move_servers(path, to, 1, &err), -ESTALE);
	assert_int_equal(config_move_servers(path, to, 2, &err), 0);
	assert_int_equal(file_read(path, 1000, &text, &len), 0);
	assert_string_equal(
		text,
		"# server = x\r\nmeta=m\r\n SERVER = [::1]:1 # a\r\nserver=127.0.0.9:2+[::9]:2");
	free(text);
	assert_int_equal(stat(path, &file), 0);
	assert_int_equal(file.st_mode & 0777, 0600);
}

static void any_text_is_accepted_or_explained(void **state)
{
	static const char *const words[] = {
		"meta", "server", "timeout", "ro", "=",	 "=",	     " ",  "\n",
		"\r",	"#",	  "\"",	     "'",  "1",	 "\xc2\xa0", ".",  "ms",
		"[",	"]",	  ":",	     "::", "\t", "\xc2",     BASE, "+",
	};

	for (int round = 0; round < 3000; round++) {
		char text[1000] = "";

		for (u32 count = random_in(0, 12); count; count--)
			strcat(text,
			       words[random_in(0, ARRAY_SIZE(words) - 1)]);
		put(text, strlen(text));
		*err.text = '\0';
		if (config_check(path, &err))
			assert_contains(err.text, path);
		if (config_check_options(text, &err))
			assert_contains(err.text, "-o: ");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_smallest_file_has_the_defaults),
		cmocka_unit_test(every_way_to_save_a_file_means_the_same),
		cmocka_unit_test(the_store_is_relative_to_the_real_file),
		cmocka_unit_test(sizes_and_times_take_units),
		cmocka_unit_test(a_bad_value_is_named_with_its_line),
		cmocka_unit_test(a_bad_line_is_explained),
		cmocka_unit_test(etcd_is_named_as_people_type_it),
		cmocka_unit_test(caches_and_leases_have_limits),
		cmocka_unit_test(what_is_no_config_is_named),
		cmocka_unit_test(limits_hold_at_their_edges),
		cmocka_unit_test(a_check_looks_up_no_name),
		cmocka_unit_test(options_override_the_file_or_change_nothing),
		cmocka_unit_test(generic_options_are_honoured_or_refused),
		cmocka_unit_test(each_wire_feature_has_a_switch_of_its_own),
		cmocka_unit_test(wire_limits_are_read_as_people_type_them),
		cmocka_unit_test(a_server_has_up_to_four_addresses),
		cmocka_unit_test(a_bad_list_of_addresses_is_explained),
		cmocka_unit_test(moving_servers_keeps_the_rest_of_the_file),
		property_test(any_text_is_accepted_or_explained),
	};

	return cmocka_run_group_tests(tests, setup, teardown);
}
