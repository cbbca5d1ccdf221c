#include "muster/registry/served.h"

struct served served_copy(const struct served *served)
{
    if (served->instance != NULL)
        instance_ref(served->instance);
    return *served;
}

void served_release(struct served *served)
{
    instance_unref(served->instance);
    served->instance = NULL;
}
