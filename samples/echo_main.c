// SPDX-License-Identifier: GPL-2.0
/* rio_echo's parameters. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/if.h>
#include <linux/inet.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <net/net_namespace.h>

#include "samples/echo.h"

#define ECHO_SIZES_MAX 64
#define ECHO_COUNT_MAX 10000000
#define ECHO_DEPTH_MAX 256

static char *listen;
module_param(listen, charp, 0444);
MODULE_PARM_DESC(listen, "Serve echoes on IP:PORT or [IPv6]:PORT");

static char *connect;
module_param(connect, charp, 0444);
MODULE_PARM_DESC(connect,
		 "Check echoes from IP:PORT or [IPv6]:PORT; + joins several");

static char *size[ECHO_SIZES_MAX] = { "4096" };
static unsigned int nr_sizes = 1;
module_param_array(size, charp, &nr_sizes, 0444);
MODULE_PARM_DESC(size,
		 "Bytes per message, header included: 24 to 8M; or a list");

static unsigned int count = 1;
module_param(count, uint, 0444);
MODULE_PARM_DESC(count, "Messages of each size");

static unsigned int depth = 4;
module_param(depth, uint, 0444);
MODULE_PARM_DESC(depth, "Messages in flight, 1 to 256");

static unsigned int offset;
module_param(offset, uint, 0444);
MODULE_PARM_DESC(offset, "Where a body starts in its first page");

static char *layout = "vmalloc";
module_param(layout, charp, 0444);
MODULE_PARM_DESC(layout, "A body's memory: vmalloc, pages or gaps");

static char *wire = "auto";
module_param(wire, charp, 0444);
MODULE_PARM_DESC(wire, "The protocol: auto, or v1 to offer nothing more");

static const char *const echo_layouts[] = {
	[ECHO_VMALLOC] = "vmalloc",
	[ECHO_PAGES] = "pages",
	[ECHO_GAPS] = "gaps",
};

static int __init echo_parse_addr(const char *text,
				  struct sockaddr_storage *addr)
{
	char copy[INET6_ADDRSTRLEN + IFNAMSIZ + sizeof("[%]:65535")];
	char *host = copy;
	char *port;

	if (strscpy(copy, text, sizeof(copy)) < 0)
		goto bad;
	port = strrchr(copy, ':');
	if (!port || port == copy)
		goto bad;
	if (*host == '[' && port[-1] == ']') {
		host++;
		port[-1] = '\0';
	}
	*port++ = '\0';
	if (!inet_pton_with_scope(&init_net, AF_UNSPEC, host, port, addr))
		return 0;
bad:
	pr_err("'%s' is neither IP:PORT nor [IPv6]:PORT\n", text);
	return -EINVAL;
}

static int __init echo_parse_size(const char *text, unsigned int *bytes)
{
	char *unit;
	u64 value = memparse(text, &unit);

	if ((*unit && strcasecmp(unit, "iB") && strcasecmp(unit, "B")) ||
	    value < RIO_MSG_HDR_SIZE || value > RIO_MSG_MAX) {
		pr_err("size=%s is not a size from 24 bytes to 8M\n", text);
		return -EINVAL;
	}
	*bytes = value;
	return 0;
}

static int __init echo_parse_routes(struct echo_run *run)
{
	char *copy __free(kfree) = kstrdup(connect, GFP_KERNEL);
	struct sockaddr_storage addr = {};
	char *rest = copy;

	if (!copy)
		return -ENOMEM;
	while (rest) {
		if (run->nr_routes == ECHO_ROUTES_MAX) {
			pr_err("connect= takes at most %d addresses\n",
			       ECHO_ROUTES_MAX);
			return -EINVAL;
		}
		if (echo_parse_addr(strsep(&rest, "+"), &addr))
			return -EINVAL;
		memcpy(&run->routes[run->nr_routes++].remote, &addr,
		       sizeof(union rio_addr));
	}
	return 0;
}

static int __init echo_connect(const struct rio_terms *terms)
{
	unsigned int sizes[ECHO_SIZES_MAX];
	struct echo_run run = {
		.sizes = sizes,
		.nr_sizes = nr_sizes,
		.count = count,
		.depth = depth,
		.offset = offset,
		.terms = *terms,
	};
	int err;

	err = match_string(echo_layouts, ARRAY_SIZE(echo_layouts), layout);
	if (err < 0) {
		pr_err("layout=%s is not vmalloc, pages or gaps\n", layout);
		return err;
	}
	run.layout = err;

	if (!count || count > ECHO_COUNT_MAX || !depth ||
	    depth > ECHO_DEPTH_MAX || offset >= PAGE_SIZE) {
		pr_err("count is 1 to %d, depth 1 to %d, and offset below %lu\n",
		       ECHO_COUNT_MAX, ECHO_DEPTH_MAX, PAGE_SIZE);
		return -EINVAL;
	}

	err = echo_parse_routes(&run);
	for (unsigned int i = 0; !err && i < nr_sizes; i++)
		err = echo_parse_size(size[i], &sizes[i]);
	return err ?: echo_client_run(&run);
}

static int __init echo_init(void)
{
	struct sockaddr_storage addr = {};
	struct rio_terms terms = RIO_TERMS_DEFAULT;
	int err = 0;

	if (!strcasecmp(wire, "v1")) {
		terms = RIO_TERMS_V1(RIO_DEPTH_DEFAULT);
	} else if (strcasecmp(wire, "auto")) {
		pr_err("wire=%s is not auto or v1\n", wire);
		return -EINVAL;
	}
	if (!listen && !connect) {
		pr_err("give listen=IP:PORT, connect=IP:PORT or both\n");
		return -EINVAL;
	}
	if (listen)
		err = echo_parse_addr(listen, &addr) ?:
			      echo_server_start((struct sockaddr *)&addr,
						&terms);
	if (!err && connect)
		err = echo_connect(&terms);
	if (err)
		echo_server_stop();
	return err;
}

static void __exit echo_exit(void)
{
	echo_server_stop();
}

module_init(echo_init);
module_exit(echo_exit);

MODULE_DESCRIPTION("Example client of the riofs transport");
MODULE_IMPORT_NS(RIOFS_RIO);
MODULE_LICENSE("GPL");
