// SPDX-License-Identifier: GPL-2.0
#include "proto/kio/args.h"

#include "proto/chain/chain.h"

static_assert(KIO_STRIPES_MAX == LAYOUT_STRIPES_MAX);
static_assert(KIO_MEMBERS_MAX == CHAIN_MEMBERS_MAX);

static bool kio_is_zero(const void *data, size_t len)
{
	const u8 *bytes = data;

	while (len && !bytes[len - 1])
		len--;
	return !len;
}

static bool kio_timeout_valid(u32 ms)
{
	return ms >= KIO_TIMEOUT_MIN_MS && ms <= KIO_TIMEOUT_MAX_MS;
}

struct rio_terms kio_attach_terms(const struct kio_attach *attach)
{
	return (struct rio_terms){
		.version = attach->wire_version,
		.features = attach->wire_features,
		.depth = attach->wire_depth,
		.slots = attach->wire_slots,
		.frame_size = attach->wire_frame,
		.medium_max = attach->wire_medium_max,
	};
}

void kio_attach_set_terms(struct kio_attach *attach,
			  const struct rio_terms *terms)
{
	attach->wire_version = terms->version;
	attach->wire_features = terms->features;
	attach->wire_depth = terms->depth;
	attach->wire_slots = terms->slots;
	attach->wire_frame = terms->frame_size;
	attach->wire_medium_max = terms->medium_max;
}

struct rio_fabric kio_attach_fabric(const struct kio_attach *attach)
{
	return (struct rio_fabric){
		.tos = attach->tos,
		.ack_exponent = attach->ack_exponent,
		.tries = attach->tries,
		.rnr_tries = attach->rnr_tries,
	};
}

void kio_attach_set_fabric(struct kio_attach *attach,
			   const struct rio_fabric *fabric)
{
	attach->tos = fabric->tos;
	attach->ack_exponent = fabric->ack_exponent;
	attach->tries = fabric->tries;
	attach->rnr_tries = fabric->rnr_tries;
}

static bool kio_attach_wire_valid(const struct kio_attach *attach)
{
	struct rio_terms terms = kio_attach_terms(attach);
	struct rio_fabric fabric = kio_attach_fabric(attach);

	return attach->connections <= KIO_CONNECTIONS_MAX &&
	       rio_fabric_valid(&fabric) &&
	       (kio_is_zero(&terms, sizeof(terms)) || rio_terms_valid(&terms));
}

static int kio_attach_check(const struct kio_attach *attach)
{
	if (attach->version != KIO_API_VERSION)
		return -EPROTONOSUPPORT;
	if (attach->flags & ~KIO_ATTACH_ALL || !attach->origin ||
	    !kio_attach_wire_valid(attach) ||
	    !kio_timeout_valid(attach->rpc_timeout_ms) ||
	    !kio_timeout_valid(attach->timeout_ms) ||
	    (attach->idle_timeout_ms &&
	     !kio_timeout_valid(attach->idle_timeout_ms)) ||
	    (attach->peer_timeout_ms &&
	     !kio_timeout_valid(attach->peer_timeout_ms)))
		return -EINVAL;
	return 0;
}

static int kio_keys_check(const struct kio_keys *keys)
{
	if (keys->nr_keys > KIO_KEYS_MAX || keys->reserved)
		return -EINVAL;
	for (u32 i = 0; i < KIO_KEYS_MAX; i++) {
		const struct kio_key *key = &keys->keys[i];

		if (i < keys->nr_keys ? !key->id :
					!kio_is_zero(key, sizeof(*key)))
			return -EINVAL;
	}
	return 0;
}

static int kio_table_size_check(const struct kio_table *table)
{
	if (!table->nr_stores || !table->nr_chains || table->reserved)
		return -EINVAL;
	if (table->nr_stores > LAYOUT_STORES_MAX ||
	    table->nr_chains > LAYOUT_CHAINS_MAX ||
	    table->nr_paths > table->nr_stores * KIO_PATHS_MAX)
		return -E2BIG;
	return 0;
}

static int kio_size_check(u64 size)
{
	return size > LAYOUT_FILE_SIZE_MAX ? -EFBIG : 0;
}

static int kio_refresh_check(const struct kio_refresh *refresh)
{
	if (!refresh->inode || refresh->punches > refresh->generation ||
	    refresh->flags & ~(KIO_REFRESH_INVALIDATE | KIO_REFRESH_NOWAIT))
		return -EINVAL;
	return kio_size_check(refresh->size);
}

