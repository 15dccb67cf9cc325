// SPDX-License-Identifier: GPL-2.0
/*
 * A door is a Unix socket that is named after an address of a listener. Whoever
 * connects to it knocks until its offer has come, and is then a request as any.
 */
#include <ifaddrs.h>
#include <stdlib.h>
#include <unistd.h>

#include "user/rio/local.h"
#include "user/util/log.h"

#define RIO_DOOR_BACKLOG 1024
#define RIO_DOORS_MAX 64U
#define RIO_KNOCKS_MAX 16U
#define RIO_DOOR_PAUSE_MS 250

struct rio_door {
	struct list_head link;
	struct rio_listener *listener;
	struct addr addr;
	struct rio_watch watch;
	struct rio_timer pause; /* while no descriptor is to be had */
	struct list_head knocks; /* oldest first */
	u32 nr_knocks;
};

struct rio_knock {
	struct list_head link;
	struct rio_door *door;
	struct addr peer;
	struct rio_watch watch;
	struct rio_timer deadline;
};

socklen_t rio_door_name(struct sockaddr_un *name, const struct addr *addr)
{
	size_t len;
	const u8 *ip = addr_ip(addr, &len);

	static_assert(sizeof(name->sun_path) >= RIO_LOCAL_NAME_MAX);
	name->sun_family = AF_UNIX;
	return offsetof(struct sockaddr_un, sun_path) +
	       rio_local_name(name->sun_path, ip, len, addr_port(addr));
}

bool rio_door_visitor(const struct sockaddr_un *name, socklen_t len,
		      struct addr *end)
{
	if (len != offsetof(struct sockaddr_un, sun_path) +
			    RIO_LOCAL_AUTO_NAME_LEN ||
	    name->sun_path[0])
		return false;
	*end = (struct addr){ .in6.sin6_family = AF_INET6 };
	rio_local_own_ip(end->in6.sin6_addr.s6_addr, name->sun_path);
	return true;
}

/* Returns its socket. */
static int rio_knock_end(struct rio_knock *knock)
{
	int sock = knock->watch.fd;

	rio_watch_del(knock->door->listener->loop, &knock->watch);
	rio_timer_stop(&knock->deadline);
	list_del_init(&knock->link);
	knock->door->nr_knocks--;
	free(knock);
	return sock;
}

static void rio_knock_expired(struct rio_timer *timer)
{
	close(rio_knock_end(container_of(timer, struct rio_knock, deadline)));
}

static void rio_knock_ready(struct rio_watch *watch)
{
	struct rio_knock *knock = container_of(watch, struct rio_knock, watch);
	struct rio_listener *listener = knock->door->listener;
	struct rio_request request = {
		.own_end = knock->door->addr,
		.peer = knock->peer,
	};
	struct rio_wire_local offer = {};
	ssize_t len = recv(watch->fd, &offer, sizeof(offer), MSG_TRUNC);

	if (len < 0 && errno == EAGAIN)
		return;
	request.sock = rio_knock_end(knock);
	request.from_kernel = offer.step == RIO_LOCAL_CONNECT_KERNEL;
	memcpy(request.ticket, offer.ticket, sizeof(request.ticket));
	if (len <= 0)
		close(request.sock);
	else if (!rio_local_valid(&offer, len) ||
		 (!request.from_kernel &&
		  offer.step != RIO_LOCAL_CONNECT_PROCESS))
		rio_request_reject(&request, RIO_REJECT_INVALID,
				   "it speaks another protocol");
	else if (rio_request_check(listener->loop, &request, offer.data,
				   offer.len, true))
		rio_listener_take(listener, &request);
}

static struct rio_knock *rio_oldest_knock(struct rio_door *door)
{
	return list_first_entry_or_null(&door->knocks, struct rio_knock, link);
}

