// SPDX-License-Identifier: GPL-2.0
#include "user/auth/secret.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "user/config/config.h"
#include "user/util/clock.h"
#include "user/util/log.h"

#define SECRET_NAME "secret"

static pthread_mutex_t secret_lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
	char path[PATH_MAX]; /* empty if there is to be none */
	bool required;
	enum secret_state state;
	u32 generation;
	struct rpc_keyring ring;
	u64 looked_ms;
	struct stat seen; /* at the last reading; zeros if there was no file */
	int error; /* of that reading */
	struct error why;
} secret;

static bool place_beside(const char *file, char *path)
{
	int dir_len = strrchr(file, '/') - file;

	return snprintf(path, PATH_MAX, "%.*s/%s", dir_len, file, SECRET_NAME) <
	       PATH_MAX;
}

/* A config that came through a pipe has no directory. */
static bool belongs_beside_store(const struct config *config, char *path)
{
	struct stat st;

	if (!config->meta || *config->meta != '/' ||
	    !place_beside(config->meta, path))
		return false;
	return !lstat(path, &st) || stat(config->path, &st) ||
	       !S_ISREG(st.st_mode);
}

int secret_path(const struct config *config, char path[PATH_MAX],
		struct error *err)
{
	char other[PATH_MAX];
	struct stat st;

	*path = '\0';
	if (config->no_secret)
		return 0;
	if (config->secret ?
		    snprintf(path, PATH_MAX, "%s", config->secret) >= PATH_MAX :
		    !place_beside(config->path, path))
		return error_sys(err, -ENAMETOOLONG, "the secret file");
	if (!config->secret && lstat(path, &st) &&
	    belongs_beside_store(config, other))
		strcpy(path, other);
	return 0;
}

static bool same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino &&
	       a->st_size == b->st_size && a->st_mode == b->st_mode &&
	       a->st_ctim.tv_sec == b->st_ctim.tv_sec &&
	       a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

/* A link that leads nowhere is a secret that is out of reach. */
static bool secret_is_absent(void)
{
	struct stat st;

	return !secret.required && lstat(secret.path, &st) && errno == ENOENT;
}

/* Under the lock. Returns true if the state or the keys have changed. */
static bool secret_read(void)
{
	enum secret_state before = secret.state;
	struct rpc_keyring ring;
	bool changed = false;

	secret.error = keyfile_read(secret.path, &ring, &secret.why);
	if (!secret.error) {
		changed = memcmp(&ring, &secret.ring, sizeof(ring));
		secret.ring = ring;
		secret.state = SECRET_HELD;
		keyring_wipe(&ring);
	} else if (before != SECRET_HELD) {
		secret.state = secret_is_absent() ? SECRET_NONE :
						    SECRET_AWAITED;
	}
	changed |= secret.state != before;
	secret.generation += changed;
	return changed;
}

/* Under the lock. */
static bool secret_file_changed(void)
{
	struct stat st;
	bool changed;

	if (stat(secret.path, &st))
		st = (struct stat){};
	changed = !same_file(&st, &secret.seen);
	secret.seen = st;
	secret.looked_ms = clock_now_ms();
	return changed;
}

static void secret_follow_file(void)
{
	int error_before = secret.error;
	bool touched, changed;

	if (!*secret.path)
		return;
	/* A reading that failed, for want of a descriptor say, is tried again. */
	touched = secret_file_changed();
	if (!touched && (!secret.error || !secret.seen.st_mode))
		return;

	changed = secret_read();
	if (!secret.error && changed)
		log_info("%s: using key %08x, of %u", secret.path,
			 secret.ring.keys[0].id, secret.ring.nr_keys);
	else if (secret.error && secret.state != SECRET_NONE &&
		 (touched || secret.error != error_before))
		log_warn("%s; until then %s", secret.why.text,
			 secret.state == SECRET_HELD ?
				 "the keys read earlier stay in use" :
				 "no connection is made or accepted");
}

