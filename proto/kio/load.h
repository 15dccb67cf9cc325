/* SPDX-License-Identifier: GPL-2.0 */
/* The transport's load, in the form that /dev/kio gives it. */
#ifndef PROTO_KIO_LOAD_H
#define PROTO_KIO_LOAD_H

#include <uapi/kio.h>

#include "proto/rio/load.h"

static_assert(RIO_WORK_SEND - KIO_WORK_SEND == 0);
static_assert(RIO_WORK_READ - KIO_WORK_READ == 0);
static_assert(RIO_WORK_WRITE - KIO_WORK_WRITE == 0);
static_assert(RIO_WORK_KEY - KIO_WORK_KEY == 0);

static inline struct kio_load kio_load_encode(const struct rio_load *load)
{
	return (struct kio_load){
		.nr_conns = load->nr_conns,
		.nr_local = load->nr_local,
		.credits = load->credits,
		.queued = load->queued,
		.acks_pending = load->acks_pending,
		.acks_awaited = load->acks_awaited,
		.oldest_work = load->oldest_work,
		.oldest_work_ms = load->oldest_work_ms,
	};
}

static inline struct rio_load kio_load_decode(const struct kio_load *load)
{
	return (struct rio_load){
		.nr_conns = load->nr_conns,
		.nr_local = load->nr_local,
		.credits = load->credits,
		.queued = load->queued,
		.acks_pending = load->acks_pending,
		.acks_awaited = load->acks_awaited,
		.oldest_work = load->oldest_work < RIO_NR_WORKS ?
				       load->oldest_work :
				       RIO_WORK_NONE,
		.oldest_work_ms = load->oldest_work_ms,
	};
}

#endif
