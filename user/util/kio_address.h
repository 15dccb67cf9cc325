/* SPDX-License-Identifier: GPL-2.0 */
/* Addresses in the form that /dev/kio takes and gives. */
#ifndef USER_UTIL_KIO_ADDRESS_H
#define USER_UTIL_KIO_ADDRESS_H

#include <uapi/kio.h>

#include "user/util/addr.h"

/* @to starts as zeros. */
void address_encode(const struct addr *from, struct kio_address *to);

/* Without a port it is only the IP, and without a family "". */
const char *address_format(const struct kio_address *address,
			   struct addr_text *out);
#define address_str(address) address_format(address, &(struct addr_text){})

#endif
