/* Text as people save it, turned into text that NVRTC reads correctly. */
#ifndef GPURT_JIT_SPELLING_H
#define GPURT_JIT_SPELLING_H

#include "base/text.h"

/* "UTF-16" or "UTF-32", which NVRTC cannot read, or else NULL. */
const char *wide_encoding(const char *bytes, size_t size);
/* Adds `bytes` as whole lines that end in LF. Every line keeps its number. */
void spell_source(text_buffer *out, const char *bytes, size_t size);
/* Adds `path` as it is written between quotes, in C++ and in PTX. */
void spell_path(text_buffer *out, const char *path);
/* Adds the #line directive that makes what follows line 1 of `path`. */
void spell_file_start(text_buffer *out, const char *path);

#endif
