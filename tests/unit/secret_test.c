// SPDX-License-Identifier: GPL-2.0
/* The secret file, and the process's secret that follows it. */
#include "user/auth/secret.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/unit/property.h"
#include "user/config/config.h"

#define HEX "00112233445566778899aabbccddeeff00112233445566778899AABBCCDDEEFF"
#define KEY(id) "key = 0000000" #id " " HEX "\n"
#define HEAD "version = 1\n"

static char dir[32] = "/tmp/riofs-secret.XXXXXX";
static char config_path[64], store_path[64], path[64];
static struct config config;
static struct rpc_keyring ring;
static struct error err;

static void put_at(const char *where, const char *text)
{
	int fd;

	unlink(where);
	fd = open(where, O_WRONLY | O_CREAT, 0600);
	assert_int_equal(write(fd, text, strlen(text)), strlen(text));
	close(fd);
}

static int read_text(const char *text)
{
	put_at(path, text);
	return keyfile_read(path, &ring, &err);
}

static int make_dir(void **state)
{
	if (!mkdtemp(dir) || chdir(dir))
		return -1;
	snprintf(config_path, sizeof(config_path), "%s/cluster", dir);
	snprintf(store_path, sizeof(store_path), "%s/store/meta", dir);
	snprintf(path, sizeof(path), "%s/secret", dir);
	put_at(config_path, "");
	return mkdir("store", 0700);
}

/* It fails if a draft has been left behind. */
static int remove_dir(void **state)
{
	unlink(path);
	return unlink(config_path) || rmdir("store") || rmdir(dir);
}

static int reset(void **state)
{
	config = (struct config){ .path = config_path, .meta = store_path };
	unlink(path);
	return 0;
}

static void a_new_file_is_private_and_stays(void **state)
{
	struct rpc_keyring first;
	mode_t mask = umask(0);
	struct stat st;

	assert_int_equal(secret_create(path, &err), 0);
	umask(mask);
	assert_int_equal(stat(path, &st), 0);
	assert_int_equal(st.st_mode & 0777, 0600);
	assert_int_equal(keyfile_read(path, &first, &err), 0);
	assert_int_equal(secret_create(path, &err), -EEXIST);
	assert_int_equal(keyfile_read(path, &ring, &err), 0);
	assert_memory_equal(&ring, &first, sizeof(ring));
}

static void keys_are_added_up_to_the_limit(void **state)
{
	struct rpc_keyring grown;

	assert_int_equal(read_text(HEAD KEY(1)), 0);
	for (u32 i = 1; i < RPC_KEYS_MAX; i++)
		assert_int_equal(keyring_add(&ring, &err), 0);
	assert_int_equal(keyring_add(&ring, &err), -ENOSPC);
	assert_int_equal(ring.keys[RPC_KEYS_MAX - 1].id, 1);
	assert_memory_not_equal(ring.keys[0].secret, ring.keys[1].secret,
				RPC_KEY_SIZE);
	assert_int_equal(keyfile_replace(path, &ring, &err), 0);
	assert_int_equal(keyfile_read(path, &grown, &err), 0);
	assert_memory_equal(&grown, &ring, sizeof(ring));
}

static void a_pasted_file_means_the_same(void **state)
{
	struct rpc_keyring clean;

	assert_int_equal(read_text(HEAD KEY(2) KEY(1)), 0);
	assert_int_equal(ring.keys[0].id, 2);
	assert_memory_equal(ring.keys[1].secret + 29, "\xdd\xee\xff", 3);
	clean = ring;
	assert_int_equal(
		read_text("\xef\xbb\xbfVersion=1\r\n\r\n KEY = 00000002\t " HEX
			  " # new\r\nkey=00000001 " HEX),
		0);
	assert_memory_equal(&ring, &clean, sizeof(ring));
}

