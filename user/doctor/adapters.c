// SPDX-License-Identifier: GPL-2.0
/*
 * This host's RDMA devices, their ports and GIDs.
 * A spare port is often down, so a bad one is a failure only if none is good. One
 * that the cluster needs also fails a path.
 */
#include <arpa/inet.h>
#include <glob.h>
#include <net/if.h>

#include "user/doctor/exam.h"
#include "user/rio/device.h"

#define GIDS_MAX 1024

struct port {
	char name[IBV_SYSFS_NAME_MAX + 16];
	const char *check;
	bool usable;
	struct error text;
};

struct ports {
	DECLARE_VECTOR(struct port) all;
	u32 nr_usable;
};

/* The GID that says most about a port. */
struct best_gid {
	char netdev[IF_NAMESIZE];
	char text[INET6_ADDRSTRLEN];
	enum ibv_gid_type type;
	bool routable;
};

static void find_gid(struct ibv_context *verbs, u32 number,
		     const struct ibv_port_attr *attr, struct best_gid *best)
{
	int best_rank = -1;

	*best = (struct best_gid){ .netdev = "its interface", .text = "none" };
	for (int i = 0; i < min_t(int, attr->gid_tbl_len, GIDS_MAX); i++) {
		struct ibv_gid_entry entry;
		struct in6_addr ip;
		int rank;

		if (ibv_query_gid_ex(verbs, number, i, &entry, 0))
			continue;
		memcpy(&ip, entry.gid.raw, sizeof(ip));
		rank = 4 * !IN6_IS_ADDR_LINKLOCAL(&ip) +
		       2 * (entry.gid_type == IBV_GID_TYPE_ROCE_V2) +
		       !!IN6_IS_ADDR_V4MAPPED(&ip);
		if (rank <= best_rank)
			continue;
		best_rank = rank;
		best->type = entry.gid_type;
		best->routable = !IN6_IS_ADDR_LINKLOCAL(&ip);
		inet_ntop(AF_INET6, &ip, best->text, sizeof(best->text));
		if_indextoname(entry.ndev_ifindex, best->netdev);
	}
}

static void describe_inactive(struct port *port,
			      const struct ibv_port_attr *attr,
			      const struct best_gid *gid)
{
	if (attr->link_layer == IBV_LINK_LAYER_ETHERNET)
		error_set(
			&port->text, 0,
			"the port is down; bring %s up with \"ip link set\", and check the cable and the switch",
			gid->netdev);
	else if (attr->state == IBV_PORT_DOWN)
		error_set(&port->text, 0,
			  "the port is down; check the cable and the switch");
	else
		error_set(
			&port->text, 0,
			"the link is up, but no subnet manager has made the port active; start one on the fabric, such as opensm");
}

static void judge_port(struct ibv_context *verbs, u32 number, struct port *port)
{
	struct ibv_port_attr attr;
	struct best_gid gid;
	int ret = ibv_query_port(verbs, number, &attr);

	if (ret) {
		error_set(&port->text, 0, "cannot be queried (%s); see dmesg",
			  strerror(ret));
		return;
	}
	find_gid(verbs, number, &attr, &gid);
	if (attr.state != IBV_PORT_ACTIVE &&
	    attr.state != IBV_PORT_ACTIVE_DEFER) {
		describe_inactive(port, &attr, &gid);
		return;
	}
	port->usable = true;
	if (verbs->device->transport_type == IBV_TRANSPORT_IWARP) {
		error_set(&port->text, 0, "active, iWARP");
	} else if (attr.link_layer != IBV_LINK_LAYER_ETHERNET) {
		error_set(&port->text, 0, "active, InfiniBand, MTU %u, GID %s",
			  128U << attr.active_mtu, gid.text);
	} else if (gid.routable) {
		error_set(&port->text, 0,
			  "active, RoCE v%u on %s, RDMA MTU %u, GID %s",
			  gid.type == IBV_GID_TYPE_ROCE_V2 ? 2 : 1, gid.netdev,
			  128U << attr.active_mtu, gid.text);
	} else {
		port->usable = false;
		port->check = "gid";
		error_set(
			&port->text, 0,
			"no GID but link-local ones, since %s has no IP address; give it one with \"ip address add\"",
			gid.netdev);
	}
}

static void add_port(struct ports *ports, const struct port *port)
{
	if (!vector_push(&ports->all, port))
		ports->nr_usable += port->usable;
}

static void judge_device(struct ibv_device *device, struct ports *ports)
{
	struct ibv_context *verbs = ibv_open_device(device);
	const char *name = ibv_get_device_name(device);
	struct ibv_device_attr attr = {};
	int ret = verbs ? ibv_query_device(verbs, &attr) : errno ?: EIO;
	struct port port = { .check = "device" };

	snprintf(port.name, sizeof(port.name), "%s", name);
	port.usable = !ret;
	if (ret) {
		error_set(
			&port.text, 0,
			"cannot be opened (%s); check the permissions in /dev/infiniband, and in a container pass that directory in",
			strerror(ret));
	} else {
		error_set(&port.text, 0, "vendor 0x%x, part %u%s%s",
			  attr.vendor_id, attr.vendor_part_id,
			  *attr.fw_ver ? ", firmware " : "", attr.fw_ver);
	}
	vector_push(&ports->all, &port);
	for (u32 number = 1; !ret && number <= attr.phys_port_cnt; number++) {
		port = (struct port){ .check = "port" };
		snprintf(port.name, sizeof(port.name), "%s/%u", name, number);
		judge_port(verbs, number, &port);
		add_port(ports, &port);
	}
	if (verbs)
		ibv_close_device(verbs);
}

static void report_no_device(struct exam *exam)
{
	glob_t found;

	if (!glob("/sys/class/infiniband/*", 0, NULL, &found))
		exam_fail(
			exam, "device", basename(found.gl_pathv[0]),
			"the kernel has this RDMA device, and libibverbs does not find it; install ibverbs-providers, run \"modprobe ib_uverbs\", and in a container pass /dev/infiniband in");
	else
		exam_fail(
			exam, "device", "RDMA",
			"%s. A cluster on this host alone needs none if its servers are at 127.0.0.1",
			RIO_NO_DEVICE);
	globfree(&found);
}

static void examine_connection_manager(struct exam *exam)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();

	if (channel)
		rdma_destroy_event_channel(channel);
	else
		exam_fail(
			exam, "device", "/dev/infiniband/rdma_cm",
			"cannot be opened (%m); run \"modprobe rdma_ucm\", and check the file's permissions");
}

void examine_adapters(struct exam *exam)
{
	struct ibv_device **devices;
	struct ports ports = {};
	enum finding_level level;

	if (!exam->needs_rdma) {
		exam_ok(exam, "device", "RDMA",
			"servers on loopback addresses need no device");
		return;
	}
	devices = rio_host_has_device() ? ibv_get_device_list(NULL) : NULL;
	if (!devices) {
		report_no_device(exam);
		return;
	}
	for (size_t i = 0; devices[i]; i++)
		judge_device(devices[i], &ports);
	ibv_free_device_list(devices);

	level = ports.nr_usable ? FINDING_WARNING : FINDING_FAILURE;
	vector_for_each(port, &ports.all)
		findings_add(&exam->findings, port->usable ? FINDING_OK : level,
			     port->check, port->name, "%s", port->text.text);
	free(ports.all.at);
	examine_connection_manager(exam);
}
