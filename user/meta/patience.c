// SPDX-License-Identifier: GPL-2.0
#include "user/meta/kv.h"
#include "user/util/clock.h"

static __thread struct kv_patience own;

struct kv_patience kv_set_patience(struct kv_patience patience)
{
	struct kv_patience old = own;

	own = patience;
	return old;
}

struct kv_patience kv_limit_wait(u32 ms)
{
	struct kv_patience old = own;

	own.deadline_ms = clock_now_ms() + kv_patience_ms(ms);
	return old;
}

int kv_check_patience(void)
{
	if (own.deadline_ms && !clock_ms_until(own.deadline_ms))
		return -ETIMEDOUT;
	return own.cancelled && own.cancelled(own.arg) ? -EINTR : 0;
}

u32 kv_patience_ms(u32 most_ms)
{
	if (!own.deadline_ms)
		return most_ms;
	return min_t(u32, most_ms, clock_ms_until(own.deadline_ms));
}

int kv_lock_patiently(pthread_mutex_t *mutex)
{
	int ret = 0;

	if (!pthread_mutex_trylock(mutex))
		return 0;
	while (!ret) {
		struct timespec end;

		/* ThreadSanitizer does not know pthread_mutex_clocklock(). */
		clock_gettime(CLOCK_REALTIME, &end);
		end.tv_sec++;
		if (!pthread_mutex_timedlock(mutex, &end))
			return 0;
		ret = kv_check_patience();
	}
	return ret;
}
