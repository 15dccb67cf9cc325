// SPDX-License-Identifier: GPL-2.0
#include "user/auth/keyfile.h"

#include <fcntl.h>
#include <limits.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "user/config/text.h"
#include "user/config/value.h"
#include "user/util/file.h"

#define COPY_AGAIN "copy the secret file again from a host where it works"

const struct rpc_key *keyring_find(const struct rpc_keyring *ring, u32 id)
{
	for (u32 i = 0; i < ring->nr_keys; i++)
		if (ring->keys[i].id == id)
			return &ring->keys[i];
	return NULL;
}

int keyring_hmac(void *ring, u32 key_id, const void *data, u32 len, u8 *proof)
{
	const struct rpc_key *key = keyring_find(ring, key_id);

	if (!key)
		return -ENOKEY;
	if (!HMAC(EVP_sha256(), key->secret, RPC_KEY_SIZE, data, len, proof,
		  NULL))
		return -ENOMEM;
	return 0;
}

int keyring_add(struct rpc_keyring *ring, struct error *err)
{
	struct rpc_key key;

	if (ring->nr_keys == RPC_KEYS_MAX)
		return error_set(
			err, -ENOSPC,
			"a secret holds at most %u keys; run \"riofs key retire\" first",
			RPC_KEYS_MAX);
	do {
		if (getentropy(&key, sizeof(key)))
			return error_sys(err, -errno, "cannot draw a key");
	} while (!key.id || keyring_find(ring, key.id));

	memmove(ring->keys + 1, ring->keys, ring->nr_keys++ * sizeof(key));
	ring->keys[0] = key;
	explicit_bzero(&key, sizeof(key));
	return 0;
}

/* Returns what follows @len bytes in hexadecimal, or NULL. */
static const char *parse_hex(const char *text, u8 *bytes, size_t len)
{
	for (size_t i = 0; i < 2 * len; i++) {
		int digit = OPENSSL_hexchar2int(text[i]);

		if (digit < 0)
			return NULL;
		bytes[i / 2] = i % 2 ? bytes[i / 2] | digit : digit << 4;
	}
	return text + 2 * len;
}

static int parse_key(struct rpc_keyring *ring, const char *text,
		     struct error *err)
{
	struct rpc_key *key = &ring->keys[ring->nr_keys];
	__be32 id = 0;

	if (ring->nr_keys == RPC_KEYS_MAX)
		return error_set(err, -EINVAL, "more than %u keys; remove one",
				 RPC_KEYS_MAX);
	text = parse_hex(text, (u8 *)&id, sizeof(id));
	if (text)
		text = parse_hex(text + strspn(text, " \t"), key->secret,
				 RPC_KEY_SIZE);
	if (!text || *text || !id)
		return error_set(err, -EINVAL, "the key is damaged; %s",
				 COPY_AGAIN);
	if (keyring_find(ring, be32toh(id)))
		return error_set(err, -EINVAL,
				 "a second key has this id; remove one");
	key->id = be32toh(id);
	ring->nr_keys++;
	return 0;
}

static int parse_version(const struct config_setting *setting,
			 struct error *err)
{
	u64 version;

	if (strcasecmp(setting->key, "version") || !setting->value ||
	    !value_count(setting->value, &version) || !version)
		return error_set(
			err, -EINVAL,
			"this is no secret file of riofs; move it away, or name another with \"secret = PATH\" in the config");
	if (version > KEYFILE_VERSION)
		return error_set(
			err, -EINVAL,
			"the version is newer than this riofs, which reads %u; upgrade riofs",
			KEYFILE_VERSION);
	return 0;
}

static int parse_lines(struct config_text *text, struct config_setting *setting,
		       struct rpc_keyring *ring, struct error *err)
{
	bool has_version = false;
	int ret;

	while ((ret = config_text_next(text, setting, NULL))) {
		if (ret > 0 && !has_version)
			ret = parse_version(setting, err);
		else if (ret > 0 && setting->value &&
			 !strcasecmp(setting->key, "key"))
			ret = parse_key(ring, setting->value, err);
		else
			ret = error_set(err, -EINVAL, "this is no key; %s",
					COPY_AGAIN);
		if (ret)
			break;
		has_version = true;
	}
	return ret;
}

static int parse(const char *path, char *data, struct rpc_keyring *ring,
		 struct error *err)
{
	struct config_text text = { .data = data, .next = data };
	struct config_setting setting;
	int ret = parse_lines(&text, &setting, ring, err);

	explicit_bzero(&setting, sizeof(setting));
	if (ret)
		return error_prefix(err, ret, "%s, line %u", path, text.line);
	if (!ring->nr_keys)
		return error_set(err, -EINVAL, "%s holds no key; %s", path,
				 COPY_AGAIN);
	return 0;
}

