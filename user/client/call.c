// SPDX-License-Identifier: GPL-2.0
/*
 * A call keeps a window of requests under way. After the first failure it makes
 * no more, and waits for the rest. Posting @done gives it back to its caller.
 */
#include <stdlib.h>

#include "user/client/internal.h"

static void call_return(struct call *call)
{
	list_del_init(&call->link);
	sem_post(&call->done);
}

static bool call_add_request(struct call *call)
{
	struct request described = { .call = call };
	struct request *request;

	if (!call->ops->next || !call->ops->next(call, &described))
		return false;
	request = malloc(sizeof(*request));
	if (!request) {
		call->error = -ENOMEM;
		return false;
	}
	*request = described;
	list_add_tail(&request->call_link, &call->requests);
	call->nr_requests++;
	request_start(request);
	return call->nr_requests < call->ops->window;
}

static void call_advance(struct call *call)
{
	while (!call->error && call_add_request(call))
		;
	if (call->nr_requests)
		return;
	if (call->ops->end)
		call->error = call->ops->end(call, call->error);
	call_return(call);
}

void call_start(struct call *call)
{
	if (call->ops->begin)
		call->error = call->ops->begin(call);
	if (call->error)
		call_return(call);
	else
		call_advance(call);
}

static void call_drop_request(struct request *request, int error)
{
	request_stop(request, error);
	list_del_init(&request->call_link);
	request->call->nr_requests--;
	free(request);
}

void call_request_done(struct request *request, int error)
{
	struct call *call = request->call;

	call_drop_request(request, error);
	if (!call->error && !call->ops->tolerant)
		call->error = error;
	call_advance(call);
}

void call_abort(struct call *call, int error)
{
	struct request *request, *next;

	list_for_each_entry_safe(request, next, &call->requests, call_link)
		call_drop_request(request, error);
	call->error = error;
	call_advance(call);
}