static void a_bad_file_is_refused_and_never_quoted(void **state)
{
	static const char *const cases[][2] = {
		{ "", "holds no key" },
		{ HEAD, "holds no key" },
		{ HEX "\n", "no secret file" },
		{ KEY(1), "no secret file" },
		{ "version = 2\n" KEY(1), "upgrade riofs" },
		{ HEAD HEX, "line 2: this is no key" },
		{ HEAD HEX " = '", "line 2: this is no key" },
		{ HEAD "key = 00000001 " HEX "0", "damaged" },
		{ HEAD "key = 00000001 00112233", "damaged" },
		{ HEAD "key = " HEX, "damaged" },
		{ HEAD KEY(0), "damaged" },
		{ HEAD KEY(1) KEY(1), "line 3: a second key" },
		{ HEAD KEY(1) KEY(2) KEY(3) KEY(4) KEY(5), "more than 4" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(read_text(cases[i][0]), -EINVAL);
		assert_contains(err.text, cases[i][1]);
		assert_null(strstr(err.text, "00112233"));
		assert_memory_equal(&ring, &(struct rpc_keyring){},
				    sizeof(ring));
	}
}

static void a_file_open_to_others_is_refused(void **state)
{
	put_at(path, HEAD KEY(1));
	for (mode_t bit = 1; bit & 077; bit <<= 1) {
		chmod(path, 0600 | bit);
		assert_int_equal(secret_setup(&config, &err), -EPERM);
		assert_contains(err.text, "chmod 600");
	}
}

static void assert_place(const char *expected)
{
	char found[PATH_MAX];

	assert_int_equal(secret_path(&config, found, &err), 0);
	assert_string_equal(found + (*found ? strlen(dir) : 0), expected);
}

static void the_file_is_beside_the_config_or_the_store(void **state)
{
	assert_place("/secret");
	put_at("store/secret", "");
	assert_place("/store/secret");
	put_at(path, "");
	assert_place("/secret");
	unlink("store/secret");
	config.secret = store_path;
	assert_place("/store/meta");
	config.no_secret = true;
	assert_place("");
}

static enum secret_state state_now(void)
{
	struct rpc_auth_setup setup;

	return secret_prepare(&setup);
}

static void the_secret_follows_its_file(void **state)
{
	u32 generation;

	assert_int_equal(secret_setup(&config, &err), 0);
	assert_int_equal(state_now(), SECRET_NONE);
	assert_true(secret_honours(0));
	generation = secret_refresh();

	put_at(path, HEAD KEY(1));
	assert_int_equal(secret_refresh(), ++generation);
	assert_int_equal(secret_refresh(), generation);
	assert_false(secret_honours(0));
	assert_true(secret_honours(1));

	assert_int_equal(keyfile_read(path, &ring, &err), 0);
	ring.keys[0].id = 2;
	assert_int_equal(keyfile_replace(path, &ring, &err), 0);
	assert_int_equal(secret_refresh(), ++generation);
	assert_false(secret_honours(1));
	assert_true(secret_honours(2));
}

static void keys_outlive_their_file(void **state)
{
	put_at(path, HEAD KEY(1));
	assert_int_equal(secret_setup(&config, &err), 0);
	put_at(path, "torn");
	assert_int_equal(state_now(), SECRET_HELD);
	unlink(path);
	assert_int_equal(state_now(), SECRET_HELD);
	assert_true(secret_honours(1));
	assert_false(secret_honours(0));
}

static void a_secret_out_of_reach_is_not_none(void **state)
{
	assert_int_equal(secret_setup(&config, &err), 0);
	put_at(path, HEAD KEY(1));
	chmod(path, 0644);
	assert_int_equal(state_now(), SECRET_AWAITED);
	assert_false(secret_honours(0));
	chmod(path, 0600);
	assert_int_equal(state_now(), SECRET_HELD);

	unlink(path);
	assert_int_equal(symlink("nowhere", path), 0);
	assert_int_equal(secret_setup(&config, &err), -ENOENT);

	unlink(path);
	config.secret = path;
	assert_int_equal(secret_setup(&config, &err), -ENOENT);
	assert_int_equal(state_now(), SECRET_AWAITED);
	put_at(path, HEAD KEY(1));
	assert_int_equal(state_now(), SECRET_HELD);
}

static void each_exchange_has_its_own_nonce(void **state)
{
	struct rpc_auth_setup first, second;

	put_at(path, HEAD KEY(1));
	assert_int_equal(secret_setup(&config, &err), 0);
	secret_prepare(&first);
	secret_prepare(&second);
	assert_memory_not_equal(first.nonce, second.nonce, RPC_NONCE_SIZE);
}

#define secret_test(test) cmocka_unit_test_setup(test, reset)

int main(void)
{
	const struct CMUnitTest tests[] = {
		secret_test(a_new_file_is_private_and_stays),
		secret_test(keys_are_added_up_to_the_limit),
		secret_test(a_pasted_file_means_the_same),
		secret_test(a_bad_file_is_refused_and_never_quoted),
		secret_test(a_file_open_to_others_is_refused),
		secret_test(the_file_is_beside_the_config_or_the_store),
		secret_test(the_secret_follows_its_file),
		secret_test(keys_outlive_their_file),
		secret_test(a_secret_out_of_reach_is_not_none),
		secret_test(each_exchange_has_its_own_nonce),
	};

	return cmocka_run_group_tests(tests, make_dir, remove_dir);
}
