// SPDX-License-Identifier: GPL-2.0
/*
 * A local link's life. We connect to the Unix socket that is named after the
 * listener's address, and send it our offer and a ticket for /dev/rio. After its
 * answer the socket only tells each side that the other has gone.
 */
#include <linux/net.h>
#include <linux/random.h>
#include <linux/sched/mm.h>
#include <linux/un.h>
#include <linux/vmalloc.h>
#include <net/addrconf.h>
#include <net/route.h>
#include <net/sock.h>

#include "rio/local/local.h"

/* Any user can name a socket after another host. */
bool rio_local_is_ours(struct net *net, const union rio_addr *addr)
{
	if (addr->sa.sa_family == AF_INET)
		return inet_addr_type(net, addr->in.sin_addr.s_addr) ==
		       RTN_LOCAL;
	return IS_ENABLED(CONFIG_IPV6) &&
	       ipv6_chk_addr(net, &addr->in6.sin6_addr, NULL, 0);
}

static void rio_local_free(struct kref *ref)
{
	struct rio_local *local = container_of(ref, struct rio_local, ref);

	vfree(local->shared);
	kvfree(local->windows);
	kfree(local);
	atomic_dec(&rio_live_objects);
}

void rio_local_put(struct rio_local *local)
{
	kref_put(&local->ref, rio_local_free);
}

static void rio_local_take_answer(struct rio_local *local,
				  const struct rio_wire_local *answer, int len)
{
	bool valid = !local->accepted && rio_local_valid(answer, len);

	if (valid && answer->step == RIO_LOCAL_ACCEPT) {
		local->accepted = true;
		rio_conn_established(local->conn, answer->data, answer->len);
	} else if (valid && answer->step == RIO_LOCAL_REJECT) {
		rio_conn_rejected(local->conn, answer->data, answer->len);
	} else {
		rio_conn_abort(local->conn, -EPROTO,
			       "its socket speaks another protocol");
	}
}

static void rio_local_sock_work(struct work_struct *work)
{
	struct rio_local *local = container_of(work, struct rio_local,
					       sock_work);
	struct rio_wire_local answer;
	int len;

	while (!rio_conn_aborted(local->conn)) {
		struct kvec vec = { &answer, sizeof(answer) };
		struct msghdr msg = {};

		len = kernel_recvmsg(local->sock, &msg, &vec, 1, sizeof(answer),
				     MSG_DONTWAIT);
		if (len == -EAGAIN)
			return;
		if (len > 0) {
			rio_local_take_answer(local, &answer, len);
			continue;
		}
		/* What it has sent until now still counts. */
		rio_local_receive(local);
		rio_conn_abort(local->conn, -ECONNRESET,
			       "the peer disconnected");
	}
}

static int rio_local_sock_woken(wait_queue_entry_t *wait, unsigned int mode,
				int flags, void *key)
{
	struct rio_local *local = container_of(wait, struct rio_local,
					       sock_wait);

	queue_work(rio_wq, &local->sock_work);
	return 0;
}

struct rio_local *rio_local_alloc(struct rio_conn *conn,
				  const struct rcore_link_attr *attr)
{
	struct rio_local *local =
		rcore_or_null(kzalloc(sizeof(*local), GFP_KERNEL));

	if (!local)
		return NULL;
	atomic_inc(&rio_live_objects);
	kref_init(&local->ref);
	init_waitqueue_head(&local->bell);
	init_rwsem(&local->users);
	init_waitqueue_func_entry(&local->sock_wait, rio_local_sock_woken);
	INIT_WORK(&local->sock_work, rio_local_sock_work);
	INIT_LIST_HEAD(&local->unattached);
	local->conn = conn;
	local->frame_size = attr->buffer_size;
	local->nr_recvs = attr->nr_recvs;
	local->shared = rcore_or_null(vmalloc_user(sizeof(*local->shared)));
	local->frames = rcore_or_null(kvmalloc_array(attr->nr_recvs,
						     attr->buffer_size,
						     GFP_KERNEL));
	local->free_recvs =
		rcore_or_null(kcalloc(attr->nr_recvs, sizeof(u32), GFP_KERNEL));
	if (!local->shared || !local->frames || !local->free_recvs ||
	    rio_local_windows_create(local, attr->nr_windows)) {
		rio_local_destroy(local);
		return NULL;
	}
	for (u32 i = 0; i < attr->nr_recvs; i++)
		rio_local_recv_post(local, i);
	rio_rings_init(&local->rings, local->shared, true);
	rio_ring_ask_for_bell(&local->rings, true);
	return local;
}

