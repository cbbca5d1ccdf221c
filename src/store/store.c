#include "muster/store/store.h"

struct store_status store_status(struct store *store)
{
    (void)store;
    return (struct store_status){0};
}
