// SPDX-License-Identifier: GPL-2.0
/* Text: the config file and its editing, options, values and command lines. */
#include "user/config/config.h"

#include <ctype.h>
#include <stdio.h>
#include <unistd.h>

#include "proto/kio/args.h"
#include "tests/fuzz/fuzz.h"
#include "user/cli/args.h"
#include "user/cli/ready.h"
#include "user/config/edit.h"
#include "user/config/text.h"
#include "user/config/value.h"
#include "user/util/file.h"

#define NAME "cluster"
#define BOM "\xef\xbb\xbf"
#define WORDS_MAX 32

static void check_options(const struct mount_options *options)
{
	struct rio_terms terms = config_terms(options);
	union kio_args args = { .attach = {
					.version = KIO_API_VERSION,
					.rpc_timeout_ms =
						options->rpc_timeout_ms,
					.peer_timeout_ms =
						options->peer_timeout_ms,
					.timeout_ms = options->timeout_ms,
				} };

	require(rio_terms_valid(&terms));
	kio_attach_set_terms(&args.attach, &terms);
	args.attach.connections = options->connections;
	args.attach.idle_timeout_ms = options->idle_timeout_ms;
	args.attach.origin = 1;
	require(!kio_args_check(KIO_IOC_ATTACH, &args));
}

static bool same_options(const struct mount_options *a,
			 const struct mount_options *b)
{
	return a->fastpath == b->fastpath && a->wire == b->wire &&
	       !memcmp(&a->terms, &b->terms, sizeof(a->terms)) &&
	       a->connections == b->connections && a->local == b->local &&
	       a->checksum == b->checksum && a->ro == b->ro &&
	       a->suid == b->suid && a->dev == b->dev &&
	       a->rpc_timeout_ms == b->rpc_timeout_ms &&
	       a->peer_timeout_ms == b->peer_timeout_ms &&
	       a->timeout_ms == b->timeout_ms;
}

static bool same_addresses(const struct addr_list *a, const struct addr_list *b)
{
	return !strcmp(addr_list_str(a), addr_list_str(b));
}

static u32 times_listed(const struct config *config, const struct addr *addr)
{
	u32 nr = 0;

	for (u32 i = 0; i < config->nr_servers; i++)
		for (u32 j = 0; j < config->addresses[i].nr; j++)
			nr += addr_equal(addr, &config->addresses[i].addr[j]);
	return nr;
}

static void check_config(const struct config *config)
{
	struct layout layout = {
		.chunk_shift = config->chunk_shift,
		.nr_stripes = config->stripes,
	};

	require(*config->path == '/');
	require(config->etcd.name ? config->etcd.nr_urls :
				    *config->meta == '/');
	require(layout_valid(&layout, 1) && config->replicas &&
		config->replicas <= LAYOUT_REPLICAS_MAX);
	require(config->nr_servers - 1 < LAYOUT_STORES_MAX);
	for (u32 i = 0; i < config->nr_servers; i++) {
		const struct addr_list *list = &config->addresses[i];

		require(list->nr - 1 < ADDR_LIST_MAX);
		require(addr_equal(list->addr, &config->servers[i]));
		for (u32 j = 0; j < list->nr; j++)
			require(addr_port(&list->addr[j]) &&
				!addr_is_any(&list->addr[j]) &&
				times_listed(config, &list->addr[j]) == 1);
	}
	check_options(&config->mount);
}

static void require_file_means(const struct config *config)
{
	struct config found;

	require(!config_load(&found, scratch_file(NAME), NULL));
	require(!strcmp(found.meta, config->meta));
	require(found.chunk_shift == config->chunk_shift &&
		found.stripes == config->stripes);
	require(same_options(&found.mount, &config->mount));
	require(found.nr_servers == config->nr_servers);
	for (u32 i = 0; i < found.nr_servers; i++)
		require(same_addresses(&found.addresses[i],
				       &config->addresses[i]));
	config_free(&found);
}

static void save_as_on_windows(const struct input *in)
{
	char *text = malloc(strlen(BOM) + 2 * in->len);
	char *end = mempcpy(text, BOM, strlen(BOM));

	for (size_t i = 0; i < in->len; i++) {
		if (in->data[i] == '\n' && end[-1] != '\r')
			*end++ = '\r';
		*end++ = in->data[i];
	}
	scratch_write(NAME, text, end - text);
	free(text);
}

static void require_file_fails(int code, const struct error *err)
{
	struct config config;
	struct error again;

	require(config_load(&config, scratch_file(NAME), &again) == code);
	require(!strcmp(again.text, err->text) || strstr(err->text, "UTF-16") ||
		strstr(err->text, "NUL"));
}

