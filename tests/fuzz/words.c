/* A mutator for PTX. Changing bytes mostly breaks the syntax, so half of the mutations put one word
 * of the input in the place of another: a type, a modifier or an operand that does not belong. */
#include <ctype.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);

typedef struct word {
    size_t start, size;
} word;

static int is_word_part(uint8_t c) {
    return isalnum(c) || c == '_' || c == '%' || c == '$';
}

/* Empty if `at` is between words. */
static word word_around(const uint8_t *data, size_t size, size_t at) {
    size_t start = at, end = at;
    while (start > 0 && is_word_part(data[start - 1])) start--;
    while (end < size && is_word_part(data[end])) end++;
    return (word){start, end - start};
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
    if (size == 0 || rand_r(&seed) % 2 == 0) return LLVMFuzzerMutate(data, size, capacity);
    word from = word_around(data, size, (size_t)rand_r(&seed) % size);
    word to = word_around(data, size, (size_t)rand_r(&seed) % size);
    uint8_t copy[64];
    size_t new_size = size - to.size + from.size;
    if (from.size > sizeof copy || new_size > capacity)
        return LLVMFuzzerMutate(data, size, capacity);
    memcpy(copy, data + from.start, from.size);
    memmove(data + to.start + from.size, data + to.start + to.size, size - to.start - to.size);
    memcpy(data + to.start, copy, from.size);
    return new_size;
}
