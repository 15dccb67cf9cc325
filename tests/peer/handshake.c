// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "handshake.h"
#include "options.h"
#include "report.h"

#define RETRY_COUNT 5
#define RESOLVE_MS 5000
#define SIW_ACCEPT_MS 200

/* Sets one field of the private data, or cuts the data short. */
static const struct bad_hello {
	const char *name;
	enum {
		SET,
		CUT,
		NO_READS
	} how;
	uint32_t offset, value;
} bad_hellos[] = {
	{ "connect-magic", SET, HELLO_MAGIC, MAGIC + 1 },
	{ "connect-version-0", SET, HELLO_VERSION, 0 },
	{ "connect-version-2", SET, HELLO_VERSION, 2 },
	{ "connect-depth-0", SET, HELLO_DEPTH, 0 },
	{ "connect-depth-1", SET, HELLO_DEPTH, 1 },
	{ "connect-depth-129", SET, HELLO_DEPTH, DEPTH_ACCEPTED + 1 },
	{ "connect-depth-wraps", SET, HELLO_DEPTH, 0x80000000 + DEPTH },
	{ "connect-frame-small", SET, HELLO_FRAME_SIZE, FRAME_MAX / 2 },
	{ "connect-frame-large", SET, HELLO_FRAME_SIZE, FRAME_MAX * 2 },
	{ "connect-empty", CUT, 0, 0 },
	{ "connect-short", CUT, HELLO_FRAME_SIZE, 0 },
	{ "connect-no-reads", NO_READS, 0, 0 },
	{ "reject-magic", SET, HELLO_MAGIC, MAGIC + 1 },
	{ "reject-error-0", SET, REJECT_ERROR, 0 },
	{ "reject-error-huge", SET, REJECT_ERROR, 0x80000000 },
	{ "reject-empty", CUT, 0, 0 },
	{ "reject-short", CUT, REJECT_ERROR, 0 },
};

static const struct bad_hello *bad;

/* A connection manager's event, which outlives its acknowledgment. */
struct event {
	enum rdma_cm_event_type type;
	int status;
	struct rdma_cm_id *id;
	struct rdma_conn_param param;
	uint8_t data[UINT8_MAX];
};

bool handshake_spoil(const char *name)
{
	bad = NULL;
	for (size_t i = 0; name && i < ARRAY_SIZE(bad_hellos); i++)
		if (!strcmp(name, bad_hellos[i].name))
			bad = &bad_hellos[i];
	if (bad && options.listen != !strncmp(name, "reject", strlen("reject")))
		misused("not for this role", name);
	return bad;
}

void handshake_list(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(bad_hellos); i++)
		puts(bad_hellos[i].name);
}

static void put_hello(uint8_t *data, uint32_t depth)
{
	put32(data + HELLO_MAGIC, MAGIC);
	put32(data + HELLO_VERSION, VERSION);
	put32(data + HELLO_DEPTH, depth);
	put32(data + HELLO_FRAME_SIZE, FRAME_MAX);
}

/* Returns how many bytes to send. */
static uint8_t spoil(uint8_t *data, uint8_t bytes)
{
	if (bad && bad->how == SET)
		put32(data + bad->offset, bad->value);
	return bad && bad->how == CUT ? bad->offset : bytes;
}

static const char *hello_fault(const uint8_t *data)
{
	if (get32(data + HELLO_MAGIC) != MAGIC)
		return "magic";
	if (get32(data + HELLO_VERSION) != VERSION)
		return "version";
	if (get32(data + HELLO_DEPTH) > DEPTH_ACCEPTED)
		return "depth";
	if (get32(data + HELLO_FRAME_SIZE) != FRAME_MAX)
		return "frame size";
	return NULL;
}

static bool next_event(struct rdma_cm_id *id, struct event *copy)
{
	struct pollfd fd = { .fd = id->channel->fd, .events = POLLIN };
	struct rdma_cm_event *event;

	if (poll(&fd, 1, options.timeout * 1000) != 1)
		return conclude(FAILED, "no word from the connection manager");
	must(!rdma_get_cm_event(id->channel, &event), "rdma_get_cm_event");
	*copy = (struct event){
		.type = event->event,
		.status = event->status,
		.id = event->id,
		.param = event->param.conn,
	};
	if (copy->param.private_data)
		memcpy(copy->data, copy->param.private_data,
		       copy->param.private_data_len);
	rdma_ack_cm_event(event);
	return true;
}

static bool judge_reject(const struct event *event)
{
	static const uint8_t nothing[REJECT_BYTES];
	const char *fault = hello_fault(event->data);
	int32_t error = get32(event->data + REJECT_ERROR);

	if (!memcmp(event->data, nothing, sizeof(nothing)))
		return conclude(REJECTED, "reason %d, no data", event->status);
	if (!fault && error <= 0)
		fault = "error";
	if (!fault && get32(event->data + REJECT_PADDING))
		fault = "padding";
	if (fault && !options.lenient)
		return conclude(BREACH, "a reject with a wrong %s", fault);
	return conclude(REJECTED, "reason %d, errno %d", event->status, error);
}

static bool expect(struct rdma_cm_id *id, enum rdma_cm_event_type type,
		   struct event *event)
{
	if (!next_event(id, event))
		return false;
	if (event->type == type)
		return true;
	if (event->type == RDMA_CM_EVENT_REJECTED)
		return judge_reject(event);
	return conclude(LOST, "%s, status %d", rdma_event_str(event->type),
			event->status);
}

static struct rdma_event_channel *create_channel(void)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();

	must(channel, "rdma_create_event_channel");
	return channel;
}

