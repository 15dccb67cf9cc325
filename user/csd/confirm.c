// SPDX-License-Identifier: GPL-2.0
#include "user/csd/confirm.h"

#include <stdlib.h>

struct question {
	struct confirmation *confirmation;
	struct hop hop;
	struct rpc_file request;
	struct rpc_response response;
};

struct confirmation {
	void (*done)(void *arg, u32 status);
	void *arg;
	u32 status;
	u32 nr_open;
	struct question questions[CHAIN_MEMBERS_MAX];
};

static void answered(struct hop *hop, u32 status)
{
	struct confirmation *confirmation =
		container_of(hop, struct question, hop)->confirmation;

	if (status && confirmation->status != RPC_E_STALE_CHAIN)
		confirmation->status = status == RPC_E_STALE_CHAIN ? status :
								     RPC_E_BUSY;
	if (--confirmation->nr_open)
		return;
	confirmation->done(confirmation->arg, confirmation->status);
	free(confirmation);
}

bool confirm_version(struct neighbours *neighbours, u32 chain,
		     void (*done)(void *arg, u32 status), void *arg)
{
	struct csd_place place = view_place(neighbours->view, chain);
	struct confirmation *confirmation = calloc(1, sizeof(*confirmation));

	if (!confirmation)
		return false;
	confirmation->done = done;
	confirmation->arg = arg;
	for (u32 i = 0; i < chain_nr_active(place.chain); i++) {
		struct question *question = &confirmation->questions[i];

		if (i == place.position)
			continue;
		hop_encode(neighbours, &question->request, RPC_CONFIRM, chain,
			   place.chain->version);
		question->confirmation = confirmation;
		question->hop = (struct hop){
			.call.head = &question->request.hdr,
			.call.head_len = sizeof(question->request),
			.call.response = &question->response,
			.chain = chain,
			.store = place.chain->members[i].store,
			.done = answered,
		};
		if (hop_send(neighbours, &question->hop, 0))
			confirmation->nr_open++;
		else
			confirmation->status = RPC_E_BUSY;
	}
	if (confirmation->nr_open)
		return true;
	free(confirmation);
	return false;
}
