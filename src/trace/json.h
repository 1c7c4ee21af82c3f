/* The pieces of JSON that a trace is made of. */
#ifndef GPURT_TRACE_JSON_H
#define GPURT_TRACE_JSON_H

#include <stdint.h>

#include "base/text.h"

/* A longer string is cut, and ends in "...". */
enum { JSON_STRING_LIMIT = 2048 };

/* Escapes any bytes, and adds no quotes. Those that are not UTF-8 become U+FFFD. */
void json_add_escaped(text_buffer *text, const char *string);
void json_add_number(text_buffer *text, uint64_t number);

/* These add a member to those of an object, which `members` holds without the braces. A key needs
 * no escaping. */
void json_put_string(text_buffer *members, const char *key, const char *value);
void json_put_number(text_buffer *members, const char *key, uint64_t value);

#endif
