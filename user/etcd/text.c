// SPDX-License-Identifier: GPL-2.0
#include "user/etcd/text.h"

#include <openssl/evp.h>
#include <stdarg.h>
#include <stdio.h>

#define PIECE_MAX 256
/* A multiple of three, so that only the last piece is padded. */
#define PIECE_BYTES 768

static void append(struct request *request, const char *text, size_t len)
{
	if (len && vector_append(&request->text, text, len))
		request->failed = true;
}

void request_add(struct request *request, const char *format, ...)
{
	char piece[PIECE_MAX];
	va_list args;

	va_start(args, format);
	vsnprintf(piece, sizeof(piece), format, args);
	va_end(args);
	if ((*piece == ']' || *piece == '}') && request->text.nr &&
	    request->text.at[request->text.nr - 1] == ',')
		request->text.nr--;
	append(request, piece, strlen(piece));
}

void request_add_bytes(struct request *request, const char *name,
		       const void *data, size_t len)
{
	u8 piece[PIECE_BYTES / 3 * 4 + 1];

	request_add(request, "\"%s\":\"", name);
	for (size_t at = 0; at < len; at += PIECE_BYTES)
		append(request, (char *)piece,
		       EVP_EncodeBlock(piece, data + at,
				       min_t(size_t, len - at, PIECE_BYTES)));
	request_add(request, "\",");
}

void request_add_string(struct request *request, const char *name,
			const char *value)
{
	struct json_object *string = json_object_new_string(value);
	const char *quoted = string ? json_object_to_json_string(string) : NULL;

	request_add(request, "\"%s\":", name);
	if (quoted)
		append(request, quoted, strlen(quoted));
	else
		request->failed = true;
	request_add(request, ",");
	json_object_put(string);
}

void request_free(struct request *request)
{
	free(request->text.at);
	*request = (struct request){};
}

struct json_object *reply_field(struct json_object *object, const char *name)
{
	struct json_object *field = NULL;

	json_object_object_get_ex(object, name, &field);
	return field;
}

static struct json_object *typed_field(struct json_object *object,
				       const char *name, enum json_type type)
{
	struct json_object *field = reply_field(object, name);

	return json_object_is_type(field, type) ? field : NULL;
}

const char *reply_string(struct json_object *object, const char *name)
{
	return json_object_get_string(typed_field(object, name, json_type_string)) ?:
		       "";
}

u64 reply_number(struct json_object *object, const char *name)
{
	return max_t(s64, json_object_get_int64(reply_field(object, name)), 0);
}

bool reply_flag(struct json_object *object, const char *name)
{
	return json_object_get_boolean(typed_field(object, name,
						   json_type_boolean));
}

size_t reply_count(struct json_object *object, const char *name)
{
	struct json_object *array = typed_field(object, name, json_type_array);

	return array ? json_object_array_length(array) : 0;
}

struct json_object *reply_item(struct json_object *object, const char *name,
			       size_t index)
{
	struct json_object *array = typed_field(object, name, json_type_array);

	return array ? json_object_array_get_idx(array, index) : NULL;
}

int reply_bytes(struct json_object *object, const char *name, u8 **data,
		size_t *len)
{
	const char *text = reply_string(object, name);
	size_t size = strlen(text);
	int decoded;

	*data = malloc(size / 4 * 3 + 3);
	if (!*data)
		return -ENOMEM;
	decoded = EVP_DecodeBlock(*data, (const u8 *)text, size);
	/* That counts the padding. */
	for (int i = 0; i < 2 && size && text[--size] == '='; i++)
		decoded--;
	if (decoded >= 0) {
		*len = decoded;
		return 0;
	}
	free(*data);
	*data = NULL;
	return -EPROTO;
}
