#include "muster/base/random.h"

#include <stdlib.h>
#include <unistd.h>

#include "muster/base/hash.h"

uint64_t random_from_system(void)
{
    uint64_t value;
    if (getentropy(&value, sizeof value) != 0)
        abort(); /* node ids would collide */
    return value;
}

uint64_t random_next(struct random *random)
{
    /* A large odd step keeps the sequences of neighbouring seeds apart. */
    random->state += 0x9e3779b97f4a7c15;
    return hash_stable(&random->state, sizeof random->state);
}

int64_t random_between(struct random *random, int64_t low, int64_t high)
{
    return low + (int64_t)(random_next(random) % ((uint64_t)(high - low) + 1));
}
