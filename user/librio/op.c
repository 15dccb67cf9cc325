// SPDX-License-Identifier: GPL-2.0
/* What sends and receives share: a copy of the vector, an end, and cancel. */
#include <stdlib.h>

#include "user/librio/parts.h"

u32 librio_iov_len(const struct iovec *iov, size_t nr_iov)
{
	u64 len = 0;

	for (size_t i = 0; i < min_t(size_t, nr_iov, LIBRIO_IOV_MAX); i++)
		len += min_t(u64, iov[i].iov_len, UINT32_MAX);
	return min_t(u64, len, UINT32_MAX);
}

int librio_op_create(struct librio_chan *chan, size_t size,
		     const struct iovec *iov, size_t nr_iov, void *context,
		     struct librio_op **out)
{
	struct librio_op *op;

	if (nr_iov > LIBRIO_IOV_MAX)
		return error_set(&librio_failure, -EINVAL,
				 "a vector of %zu pieces has more than %u",
				 nr_iov, LIBRIO_IOV_MAX);
	if (chan->rio->nr_ops == LIBRIO_OPS_MAX)
		return error_set(
			&librio_failure, -EAGAIN,
			"%u operations are under way; read their events first",
			LIBRIO_OPS_MAX);
	size = DIV_ROUND_UP(size, sizeof(*iov)) * sizeof(*iov);
	op = calloc(1, size + nr_iov * sizeof(*iov));
	if (!op)
		return error_sys(&librio_failure, -ENOMEM,
				 "cannot start an operation");
	INIT_LIST_HEAD(&op->note.link);
	op->note.event.context = context;
	op->chan = chan;
	op->iov = (void *)op + size;
	for (size_t i = 0; i < nr_iov; i++)
		if (iov[i].iov_len)
			op->iov[op->nr_iov++] = iov[i];
	op->len = librio_iov_len(iov, nr_iov);
	chan->rio->nr_ops++;
	librio_wake(chan->rio);
	*out = op;
	return 0;
}

void librio_op_end(struct librio_op *op, int status)
{
	op->note.event.status = status;
	op->note.event.chan = op->chan->disconnected ? NULL : op->chan;
	librio_post(op->chan->rio, &op->note);
}

void librio_op_free(struct librio *rio, struct librio_op *op)
{
	rio->nr_ops--;
	free(op);
}

int librio_cancel(struct librio_chan *chan, void *context)
{
	int ret = librio_receives_cancel(chan, context);

	if (ret == -ENOENT)
		ret = librio_sends_cancel(chan, context);
	if (ret)
		return error_set(&librio_failure, ret, "cannot cancel: %s",
				 ret == -EBUSY ?
					 "its message is on its way" :
					 "no such operation is under way");
	librio_wake(chan->rio);
	return 0;
}
