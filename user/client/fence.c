// SPDX-License-Identifier: GPL-2.0
/* Fencing a dead client, chain by chain. */
#include "user/client/internal.h"

#define FENCE_WINDOW 256

struct fence_call {
	struct call call;
	u64 origin;
	const struct layout *layout; /* whose chains are meant; NULL for all */
	u32 next;
};

static int fence_begin(struct call *call)
{
	struct fence_call *op = container_of(call, struct fence_call, call);

	if (!op->origin ||
	    (op->layout && !layout_valid(op->layout, call->client->nr_chains)))
		return -EINVAL;
	return 0;
}

static bool fence_next(struct call *call, struct request *request)
{
	struct fence_call *op = container_of(call, struct fence_call, call);
	const struct layout *layout = op->layout;
	u32 i = op->next;

	if (i == (layout ? layout->nr_stripes : call->client->nr_chains))
		return false;
	op->next++;
	request->type = RPC_FENCE;
	request->by_chain = true;
	request->wire.fence.chunk.chain =
		cpu_to_le32(layout ? layout->chains[i] : i);
	request->wire.fence.origin = cpu_to_le64(op->origin);
	return true;
}

static int fence(struct client *client, u64 origin,
		 const struct client_file *file, struct client_cancel *cancel)
{
	static const struct call_ops ops = {
		.window = FENCE_WINDOW,
		.begin = fence_begin,
		.next = fence_next,
	};
	struct fence_call op = {
		.call = { .ops = &ops, .cancel = cancel },
		.origin = origin,
		.layout = file ? file->layout : NULL,
	};

	return client_run(client, &op.call);
}

int client_fence_mount(struct client *client, u64 origin,
		       const struct client_file *file,
		       struct client_cancel *cancel)
{
	return fence(client, origin, file, cancel) ?:
		       fence(client, fast_origin(origin), file, cancel);
}
