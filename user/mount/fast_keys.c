// SPDX-License-Identifier: GPL-2.0
#include "user/mount/fast_keys.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "uapi/kio.h"
#include "user/auth/secret.h"
#include "user/util/log.h"

struct fast_keys {
	int kio;
	int stop_event;
	u32 edition; /* of the secret that the kernel has */
	pthread_t thread;
};

static int send_keys(struct fast_keys *keys, u32 edition)
{
	struct kio_keys request = {};
	struct rpc_keyring ring;
	int ret = 0;

	if (secret_copy(&ring) != SECRET_AWAITED) {
		request.nr_keys = ring.nr_keys;
		for (u32 i = 0; i < ring.nr_keys; i++) {
			request.keys[i].id = ring.keys[i].id;
			memcpy(request.keys[i].secret, ring.keys[i].secret,
			       KIO_KEY_SIZE);
		}
		if (ioctl(keys->kio, KIO_IOC_SET_KEYS, &request))
			ret = -errno;
	}
	explicit_bzero(&request, sizeof(request));
	keyring_wipe(&ring);
	if (!ret)
		keys->edition = edition;
	return ret;
}

static void *follow_secret(void *arg)
{
	struct fast_keys *keys = arg;
	struct pollfd stop = { .fd = keys->stop_event, .events = POLLIN };

	while (poll(&stop, 1, SECRET_REFRESH_MS) <= 0) {
		u32 edition = secret_refresh();
		int ret;

		if (edition == keys->edition)
			continue;
		ret = send_keys(keys, edition);
		if (ret)
			log_error_ratelimited(
				"%s: cannot set the new secret: %s; see dmesg",
				KIO_DEVICE, strerror(-ret));
	}
	return NULL;
}

/* Signals are for the thread that serves FUSE. */
static int start_thread(struct fast_keys *keys)
{
	sigset_t all, old;
	int ret;

	keys->stop_event = eventfd(0, EFD_CLOEXEC);
	if (keys->stop_event < 0)
		return -errno;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	ret = -pthread_create(&keys->thread, NULL, follow_secret, keys);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (ret)
		close(keys->stop_event);
	return ret;
}

int fast_keys_start(int kio, struct fast_keys **result, struct error *err)
{
	struct fast_keys *keys = calloc(1, sizeof(*keys));
	int ret = -ENOMEM;

	if (keys) {
		keys->kio = kio;
		ret = send_keys(keys, secret_refresh()) ?: start_thread(keys);
	}
	if (ret) {
		free(keys);
		return error_sys(err, ret,
				 "%s: passing the secret on (see dmesg)",
				 KIO_DEVICE);
	}
	*result = keys;
	return 0;
}

void fast_keys_stop(struct fast_keys *keys)
{
	eventfd_write(keys->stop_event, 1);
	pthread_join(keys->thread, NULL);
	close(keys->stop_event);
	free(keys);
}