static void rio_knock_begin(struct rio_door *door, int sock,
			    const struct addr *peer)
{
	struct rio_knock *knock = calloc(1, sizeof(*knock));
	struct rio_loop *loop = door->listener->loop;

	if (knock)
		knock->watch = (struct rio_watch){ sock, rio_knock_ready };
	if (!knock || rio_watch_add(loop, &knock->watch)) {
		free(knock);
		close(sock);
		return;
	}
	knock->door = door;
	knock->peer = *peer;
	knock->deadline.fire = rio_knock_expired;
	rio_timer_start(loop, &knock->deadline,
			loop->config.connect_timeout_ms);
	list_add_tail(&knock->link, &door->knocks);
	if (++door->nr_knocks > RIO_KNOCKS_MAX)
		close(rio_knock_end(rio_oldest_knock(door)));
}

static void rio_door_reopen(struct rio_timer *timer)
{
	struct rio_door *door = container_of(timer, struct rio_door, pause);

	if (rio_watch_add(door->listener->loop, &door->watch))
		rio_timer_start(door->listener->loop, timer, RIO_DOOR_PAUSE_MS);
}

static void rio_door_ready(struct rio_watch *watch)
{
	struct rio_door *door = container_of(watch, struct rio_door, watch);
	struct sockaddr_un name;
	socklen_t len = sizeof(name);
	struct addr peer;
	int sock = accept4(watch->fd, (struct sockaddr *)&name, &len,
			   SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (sock >= 0 && rio_door_visitor(&name, len, &peer)) {
		rio_knock_begin(door, sock, &peer);
	} else if (sock >= 0) {
		close(sock);
	} else if (errno != EAGAIN && errno != ECONNABORTED) {
		log_warn_ratelimited("cannot take a local link: %m");
		rio_watch_del(door->listener->loop, watch);
		rio_timer_start(door->listener->loop, &door->pause,
				RIO_DOOR_PAUSE_MS);
	}
}

static int rio_door_open(struct rio_listener *listener, const struct addr *addr)
{
	struct rio_door *door = calloc(1, sizeof(*door));
	struct sockaddr_un name;
	socklen_t len = rio_door_name(&name, addr);
	int sock;

	if (!door)
		return -ENOMEM;
	sock = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC,
		      0);
	door->listener = listener;
	door->addr = *addr;
	door->watch = (struct rio_watch){ sock, rio_door_ready };
	door->pause.fire = rio_door_reopen;
	INIT_LIST_HEAD(&door->knocks);
	list_add(&door->link, &listener->doors);
	if (sock < 0 || bind(sock, (struct sockaddr *)&name, len) ||
	    listen(sock, RIO_DOOR_BACKLOG))
		return -errno;
	return rio_watch_add(listener->loop, &door->watch);
}

static bool rio_has_door(struct rio_listener *listener, const struct addr *addr)
{
	struct rio_door *door;

	list_for_each_entry(door, &listener->doors, link)
		if (addr_same_ip(&door->addr, addr))
			break;
	return door;
}

/* No name stands for "any", since a stranger could take the exact one. */
int rio_doors_open(struct rio_listener *listener)
{
	struct ifaddrs *all;
	u32 nr_doors = 0;
	int ret = 0;

	if (!addr_is_any(&listener->addr))
		return addr_is_ours(&listener->addr) ?
			       rio_door_open(listener, &listener->addr) :
			       0;
	if (getifaddrs(&all))
		return -errno;
	for (struct ifaddrs *at = all; at && !ret && nr_doors < RIO_DOORS_MAX;
	     at = at->ifa_next) {
		struct addr addr;

		if (!at->ifa_addr ||
		    at->ifa_addr->sa_family != listener->addr.sa.sa_family ||
		    addr_from_sockaddr(&addr, at->ifa_addr) ||
		    rio_has_door(listener, &addr))
			continue;
		addr_set_port(&addr, addr_port(&listener->addr));
		ret = rio_door_open(listener, &addr);
		nr_doors++;
	}
	freeifaddrs(all);
	return ret;
}

void rio_doors_close(struct rio_listener *listener)
{
	struct rio_door *door, *next;

	list_for_each_entry_safe(door, next, &listener->doors, link) {
		while (door->nr_knocks)
			close(rio_knock_end(rio_oldest_knock(door)));
		rio_timer_stop(&door->pause);
		if (door->watch.fd >= 0) {
			rio_watch_del(listener->loop, &door->watch);
			close(door->watch.fd);
		}
		list_del_init(&door->link);
		free(door);
	}
}
