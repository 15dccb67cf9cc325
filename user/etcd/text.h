/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The JSON of etcd's gateway. Bytes are in base64, 64-bit numbers are strings,
 * and a field that is zero, false or empty is left out.
 */
#ifndef USER_ETCD_TEXT_H
#define USER_ETCD_TEXT_H

#include <json-c/json.h>

#include "user/util/vector.h"

/* Starts zeroed. */
struct request {
	DECLARE_VECTOR(char) text;
	bool failed; /* for want of memory */
};

/* Adds a little text. A comma before a closing bracket is dropped. */
__attribute__((format(printf, 2, 3))) void request_add(struct request *request,
						       const char *format, ...);

/* These add a field, and a comma. */
void request_add_bytes(struct request *request, const char *name,
		       const void *data, size_t len);
void request_add_string(struct request *request, const char *name,
			const char *value);

void request_free(struct request *request);

/* All of these take NULL for an object, and treat a wrong type as absent. */
struct json_object *reply_field(struct json_object *object, const char *name);
const char *reply_string(struct json_object *object, const char *name);
u64 reply_number(struct json_object *object, const char *name);
bool reply_flag(struct json_object *object, const char *name);
size_t reply_count(struct json_object *object, const char *name);
struct json_object *reply_item(struct json_object *object, const char *name,
			       size_t index);

/* The caller frees *@data. -EPROTO if it is not base64. */
int reply_bytes(struct json_object *object, const char *name, u8 **data,
		size_t *len);

#endif