static int kio_punch_check(const struct kio_punch *punch)
{
	return punch->start < punch->end ? kio_size_check(punch->end) : -EINVAL;
}

static int kio_stat_check(const struct kio_stat *stat)
{
	if (stat->flags & ~(KIO_STAT_WRITEBACK | KIO_STAT_FLUSH) ||
	    stat->reserved)
		return -EINVAL;
	return 0;
}

static int kio_answer_check(const struct kio_upcall *upcall)
{
	if (upcall->error > 0 || upcall->error <= -KIO_ERESTARTSYS)
		return -EINVAL;
	return 0;
}

int kio_args_check(unsigned int cmd, const union kio_args *args)
{
	switch (cmd) {
	case KIO_IOC_ATTACH:
		return kio_attach_check(&args->attach);
	case KIO_IOC_SET_KEYS:
		return kio_keys_check(&args->keys);
	case KIO_IOC_SET_TABLE:
		return kio_table_size_check(&args->table);
	case KIO_IOC_OPEN:
		return kio_refresh_check(&args->open.file);
	case KIO_IOC_REFRESH:
		return kio_refresh_check(&args->refresh);
	case KIO_IOC_CUT:
		return kio_size_check(args->cut.size);
	case KIO_IOC_PUNCH:
		return kio_punch_check(&args->punch);
	case KIO_IOC_STAT:
		return kio_stat_check(&args->stat);
	case KIO_IOC_UPCALL_NEXT:
	case KIO_IOC_UPCALL_RESEND:
	case KIO_IOC_SAMPLE_RESET:
		return 0;
	case KIO_IOC_UPCALL_DONE:
		return kio_answer_check(&args->upcall);
	case KIO_IOC_COUNTERS:
		return args->counters.reserved ? -EINVAL : 0;
	case KIO_IOC_SAMPLE:
		return args->samples.reserved ? -EINVAL : 0;
	default:
		return -ENOTTY;
	}
}

static int kio_remote_check(const struct kio_address *remote)
{
	if (!remote->port)
		return -EINVAL;
	if (remote->family != KIO_AF_INET && remote->family != KIO_AF_INET6)
		return -EAFNOSUPPORT;
	return 0;
}

static int kio_store_check(const struct kio_store *store)
{
	if (!store->address.family)
		return 0;
	/* A greeting that expects no store would accept any. */
	if (kio_is_zero(store->uuid, sizeof(store->uuid)))
		return -EINVAL;
	return kio_remote_check(&store->address);
}

int kio_paths_check(const struct kio_path *paths, u32 nr_paths, u32 nr_stores)
{
	int err = 0;

	for (u32 i = 0; !err && i < nr_paths; i++) {
		const struct kio_path *path = &paths[i];

		if (path->store >= nr_stores || path->reserved ||
		    (i && path->store < path[-1].store) ||
		    (path->local.family &&
		     path->local.family != path->remote.family))
			return -EINVAL;
		if (i >= KIO_PATHS_MAX &&
		    path->store == path[-KIO_PATHS_MAX].store)
			return -E2BIG;
		err = kio_remote_check(&path->remote);
	}
	return err;
}

static int kio_chain_check(const struct kio_chain *chain, u32 nr_stores)
{
	if (!chain->nr_members || chain->nr_members > KIO_MEMBERS_MAX)
		return -EINVAL;
	for (u32 i = 0; i < chain->nr_members; i++) {
		if (chain->members[i] >= nr_stores)
			return -EINVAL;
		for (u32 j = 0; j < i; j++)
			if (chain->members[j] == chain->members[i])
				return -EINVAL;
	}
	return 0;
}

int kio_table_check(const struct kio_store *stores, u32 nr_stores,
		    const struct kio_chain *chains, u32 nr_chains)
{
	int err = 0;

	for (u32 i = 0; !err && i < nr_stores; i++)
		err = kio_store_check(&stores[i]);
	for (u32 i = 0; !err && i < nr_chains; i++)
		err = kio_chain_check(&chains[i], nr_stores);
	return err;
}

int kio_open_layout(const struct kio_open *open, u32 nr_chains,
		    struct layout *layout)
{
	*layout = (struct layout){
		.chunk_shift = open->chunk_shift,
		.nr_stripes = open->nr_stripes,
	};
	memcpy(layout->chains, open->chains,
	       min_t(u32, open->nr_stripes, LAYOUT_STRIPES_MAX) * sizeof(u32));
	return layout_valid(layout, nr_chains) ? 0 : -EINVAL;
}
