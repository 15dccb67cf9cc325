// SPDX-License-Identifier: GPL-2.0
/*
 * A call is counted in its own peer, under the lock that ends it anyway. Only a
 * reader adds a server's peers up, locking one at a time.
 */
#include "kio/rpc/sample.h"

#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "proto/kio/load.h"
#include "proto/kio/state.h"
#include "proto/meter/meter.h"

/* One server, while its peers are added up. */
struct kio_survey {
	u32 nr_paths;
	struct rio_load loads[KIO_PATHS_MAX];
	struct kio_sample samples[KIO_PATHS_MAX];
};

void kio_sample_end(const struct kio_call *call)
{
	struct kio_session *session = call->peer->session;
	u8 op;
	s64 ns;

	lockdep_assert_held(&call->peer->lock);
	if (call->err || call->response->status ||
	    call->tx.path >= session->nr_tallies)
		return;
	op = meter_op_of(le32_to_cpu(call->request->type));
	/* It may have begun on a CPU whose clock is a little ahead. */
	ns = local_clock() - call->submitted_ns;
	meter_note(&session->tallies[call->tx.path].meters[op],
		   max_t(s64, ns, 0), call->data.iter.bi_size);
}

static void kio_tallies_grow(struct kio_peer *peer, u32 nr)
	__must_hold(&peer->lock)
{
	struct kio_session *session = peer->session;
	struct kio_tally *tallies;

	spin_unlock_bh(&peer->lock);
	tallies = kcalloc(nr, sizeof(*tallies), GFP_NOIO | __GFP_NOWARN);
	spin_lock_bh(&peer->lock);
	if (!tallies)
		return;
	for (u32 i = 0; i < session->nr_tallies; i++)
		tallies[i] = session->tallies[i];
	kfree(session->tallies);
	session->tallies = tallies;
	session->nr_tallies = nr;
}

void kio_sample_prepare(struct kio_peer *peer, const struct rio_chan_attr *attr)
{
	struct kio_session *session = peer->session;
	u32 nr = max(attr->nr_routes, 1U);

	if (nr > session->nr_tallies)
		kio_tallies_grow(peer, nr);
	for (u32 i = 0; i < min(nr, session->nr_tallies); i++)
		session->tallies[i].route =
			attr->nr_routes ?
				attr->routes[i] :
				(struct rio_route){ .remote = peer->addr };
}

static void kio_address_set(struct kio_address *to, const union rio_addr *addr)
{
	*to = (struct kio_address){ .family = addr->sa.sa_family };
	if (to->family == AF_INET) {
		to->port = ntohs(addr->in.sin_port);
		memcpy(to->ip, &addr->in.sin_addr, sizeof(addr->in.sin_addr));
	} else if (to->family == AF_INET6) {
		to->port = ntohs(addr->in6.sin6_port);
		to->scope_id = addr->in6.sin6_scope_id;
		memcpy(to->ip, &addr->in6.sin6_addr, sizeof(to->ip));
	}
}

/* Not by peer->silent, which is kept only where there are replicas to turn to. */
static enum kio_server_state kio_peer_standing(const struct kio_peer *peer,
					       u32 oldest_call_ms)
{
	struct rio_vitals vitals;

	if (peer->state != KIO_PEER_READY)
		return kio_state_unready(peer->down, peer->nr_calls);
	rio_chan_vitals(peer->chan, &vitals);
	return kio_state_ready(oldest_call_ms,
			       jiffies64_to_msecs(get_jiffies_64() -
						  vitals.heard_at));
}

static u32 kio_call_age_ms(const struct kio_call *call)
{
	return call ? jiffies_to_msecs(jiffies - call->submitted_at) : 0;
}

static u32 kio_peer_oldest_call_ms(struct kio_peer *peer)
{
	const struct kio_session *session = peer->session;
	const struct kio_call *first;
	u32 oldest, tag;

	first = list_first_entry_or_null(&peer->backlog, struct kio_call, node);
	oldest = kio_call_age_ms(first);
	for_each_set_bit(tag, session->tags_used, session->nr_tags)
		oldest = max(oldest, kio_call_age_ms(session->calls[tag]));
	return oldest;
}