static void move_servers(struct config *config, u16 port)
{
	for (u32 i = 0; i < config->nr_servers; i++)
		for (u32 j = 0; j < config->addresses[i].nr; j++)
			addr_set_port(&config->addresses[i].addr[j], port++);
	require(!config_move_servers(scratch_file(NAME), config->addresses,
				     config->nr_servers, NULL));
}

static void check_editing(struct config *config)
{
	size_t len;
	char *text;

	move_servers(config, 1);
	require_file_means(config);
	require(!file_read(scratch_file(NAME), CONFIG_FILE_SIZE_MAX, &text,
			   &len));

	require(config_move_servers(scratch_file(NAME), config->addresses,
				    config->nr_servers - 1, NULL) == -ESTALE);
	require(scratch_holds(NAME, text, len));

	move_servers(config, 10000);
	move_servers(config, 1);
	require(scratch_holds(NAME, text, len));
	free(text);

	require(!config_create(scratch_file(NAME),
			       &(struct config_outline){
				       .servers = config->addresses,
				       .nr_servers = config->nr_servers },
			       NULL));
	require(!config_check(scratch_file(NAME), NULL));
}

static void fuzz_file(struct input *in)
{
	struct error err = {};
	struct config config;
	int ret;

	scratch_write(NAME, in->data, in->len);
	ret = explained(config_load(&config, scratch_file(NAME), &err), &err);
	if (!ret) {
		check_config(&config);
		require(!config_check(scratch_file(NAME), NULL));
	}

	/* The mark counts towards the first line's limit. */
	if (in->len + strlen(BOM) <= CONFIG_LINE_MAX) {
		save_as_on_windows(in);
		if (ret)
			require_file_fails(ret, &err);
		else
			require_file_means(&config);
	}
	if (!ret) {
		check_editing(&config);
		config_free(&config);
	}
}

static void seed_file(void)
{
	seed_text("meta=m\nserver=10.0.0.1");
	seed_text("meta=m\nserver=[::3]:9+::3");
	seed_text(
		"meta=m\nserver=10.0.0.1 + [::2]:9\nserver='::3+::4+::5+::6'");
	seed_text("meta=m\nserver=::2\nserver=::3\nro=1\nrw=0\nmeta=n");
	seed_text("# comment\nversion = 1\nmeta = \"/a#b\" # why\n"
		  "server = '[fe80::1%lo]:7471'\r\nserver = localhost\n");
	seed_text("meta=m\nserver=::1\nchunk_size = 64K\nstripes = 64\n"
		  "replicas = 1\ntimeout = 2 min\nro\n");
}

static void fuzz_options(struct input *in)
{
	char *text = take_text(in);
	struct config config, before;
	struct error err = {};
	int ret;

	config_init(&config);
	before = config;
	ret = explained(config_apply_options(&config, text, &err), &err);
	require(config_check_options(text, NULL) == ret);
	require(!config.meta && !config.nr_servers);
	check_options(&config.mount);

	/* A refusal changes nothing, and nor does a repeat. */
	if (!ret) {
		before = config;
		require(!config_apply_options(&config, text, NULL));
	}
	require(same_options(&config.mount, &before.mount));
	free(text);
}

/* @start, and then @filler up to @len bytes. */
static void seed_long_text(const char *start, char filler, size_t len)
{
	seed_text(start);
	for (size_t i = strlen(start); i < len; i++)
		seed_u8(filler);
}

static void seed_options(void)
{
	seed_text("fastpath=require,wire=v1,local=off,checksum=no,rw");
	seed_text("fastpath=off,fastpath=auto,wire=auto,local=auto");
	seed_text("rpc_timeout=0.1,peer_timeout=500ms,timeout=1d");
	seed_text(
		"wire_batch=off,wire_medium=no,wire_lend=0,wire_invalidate=on,wire_grants=1");
	seed_text(
		"wire_depth=128,wire_slots=64,connections=16,connections=auto");
	seed_text("wire_frame=64K,wire_medium_max=1025K");
	seed_long_text("timeout=", '0', CONFIG_LINE_MAX);
}

/* libc's reading, times a unit, is the same number but for rounding. */
static void check_quantity(bool (*read)(const char *text, u64 *value),
			   const char *text, const char *format)
{
	size_t len = strspn(text, "0123456789.");
	u64 value, unit, again;
	double ratio;
	char *other;

	if (!read(text, &value))
		return;
	require(asprintf(&other, "1%s", text + len) > 0);
	require(read(other, &unit));
	free(other);
	ratio = (strtod(text, NULL) * unit + 1) / (value + 1.0);
	require(ratio > 1 - 1e-12 && ratio < 1 + 1e-12);

	require(asprintf(&other, format, value) > 0);
	require(read(other, &again) && again == value);
	free(other);
}

