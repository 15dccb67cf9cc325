/* SPDX-License-Identifier: GPL-2.0 */
/* One queue pair with its buffers.  It knows nothing of what frames hold. */
#ifndef PEER_LINK_H
#define PEER_LINK_H

#include <rdma/rdma_cma.h>
#include <stdbool.h>

#include "wire.h"

#define LINK_SENDS 32
#define LINK_READS 32
/* With room for a frame that is too long. */
#define LINK_SEND_BYTES (FRAME_MAX + 64)

struct link {
	struct rdma_cm_id *id;
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	struct ibv_mr *mr;
	uint64_t sends_posted, sends_done;
	/* Why the queue pair stopped working; nothing is posted after that. */
	const char *error;
	bool disconnected;
	struct {
		uint8_t receive[RECEIVES][FRAME_MAX];
		uint8_t send[LINK_SENDS][LINK_SEND_BYTES];
	} buffers;
};

struct link_event {
	enum {
		LINK_QUIET,
		LINK_FRAME,
		LINK_SENT,
		LINK_READ,
		LINK_DOWN
	} kind;
	/* Of LINK_FRAME: the buffer is the caller's until link_repost(). */
	uint8_t *frame;
	uint32_t bytes;
	bool plain;
};

/* Takes over @id and its event channel, and posts every receive. */
struct link *link_create(struct rdma_cm_id *id);
/* Afterwards the device touches no memory; link_destroy() must follow. */
void link_stop(struct link *link);
void link_destroy(struct link *link);

struct ibv_mr *link_register(struct link *link, void *start, size_t bytes,
			     int access);
void link_repost(struct link *link, uint8_t *frame);

/* The buffer that link_send() will send, or NULL if none is free. */
uint8_t *link_next_frame(struct link *link);
void link_send(struct link *link, uint32_t bytes);

/* Fills all of @sink.  READs complete in the order of these calls. */
void link_read(struct link *link, struct ibv_mr *sink, uint64_t address,
	       uint32_t rkey);

/* LINK_DOWN comes after the last frame that was received. */
struct link_event link_wait(struct link *link, int ms);

#endif