static void kio_survey_path(struct kio_survey *survey, struct kio_peer *peer,
			    u32 path)
{
	const struct kio_tally *tally = &peer->session->tallies[path];
	struct kio_sample *sample = &survey->samples[path];
	bool first = path == survey->nr_paths;

	if (first) {
		survey->nr_paths++;
		memset(sample, 0, sizeof(*sample));
		survey->loads[path] = (struct rio_load){};
		sample->path = path;
		kio_address_set(&sample->server, &peer->addr);
	}
	/* A peer without a channel may have the routes of an older table. */
	if (first || peer->chan) {
		kio_address_set(&sample->local, &tally->route.local);
		kio_address_set(&sample->remote, &tally->route.remote);
	}
	for (u32 op = 0; op < KIO_METER_OPS; op++)
		meter_add(&sample->meters[op], &tally->meters[op]);
	if (peer->chan)
		rio_chan_add_load(peer->chan, path, &survey->loads[path]);
}

static void kio_survey_peer(struct kio_survey *survey, struct kio_peer *peer)
{
	struct kio_sample *first = survey->samples;

	spin_lock_bh(&peer->lock);
	if (peer->session && peer->session->nr_tallies) {
		u32 oldest_ms = kio_peer_oldest_call_ms(peer);

		for (u32 i = 0; i < peer->session->nr_tallies; i++)
			kio_survey_path(survey, peer, i);
		kio_state_add(first, kio_peer_standing(peer, oldest_ms),
			      peer->outcome_ns);
		first->requests += peer->nr_calls;
		first->oldest_request_ms = max(first->oldest_request_ms,
					       oldest_ms);
	}
	spin_unlock_bh(&peer->lock);
}

static u32 kio_server_nr_paths(struct kio_server *server)
{
	const struct kio_ways *ways;

	guard(rcu)();
	ways = rcu_dereference(server->ways);
	return ways ? ways->nr : 1;
}

static void kio_survey_server(struct kio_survey *survey,
			      struct kio_server *server)
{
	u32 nr_in_table = kio_server_nr_paths(server);

	survey->nr_paths = 0;
	for (u32 i = 0; i < server->nr_peers; i++)
		kio_survey_peer(survey, &server->peers[i]);
	for (u32 i = 0; i < survey->nr_paths; i++) {
		struct kio_sample *sample = &survey->samples[i];

		sample->load = kio_load_encode(&survey->loads[i]);
		if (i >= nr_in_table && !sample->load.nr_conns)
			sample->server = (struct kio_address){};
	}
}

/*
 * No server leaves the list, so the mutex is held only to step. A fault on the
 * caller's buffer may need a new table, which takes it.
 */
static struct kio_server *kio_server_after(struct kio_cluster *cluster,
					   struct kio_server *server)
{
	struct list_head *next;

	mutex_lock(&cluster->mutex);
	next = server ? server->node.next : cluster->servers.next;
	mutex_unlock(&cluster->mutex);
	if (next == &cluster->servers)
		return NULL;
	return list_entry(next, struct kio_server, node);
}

static int kio_survey_all(struct kio_survey *survey,
			  struct kio_cluster *cluster,
			  struct kio_sample __user *to, u32 room)
{
	struct kio_server *server = NULL;
	u32 nr = 0;

	while ((server = kio_server_after(cluster, server))) {
		if (fatal_signal_pending(current))
			return -EINTR;
		kio_survey_server(survey, server);
		for (u32 i = 0; i < survey->nr_paths; i++, nr++)
			if (nr < room &&
			    copy_to_user(&to[nr], &survey->samples[i],
					 sizeof(*to)))
				return -EFAULT;
		cond_resched();
	}
	return nr;
}

int kio_cluster_sample(struct kio_cluster *cluster,
		       struct kio_sample __user *to, u32 room)
{
	struct kio_survey *survey = kvmalloc(sizeof(*survey), GFP_KERNEL);
	int ret;

	if (!survey)
		return -ENOMEM;
	ret = kio_survey_all(survey, cluster, to, room);
	kvfree(survey);
	return ret;
}

static void kio_peer_reset_meters(struct kio_peer *peer)
{
	struct kio_session *session;

	spin_lock_bh(&peer->lock);
	session = peer->session;
	for (u32 i = 0; session && i < session->nr_tallies; i++)
		memset(session->tallies[i].meters, 0,
		       sizeof(session->tallies[i].meters));
	spin_unlock_bh(&peer->lock);
}

void kio_cluster_reset_meters(struct kio_cluster *cluster)
{
	struct kio_server *server = NULL;

	while ((server = kio_server_after(cluster, server))) {
		for (u32 i = 0; i < server->nr_peers; i++)
			kio_peer_reset_meters(&server->peers[i]);
		cond_resched();
	}
}
