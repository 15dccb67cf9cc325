// SPDX-License-Identifier: GPL-2.0
/* The commands on the cluster's secret. They change this host's file only. */
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "user/auth/secret.h"
#include "user/cli/commands.h"
#include "user/config/config.h"

/* By then every process of this host has read the file again. */
#define ROTATION_PAUSE_US (2 * SECRET_REFRESH_MS * 1000)

/* A secret file, and its keys once they are read. */
struct keys {
	char path[PATH_MAX];
	struct rpc_keyring ring;
};

typedef int keys_fn(struct keys *keys, struct error *err);

static int find_file(const char *config_path, char *path, struct error *err)
{
	struct config config;
	int ret = config_load_unresolved(&config, config_path, err);

	if (ret)
		return ret;
	ret = secret_path(&config, path, err);
	config_free(&config);
	if (!ret && !*path)
		return error_set(err, -EINVAL,
				 "%s says \"secret = none\"; remove that line",
				 config_path);
	return ret;
}

/* The file itself gets replaced, so the lock is on its directory. */
static int lock_directory(const char *path, struct error *err)
{
	char copy[PATH_MAX];
	const char *dir = dirname(strcpy(copy, path));
	int fd = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return error_sys(err, -errno, "%s", dir);
	if (flock(fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK) {
		close(fd);
		return error_set(
			err, -EBUSY,
			"another riofs command is at work in %s; try again when it has ended",
			dir);
	}
	return fd;
}

static int change_keys(const struct args *args, keys_fn *change,
		       struct error *err)
{
	struct keys keys;
	int lock, ret = find_file(args->operand[0], keys.path, err);

	if (ret)
		return ret;
	lock = lock_directory(keys.path, err);
	if (lock < 0)
		return lock;
	ret = keyfile_read(keys.path, &keys.ring, err) ?: change(&keys, err);
	keyring_wipe(&keys.ring);
	close(lock);
	return ret;
}

static int add_key(struct keys *keys, struct error *err)
{
	int ret = keyring_add(&keys->ring, err) ?:
			  keyfile_replace(keys->path, &keys->ring, err);

	if (!ret)
		printf("Added key %08x to %s\n", keys->ring.keys[0].id,
		       keys->path);
	return ret;
}

static int retire_keys(struct keys *keys, struct error *err)
{
	u32 nr_keys = keys->ring.nr_keys;
	int ret;

	if (nr_keys == 1)
		return error_set(
			err, -EINVAL,
			"%s holds only one key; run \"riofs key add\" first",
			keys->path);
	keys->ring.nr_keys = 1;
	ret = keyfile_replace(keys->path, &keys->ring, err);
	for (u32 i = 1; !ret && i < nr_keys; i++)
		printf("Retired key %08x\n", keys->ring.keys[i].id);
	return ret;
}

static int rotate_keys(struct keys *keys, struct error *err)
{
	int ret = add_key(keys, err);

	if (ret)
		return ret;
	usleep(ROTATION_PAUSE_US);
	return retire_keys(keys, err);
}

static int run_init(const struct args *args, struct error *err)
{
	char path[PATH_MAX];
	int ret = find_file(args->operand[0], path, err) ?:
			  secret_create(path, err);

	if (!ret)
		printf("Created the secret %s\nCopy it, with mode 0600, to every other host of the cluster.\n",
		       path);
	return ret;
}

static int run_list(const struct args *args, struct error *err)
{
	struct keys keys;
	int ret = find_file(args->operand[0], keys.path, err) ?:
			  keyfile_read(keys.path, &keys.ring, err);

	if (ret)
		return ret;
	printf("%s:\n", keys.path);
	for (u32 i = 0; i < keys.ring.nr_keys; i++)
		printf("%08x %s\n", keys.ring.keys[i].id,
		       i ? "older" : "newest");
	keyring_wipe(&keys.ring);
	return 0;
}

static int run_add(const struct args *args, struct error *err)
{
	int ret = change_keys(args, add_key, err);

	if (!ret)
		puts("Copy the file to every other host, then run \"riofs key retire\".");
	return ret;
}

static int run_retire(const struct args *args, struct error *err)
{
	int ret = change_keys(args, retire_keys, err);

	if (!ret)
		puts("Copy the file to every other host.");
	return ret;
}

static bool is_own_address(struct addr addr)
{
	int fd = socket(addr.sa.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	bool own;

	if (fd < 0)
		return false;
	addr_set_port(&addr, 0);
	own = !bind(fd, &addr.sa, addr_len(&addr));
	close(fd);
	return own;
}

static int check_one_host(const char *config_path, struct error *err)
{
	struct config config;
	int ret = config_load(&config, config_path, err);

	if (ret)
		return ret;
	for (u32 i = 0; !ret && i < config.nr_servers; i++)
		if (!is_own_address(config.servers[i]))
			ret = error_set(
				err, -EREMOTE,
				"server %s is on another host, which would be left with the old key; use \"riofs key add\" and \"riofs key retire\", and copy the file after each",
				addr_str(&config.servers[i]));
	config_free(&config);
	return ret;
}

static int run_rotate(const struct args *args, struct error *err)
{
	return check_one_host(args->operand[0], err) ?:
		       change_keys(args, rotate_keys, err);
}

static const struct command init_command = {
	.name = "key init",
	.operands = { "CONFIG" },
	.summary = "give a cluster without a secret one",
	.details =
		"Creates the secret file, and never overwrites one. Running servers and mounts\n"
		"of this host take it up within seconds. Those of other hosts are refused until\n"
		"they have a copy.\n",
	.run = run_init,
};

static const struct command list_command = {
	.name = "key list",
	.operands = { "CONFIG" },
	.summary = "show the secret's file, and the ids of its keys",
	.details =
		"Two hosts can connect if they have a key in common. The keys themselves are\n"
		"never shown.\n",
	.run = run_list,
};

static const struct command add_command = {
	.name = "key add",
	.operands = { "CONFIG" },
	.summary = "add a new key to the secret",
	.details =
		"The first step of a rotation. The older keys stay valid, so the file can be\n"
		"copied to the other hosts in any order.\n",
	.run = run_add,
};

static const struct command retire_command = {
	.name = "key retire",
	.operands = { "CONFIG" },
	.summary = "remove all keys but the newest",
	.details =
		"The second step of a rotation, once every host has the newest key. Connections\n"
		"that were proved with another are closed, and made anew without an I/O error.\n",
	.run = run_retire,
};

static const struct command rotate_command = {
	.name = "key rotate",
	.operands = { "CONFIG" },
	.summary = "replace the key of a cluster on one host",
	.details =
		"Does \"key add\" and then \"key retire\". A mount on another host is refused\n"
		"afterwards, until it has a copy of the file.\n",
	.run = run_rotate,
};

const struct command *const key_commands[] = {
	&init_command,	 &list_command,	  &add_command,
	&retire_command, &rotate_command, NULL,
};
