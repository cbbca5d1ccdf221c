/* random.h: the system's randomness, and a seeded generator for code that tests must be able to replay. */
#pragma once
#include <stdint.h>

uint64_t random_from_system(void);

/* Any value is a good seed. Not thread-safe, and not for secrets. */
struct random {
    uint64_t state;
};

uint64_t random_next(struct random *random);
/* From `low` to `high`, both included. */
int64_t random_between(struct random *random, int64_t low, int64_t high);
