#include "muster/base/numbers.h"

#include <stdlib.h>

void numbers_add(struct numbers *numbers, uint64_t number)
{
    buf_add(&numbers->bytes, &number, sizeof number);
}

size_t numbers_count(const struct numbers *numbers)
{
    return numbers->bytes.len / sizeof(uint64_t);
}

uint64_t numbers_at(const struct numbers *numbers, size_t index)
{
    return ((const uint64_t *)numbers->bytes.data)[index];
}

static int compare(const void *a, const void *b)
{
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

void numbers_sort(struct numbers *numbers)
{
    if (numbers_count(numbers) > 0)
        qsort(numbers->bytes.data, numbers_count(numbers), sizeof(uint64_t), compare);
}

bool numbers_contain(const struct numbers *sorted, uint64_t number)
{
    size_t count = numbers_count(sorted);
    return count > 0 && bsearch(&number, sorted->bytes.data, count, sizeof number, compare) != NULL;
}

void numbers_free(struct numbers *numbers)
{
    buf_free(&numbers->bytes);
}
