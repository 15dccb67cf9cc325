// SPDX-License-Identifier: GPL-2.0
/*
 * Waiting actively for a server on this host, whose answer to a small call takes
 * less time than to sleep and be woken.
 *
 * An asynchronous caller may have more to submit, and would be held to one call
 * at a time. So now and then we do not poll, and see whether calls overlap.
 */
#include "kio/rpc/peer.h"

#define KIO_POLLS_IN_A_ROW 64U
/* After a poll in vain, or calls that overlap, at most so many are left out. */
#define KIO_POLL_BACKOFF_MAX 255U

static bool kio_peer_is_answered(void *arg)
{
	struct kio_peer *peer = arg;

	return !READ_ONCE(peer->nr_calls);
}

static bool kio_poll_pays(struct kio_peer *peer)
{
	u32 to_skip = READ_ONCE(peer->polls_to_skip);

	if (to_skip) {
		WRITE_ONCE(peer->polls_to_skip, to_skip - 1);
		return false;
	}
	return ++peer->nr_polls % KIO_POLLS_IN_A_ROW;
}

void kio_poll(struct kio_peer *peer)
{
	if (!READ_ONCE(peer->local))
		return;
	if (READ_ONCE(peer->nr_calls) > 1) {
		WRITE_ONCE(peer->polls_to_skip, KIO_POLLS_IN_A_ROW);
		return;
	}
	if (!mutex_trylock(&peer->poll_mutex))
		return;
	if (peer->polled && kio_poll_pays(peer)) {
		if (rio_chan_poll(peer->polled, kio_peer_is_answered, peer)) {
			peer->poll_backoff /= 2;
		} else {
			WRITE_ONCE(peer->polls_to_skip, peer->poll_backoff);
			peer->poll_backoff = min(2 * peer->poll_backoff + 1,
						 KIO_POLL_BACKOFF_MAX);
		}
	}
	mutex_unlock(&peer->poll_mutex);
}

void kio_poll_set_chan(struct kio_peer *peer, struct rio_chan *chan)
{
	mutex_lock(&peer->poll_mutex);
	peer->polled = chan;
	mutex_unlock(&peer->poll_mutex);
}