static struct rdma_cm_id *create_id(void)
{
	struct rdma_cm_id *id;

	must(!rdma_create_id(create_channel(), &id, NULL, RDMA_PS_TCP),
	     "rdma_create_id");
	return id;
}

static struct rdma_conn_param largest_offer(struct rdma_cm_id *id)
{
	struct ibv_device_attr device;

	must(!ibv_query_device(id->verbs, &device), "ibv_query_device");
	return (struct rdma_conn_param){
		.responder_resources = MIN(device.max_qp_rd_atom, 128),
		.initiator_depth = MIN(device.max_qp_init_rd_atom, 128),
		.retry_count = RETRY_COUNT,
		.rnr_retry_count = options.rnr_retry,
	};
}

/* Each side's count of RNR retries is the one that the other announced. */
static struct link *establish(struct link *link)
{
	struct event event;

	if (!expect(link->id, RDMA_CM_EVENT_ESTABLISHED, &event)) {
		link_stop(link);
		link_destroy(link);
		return NULL;
	}
	if (options.listen)
		return link;
	figures.own_rnr_retry = event.param.rnr_retry_count;
	/*
	 * siw sends its accept before it watches the socket for frames, and one
	 * that arrives in between lies unread until the next.  No event tells
	 * the connector when that gap is over.
	 */
	if (link->id->verbs->device->transport_type == IBV_TRANSPORT_IWARP)
		usleep(SIW_ACCEPT_MS * 1000);
	return link;
}

struct link *handshake_connect(void)
{
	struct sockaddr *address = (struct sockaddr *)&options.address;
	struct rdma_cm_id *id = create_id();
	uint8_t data[CONNECT_DATA_MAX];
	struct rdma_conn_param param;
	struct event event;
	struct link *link;

	must(!rdma_resolve_addr(id, NULL, address, RESOLVE_MS),
	     "rdma_resolve_addr");
	if (!expect(id, RDMA_CM_EVENT_ADDR_RESOLVED, &event))
		return NULL;
	must(!rdma_resolve_route(id, RESOLVE_MS), "rdma_resolve_route");
	if (!expect(id, RDMA_CM_EVENT_ROUTE_RESOLVED, &event))
		return NULL;

	link = link_create(id);
	memset(data, 0xe7, sizeof(data));
	put_hello(data, options.depth);
	param = largest_offer(id);
	param.private_data = data;
	param.private_data_len = spoil(data, options.odd[EXTENSION] ?
						     sizeof(data) :
						     CONNECT_BYTES);
	if (bad && bad->how == NO_READS) {
		param.responder_resources = 0;
		param.initiator_depth = 0;
	}
	must(!rdma_connect(id, &param), "rdma_connect");
	return establish(link);
}

struct rdma_cm_id *handshake_listen(void)
{
	struct rdma_cm_id *id = create_id();

	must(!rdma_bind_addr(id, (struct sockaddr *)&options.address),
	     "rdma_bind_addr");
	must(!rdma_listen(id, 16), "rdma_listen");
	puts("listening");
	fflush(stdout);
	return id;
}

static void reject(struct rdma_cm_id *id, uint32_t error)
{
	uint8_t data[REJECT_BYTES];

	put_hello(data, DEPTH);
	put32(data + REJECT_ERROR, error);
	put32(data + REJECT_PADDING, options.zero_padding ? 0 : GARBAGE);
	must(!rdma_reject(id, data, spoil(data, sizeof(data))), "rdma_reject");
	rdma_destroy_id(id);
}

/* Returns the errno to reject it with, after a verdict, or 0. */
static int judge_connect(const struct event *event)
{
	uint32_t depth = get32(event->data + HELLO_DEPTH);
	const char *fault = hello_fault(event->data);

	if (fault)
		conclude(CLOSED, "a connect with a wrong %s", fault);
	else if (options.reject || bad)
		conclude(PASSED, "rejected, as told");
	else if (options.lenient)
		return 0;
	else if (depth < 2 || depth > DEPTH)
		conclude(BREACH, "a depth of %u does not work", depth);
	else if (!event->param.initiator_depth ||
		 !event->param.responder_resources)
		conclude(BREACH, "a connect that allows no READ");
	else
		return 0;
	return fault || !options.reject ? EINVAL : options.reject;
}

struct link *handshake_accept(struct rdma_cm_id *listener, uint32_t *depth)
{
	uint8_t extension[CONNECT_DATA_MAX];
	struct rdma_conn_param param;
	struct event event;
	struct link *link;
	int error;

	if (!expect(listener, RDMA_CM_EVENT_CONNECT_REQUEST, &event))
		return NULL;
	error = judge_connect(&event);
	if (error) {
		reject(event.id, error);
		return NULL;
	}
	*depth = get32(event.data + HELLO_DEPTH);
	figures.own_rnr_retry = event.param.rnr_retry_count;

	/* Later connects wait in the listener's channel meanwhile. */
	must(!rdma_migrate_id(event.id, create_channel()), "rdma_migrate_id");
	link = link_create(event.id);
	param = largest_offer(event.id);
	param.responder_resources = MIN(param.responder_resources,
					event.param.responder_resources);
	param.initiator_depth = MIN(param.initiator_depth,
				    event.param.initiator_depth);
	if (options.odd[EXTENSION]) {
		memset(extension, 0xe7, sizeof(extension));
		param.private_data = extension;
		param.private_data_len = sizeof(extension);
	}
	must(!rdma_accept(event.id, &param), "rdma_accept");
	return establish(link);
}
