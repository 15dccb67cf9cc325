/* SPDX-License-Identifier: GPL-2.0 */
/* What the files of a channel's state ask of each other. */
#ifndef PROTO_RIO_REPORT_H
#define PROTO_RIO_REPORT_H

#include "proto/rio/paths.h"

static inline bool rio_id_before(u32 a, u32 b)
{
	return (s32)(a - b) < 0;
}

/* paths.c */
void rio_report_fill(const struct rio_paths *paths,
		     struct rio_wire_report *report);
/* Returns whether a path that the peer has lost is not down here yet. */
bool rio_report_take(struct rio_paths *paths,
		     const struct rio_wire_report *report);
/* The connector has used a path that it vouched for, so it has had the answer. */
void rio_paths_confirm(struct rio_paths *paths, u32 path);
/* Sends a report on every path, since any one may be dead. */
void rio_paths_probe_all(struct rio_paths *paths);
void rio_paths_hurry(struct rio_paths *paths);

/* outbox.c */
void rio_outbox_init(struct rio_outbox *outbox);
u32 rio_outbox_floor(const struct rio_outbox *outbox);
void rio_outbox_take_ack(struct rio_paths *paths, u32 ack, u64 taken);
void rio_outbox_evacuate(struct rio_paths *paths, u32 path);
/* Probes the paths of those that are kept. */
void rio_outbox_tick(struct rio_paths *paths, u64 now_ms);

/* inbox.c */
u64 rio_inbox_taken_beyond(const struct rio_inbox *inbox);
void rio_inbox_take_floor(struct rio_inbox *inbox, u32 floor);

#endif
