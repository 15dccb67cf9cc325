// SPDX-License-Identifier: GPL-2.0
#include "user/util/fault.h"

#ifdef CONFIG_RIOFS_FAULTS

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "user/util/log.h"

static struct fault unarmed[FAULT_NR_POINTS];
static struct fault *_Atomic faults = unarmed;

/* The descriptor stays open: it is how a test gets here. */
static void fault_create_file(void)
{
	int fd = memfd_create(FAULT_FILE_NAME, MFD_CLOEXEC);
	void *shared = MAP_FAILED;

	if (fd >= 0 && !ftruncate(fd, sizeof(unarmed)))
		shared = mmap(NULL, sizeof(unarmed), PROT_READ | PROT_WRITE,
			      MAP_SHARED, fd, 0);
	if (shared != MAP_FAILED) {
		faults = shared;
		return;
	}
	log_warn("the fault points cannot be armed: %m");
	if (fd >= 0)
		close(fd);
}

void fault_init(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, fault_create_file);
}

static bool fault_take_one(atomic_uint *count)
{
	unsigned int old = *count;

	while (old && !atomic_compare_exchange_weak(count, &old, old - 1))
		;
	return old;
}

bool fault_fires(enum fault_point point)
{
	struct fault *fault = &faults[point];

	if (!fault->times || fault_take_one(&fault->skip) ||
	    !fault_take_one(&fault->times))
		return false;
	fault->fired++;
	errno = ENOMEM;
	return true;
}

u32 fault_delay_ms(enum fault_point point)
{
	return fault_fires(point) ? faults[point].ms : 0;
}

#endif