static int rio_local_name_own_end(struct rio_local *local)
{
	struct sockaddr_un name = { .sun_family = AF_UNIX };
	int err = kernel_bind(local->sock, (void *)&name,
			      sizeof(name.sun_family));

	if (!err)
		err = kernel_getsockname(local->sock, (struct sockaddr *)&name);
	if (err < 0)
		return err;
	local->own_end.sin6_family = AF_INET6;
	rio_local_own_ip(local->own_end.sin6_addr.s6_addr, name.sun_path);
	return 0;
}

static int rio_local_dial(struct rio_local *local)
{
	const union rio_addr *peer = &local->conn->peer;
	struct sockaddr_un name = { .sun_family = AF_UNIX };
	u32 len;

	if (peer->sa.sa_family == AF_INET)
		len = rio_local_name(name.sun_path, &peer->in.sin_addr,
				     sizeof(peer->in.sin_addr),
				     ntohs(peer->in.sin_port));
	else
		len = rio_local_name(name.sun_path, &peer->in6.sin6_addr,
				     sizeof(peer->in6.sin6_addr),
				     ntohs(peer->in6.sin6_port));
	return kernel_connect(local->sock, (void *)&name,
			      offsetof(struct sockaddr_un, sun_path) + len,
			      O_NONBLOCK);
}

static int rio_local_send_offer(struct rio_local *local, const void *data,
				u8 len)
{
	struct msghdr msg = { .msg_flags = MSG_DONTWAIT | MSG_NOSIGNAL };
	struct rio_wire_local offer;
	struct kvec vec = { &offer, sizeof(offer) };

	get_random_bytes(local->ticket, sizeof(local->ticket));
	rio_local_dev_offer(local);
	rio_local_encode(&offer, RIO_LOCAL_CONNECT_KERNEL, data, len);
	memcpy(offer.ticket, local->ticket, sizeof(offer.ticket));
	return min(kernel_sendmsg(local->sock, &msg, &vec, 1, sizeof(offer)),
		   0);
}

void rio_local_connect(struct rio_local *local, struct net *net,
		       const void *data, u8 len)
{
	struct socket *sock;
	int err;

	err = sock_create_kern(net, AF_UNIX, SOCK_SEQPACKET, 0, &sock);
	if (!err) {
		local->sock = sock;
		err = rio_local_name_own_end(local) ?:
			      rio_local_dial(local) ?:
			      rio_local_send_offer(local, data, len);
		add_wait_queue(sk_sleep(sock->sk), &local->sock_wait);
	}
	if (err)
		rio_conn_abort(local->conn, err,
			       "nobody is listening on this host");
	else
		queue_work(rio_wq, &local->sock_work);
}

void rio_local_ends(const struct rio_local *local, struct sockaddr_storage *own,
		    struct sockaddr_storage *peer)
{
	memcpy(own, &local->own_end, sizeof(local->own_end));
	memcpy(peer, &local->conn->peer, sizeof(local->conn->peer));
}

/* The listener may keep the rings, and they then lead nowhere. */
void rio_local_destroy(struct rio_local *local)
{
	rio_local_dev_withdraw(local);
	if (local->sock) {
		remove_wait_queue(sk_sleep(local->sock->sk), &local->sock_wait);
		cancel_work_sync(&local->sock_work);
		sock_release(local->sock);
	}
	down_write(&local->users);
	local->conn = NULL;
	up_write(&local->users);
	rio_local_windows_revoke(local);
	kvfree(local->frames);
	kfree(local->free_recvs);
	rio_local_put(local);
}
