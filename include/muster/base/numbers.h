/* numbers.h: a growing list of 64-bit numbers. Start from {0}, and check `bytes.failed` after adding. Not thread-safe.
 */
#pragma once
#include "muster/base/buf.h"

struct numbers {
    struct buf bytes;
};

void numbers_add(struct numbers *numbers, uint64_t number);
size_t numbers_count(const struct numbers *numbers);
uint64_t numbers_at(const struct numbers *numbers, size_t index);
void numbers_sort(struct numbers *numbers);
bool numbers_contain(const struct numbers *sorted, uint64_t number);
void numbers_free(struct numbers *numbers);