int secret_setup(const struct config *config, struct error *err)
{
	char path[PATH_MAX];
	int ret = secret_path(config, path, err);

	if (ret)
		return ret;
	pthread_mutex_lock(&secret_lock);
	strcpy(secret.path, path);
	secret.required = config->secret;
	secret.state = SECRET_NONE;
	secret.generation++;
	keyring_wipe(&secret.ring);
	if (*path) {
		secret_file_changed();
		secret_read();
	}
	if (secret.state == SECRET_AWAITED)
		ret = error_set(err, secret.error, "%s", secret.why.text);
	pthread_mutex_unlock(&secret_lock);
	return ret;
}

void secret_warn_if_none(void)
{
	pthread_mutex_lock(&secret_lock);
	if (secret.state == SECRET_AWAITED)
		log_warn("%s; until then no connection is made or accepted",
			 secret.why.text);
	else if (secret.state == SECRET_NONE && *secret.path)
		log_warn(
			"no secret in %s, so any host on the fabric can read and write the cluster's data; run \"riofs key init CONFIG\", or copy the file from the host that has it",
			secret.path);
	else if (secret.state == SECRET_NONE)
		log_warn(
			"no secret, so any host on the fabric can read and write the cluster's data; remove \"secret = none\" from the config, and run \"riofs key init CONFIG\"");
	pthread_mutex_unlock(&secret_lock);
}

u32 secret_refresh(void)
{
	u32 generation;

	pthread_mutex_lock(&secret_lock);
	secret_follow_file();
	generation = secret.generation;
	pthread_mutex_unlock(&secret_lock);
	return generation;
}

enum secret_state secret_copy(struct rpc_keyring *ring)
{
	enum secret_state state;

	pthread_mutex_lock(&secret_lock);
	*ring = secret.ring;
	state = secret.state;
	pthread_mutex_unlock(&secret_lock);
	return state;
}

static int secret_hmac(void *context, u32 key_id, const void *data, u32 len,
		       u8 *proof)
{
	int ret;

	pthread_mutex_lock(&secret_lock);
	ret = keyring_hmac(&secret.ring, key_id, data, len, proof);
	pthread_mutex_unlock(&secret_lock);
	return ret;
}

enum secret_state secret_prepare(struct rpc_auth_setup *setup)
{
	enum secret_state state;

	*setup = (struct rpc_auth_setup){ .hmac = secret_hmac };
	pthread_mutex_lock(&secret_lock);
	secret_follow_file();
	for (u32 i = 0; i < secret.ring.nr_keys; i++)
		setup->key_ids[i] = secret.ring.keys[i].id;
	state = secret.state;
	pthread_mutex_unlock(&secret_lock);

	if (state == SECRET_HELD && getentropy(setup->nonce, RPC_NONCE_SIZE)) {
		log_error_ratelimited("cannot draw a nonce: %m");
		return SECRET_AWAITED;
	}
	return state;
}

bool secret_honours(u32 key_id)
{
	bool honoured;

	pthread_mutex_lock(&secret_lock);
	if (clock_now_ms() - secret.looked_ms >= SECRET_REFRESH_MS / 2)
		secret_follow_file();
	honoured = secret.state == SECRET_NONE ||
		   keyring_find(&secret.ring, key_id);
	pthread_mutex_unlock(&secret_lock);
	return honoured;
}

void secret_describe(struct error *text)
{
	pthread_mutex_lock(&secret_lock);
	if (secret.state == SECRET_AWAITED)
		*text = secret.why;
	else if (secret.state == SECRET_HELD)
		error_set(text, 0, "this host's is %s", secret.path);
	else if (*secret.path)
		error_set(text, 0, "copy the cluster's secret file to %s",
			  secret.path);
	else
		error_set(
			text, 0,
			"name the cluster's secret file in the config, with \"secret = PATH\"");
	pthread_mutex_unlock(&secret_lock);
}

int secret_create(const char *path, struct error *err)
{
	struct rpc_keyring ring = {};
	int ret = keyring_add(&ring, err) ?: keyfile_create(path, &ring, err);

	keyring_wipe(&ring);
	return ret;
}
