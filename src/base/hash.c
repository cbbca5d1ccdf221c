#include "muster/base/hash.h"

#include <xxhash.h>

#include "muster/base/random.h"

static uint64_t process_seed;

__attribute__((constructor)) static void choose_seed(void)
{
    process_seed = random_from_system();
}

uint64_t hash_seeded(const void *bytes, size_t len)
{
    return XXH3_64bits_withSeed(bytes, len, process_seed);
}

uint64_t hash_stable(const void *bytes, size_t len)
{
    return XXH3_64bits(bytes, len);
}