/* @data has room for KEYFILE_SIZE_MAX bytes and a NUL. */
static int read_private(int fd, const char *path, char *data, struct error *err)
{
	struct stat st;
	ssize_t len;

	if (fstat(fd, &st))
		return error_sys(err, -errno, "%s", path);
	if (!S_ISREG(st.st_mode) || st.st_size > KEYFILE_SIZE_MAX)
		return error_set(
			err, -EINVAL,
			"%s is no secret file of riofs; move it away, or name another with \"secret = PATH\" in the config",
			path);
	if (st.st_mode & 077)
		return error_set(
			err, -EPERM,
			"%s has mode %04o, which opens the secret to other users; run \"chmod 600 %s\"",
			path, st.st_mode & 0777, path);
	len = TEMP_FAILURE_RETRY(read(fd, data, KEYFILE_SIZE_MAX));
	if (len < 0)
		return error_sys(err, -errno, "cannot read %s", path);
	data[len] = '\0';
	if (strlen(data) != (size_t)len)
		return error_set(err, -EINVAL, "%s is not text in UTF-8; %s",
				 path, COPY_AGAIN);
	return 0;
}

int keyfile_read(const char *path, struct rpc_keyring *ring, struct error *err)
{
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	char data[KEYFILE_SIZE_MAX + 1];
	int ret;

	*ring = (struct rpc_keyring){};
	if (fd < 0 && errno == ENOENT)
		return error_set(
			err, -ENOENT,
			"the secret file %s is missing; copy it from a host of the cluster, or make the first with \"riofs key init\"",
			path);
	if (fd < 0)
		return error_set(
			err, -errno,
			"cannot read the secret file %s: %m; run as its owner",
			path);
	ret = read_private(fd, path, data, err) ?: parse(path, data, ring, err);
	close(fd);
	explicit_bzero(data, sizeof(data));
	if (ret)
		keyring_wipe(ring);
	return ret;
}

static int write_keys(int fd, const struct rpc_keyring *ring)
{
	char data[KEYFILE_SIZE_MAX], *end = data;
	ssize_t written;

	end += sprintf(
		end,
		"# The secret of a riofs cluster. Whoever reads it can read and write all data.\nversion = %u\n",
		KEYFILE_VERSION);
	for (u32 i = 0; i < ring->nr_keys; i++) {
		end += sprintf(end, "key = %08x ", ring->keys[i].id);
		for (u32 j = 0; j < RPC_KEY_SIZE; j++)
			end += sprintf(end, "%02x", ring->keys[i].secret[j]);
		*end++ = '\n';
	}
	written = TEMP_FAILURE_RETRY(write(fd, data, end - data));
	explicit_bzero(data, sizeof(data));
	if (written != end - data)
		return written < 0 ? -errno : -ENOSPC;
	return fsync(fd) ? -errno : 0;
}

/* It replaces the file that @old describes, and keeps its owner, or no file. */
static int publish(const char *path, const struct rpc_keyring *ring,
		   const struct stat *old)
{
	char draft[PATH_MAX];
	int fd, ret;

	if (snprintf(draft, sizeof(draft), "%s.XXXXXX", path) >= PATH_MAX)
		return -ENAMETOOLONG;
	fd = mkostemp(draft, O_CLOEXEC);
	if (fd < 0)
		return -errno;
	if (fchmod(fd, 0600) ||
	    (old && old->st_uid != geteuid() && fchown(fd, old->st_uid, -1)))
		ret = -errno;
	else
		ret = write_keys(fd, ring);
	close(fd);
	if (!ret && (old ? rename(draft, path) : link(draft, path)))
		ret = -errno;
	unlink(draft);
	return ret ?: file_sync_parent(path);
}

int keyfile_create(const char *path, const struct rpc_keyring *ring,
		   struct error *err)
{
	int ret = publish(path, ring, NULL);

	if (ret == -EEXIST)
		return error_set(
			err, ret,
			"%s exists, and is left as it is; \"riofs key rotate\" changes a secret",
			path);
	if (ret)
		return error_set(
			err, ret,
			"cannot create the secret file %s: %s; \"secret = PATH\" in the config names another place",
			path, strerror(-ret));
	return 0;
}

int keyfile_replace(const char *path, const struct rpc_keyring *ring,
		    struct error *err)
{
	char target[PATH_MAX];
	struct stat old;
	int ret;

	if (!realpath(path, target) || stat(target, &old))
		ret = -errno;
	else
		ret = publish(target, ring, &old);
	return ret ? error_sys(err, ret, "cannot write %s", path) : 0;
}