static void fuzz_value(struct input *in)
{
	char *text = take_text(in);
	bool valid, on, again;

	check_quantity(value_count, text, "%llu");
	check_quantity(value_size, text, "%llu B");
	check_quantity(value_duration, text, "%llums");

	valid = value_switch(text, &on);
	require(!valid || (*text && !strchr(text, ' ')));
	for (char *c = text; *c; c++)
		*c = toupper((u8)*c);
	require(value_switch(text, &again) == valid && again == on);
	free(text);
}

static void seed_value(void)
{
	seed_text("18446744073709551615");
	seed_text("0.5 MiB");
	seed_text("1.25h");
	seed_text("off");
}

static void fuzz_address(struct input *in)
{
	char *text = take_text(in);
	struct addr addr, again;
	struct error err = {};
	int ret;

	ret = explained(addr_parse(&addr, text, 1, &err), &err);
	require((ret == -EINVAL) == !!addr_check(text, NULL));
	free(text);
	if (ret)
		return;
	require(addr_port(&addr));
	require(!addr_parse(&again, addr_str(&addr), 2, NULL));
	require(addr_equal(&addr, &again));
	require(!addr_parse(&again, addr_host_str(&addr), addr_port(&addr),
			    NULL));
	require(addr_equal(&addr, &again));
}

static void seed_address(void)
{
	seed_text("10.0.0.1:65535");
	seed_text("[fe80::1%lo]:7470");
	seed_text("::ffff:10.0.0.1");
	seed_text("localhost:1");
	seed_long_text("host.", 'a', 253);
}

static void fuzz_list(struct input *in)
{
	char *text = take_text(in);
	struct addr_list list, again;
	struct error err = {};

	if (!explained(addr_list_parse(&list, text, 1, &err), &err)) {
		require(!addr_list_check(text, NULL));
		require(list.nr - 1 < ADDR_LIST_MAX);
		require(!addr_list_parse(&again, addr_list_str(&list), 2,
					 NULL));
		require(same_addresses(&list, &again));
	}
	free(text);
}

static void seed_list(void)
{
	seed_text("10.0.0.1 + [fe80::1%lo]:7470+::2\t+localhost");
	seed_long_text("::1+host.", 'a', 267);
}

/* A line is a word. The command takes every option but one. */
static void fuzz_command(struct input *in)
{
	static const struct command command = {
		.operands = { "FIRST", "SECOND" },
		.options = ~OPT(ETCD),
		.required = OPT(DIR),
	};
	char *text = take_text(in), *rest = text;
	char *argv[WORDS_MAX + 1] = {};
	struct error err = {};
	struct args args;

	for (u32 i = 0; rest && i < WORDS_MAX; i++)
		argv[i] = strdup(strsep(&rest, "\n"));
	if (!explained(args_parse(&args, &command, argv, &err), &err) &&
	    !args.option[OPT_HELP]) {
		require(*args.operand[0] && *args.operand[1]);
		require(*args.option[OPT_DIR] && !args.option[OPT_ETCD]);
		require(strlen(args.mount_options) <
			sizeof(args.mount_options));
	}
	for (u32 i = 0; argv[i]; i++)
		free(argv[i]);
	free(text);
}

static void seed_command(void)
{
	seed_text("a\n--dir=d\n-oro\n-o\nrw\n--json\n--listen\n::1\n--\n-b");
	seed_long_text("a\nb\n--dir\nd\n-oro\n-o", 'x', 4096);
}

/* What a starting server says on --ready-fd. */
static void fuzz_report(struct input *in)
{
	struct error err;
	int fds[2];

	require(!pipe(fds));
	require(write(fds[1], in->data, in->len) == (ssize_t)in->len);
	close(fds[1]);
	require(ready_wait(fds[0], 0, &err) <= 0);
	close(fds[0]);
}

static void seed_report(void)
{
	seed_text("0 ready\n");
	seed_text("98 the address is in use\n");
}

const struct fuzz_part fuzz_parts[] = {
	{ "file", fuzz_file, seed_file },
	{ "options", fuzz_options, seed_options },
	{ "value", fuzz_value, seed_value },
	{ "address", fuzz_address, seed_address },
	{ "command", fuzz_command, seed_command },
	{ "report", fuzz_report, seed_report },
	{ "list", fuzz_list, seed_list },
	{},
};
