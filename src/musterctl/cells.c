#include "cells.h"

#include <inttypes.h>

#include "pages.h"

void ctl_cell_address(struct buf *out, const json_t *instance)
{
    int64_t plain = ctl_number_of(instance, "port"), secure = ctl_number_of(instance, "securePort");
    if (plain == 0 && secure != 0)
        buf_add_text(out, "https://");
    buf_add_host(out, ctl_text_of(instance, "host"));
    if (plain != 0 || secure != 0)
        buf_printf(out, ":%" PRId64, plain != 0 ? plain : secure);
}

void ctl_cell_heartbeat(struct buf *out, const json_t *lease)
{
    mono_ms age = ctl_number_of(lease, "ageMs");
    buf_add_text(out, age < SECONDS(1) ? "0s" : ctl_duration(age).text);
    buf_add_text(out, json_is_true(json_object_get(lease, "late")) ? " ago, late" : " ago");
}
