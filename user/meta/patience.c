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
