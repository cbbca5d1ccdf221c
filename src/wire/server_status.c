#include "muster/wire/server_status.h"

#include <inttypes.h>

#include "write_instance.h"

#define ROOT "com.netflix.eureka.util.StatusInfo"
#define MIB (UINT64_C(1) << 20)

/* Writes what `text` has gathered, and empties it for the next value. */
static void write_gathered(struct writer *writer, const char *name, struct buf *text)
{
    writer->out->failed |= text->failed;
    writer_text(writer, name, text->failed ? "" : buf_text(text));
    buf_clear(text);
}

static void add_uptime(struct buf *text, mono_ms uptime)
{
    int64_t minutes = uptime / MINUTES(1), hours = minutes / 60, days = hours / 24;
    if (days > 0)
        buf_printf(text, "%" PRId64 " %s ", days, days == 1 ? "day" : "days");
    buf_printf(text, "%02" PRId64 ":%02" PRId64, hours % 24, minutes % 60);
}

static void write_general_stats(struct writer *writer, const struct wire_server_status *status, struct buf *text)
{
    uint64_t percent = status->memory_total > 0 ? status->memory_used * 100 / status->memory_total : 0;
    writer_open(writer, "generalStats");
    writer_quoted_number(writer, "num-of-cpus", status->cpus);
    buf_printf(text, "%" PRIu64 "mb", status->memory_total / MIB);
    write_gathered(writer, "total-avail-memory", text);
    buf_printf(text, "%" PRIu64 "mb (%" PRIu64 "%%)", status->memory_used / MIB, percent);
    write_gathered(writer, "current-memory-usage", text);
    add_uptime(text, status->uptime);
    write_gathered(writer, "server-uptime", text);
    writer_close(writer, "generalStats");
}

static void add_replicas(struct buf *text, const struct wire_server_status *status, bool available)
{
    for (size_t i = 0; i < status->replica_count; i++)
        if (status->replicas[i].available == available)
            buf_printf(text, "%s,", status->replicas[i].url);
}

static void write_application_stats(struct writer *writer, const struct wire_server_status *status, struct buf *text)
{
    writer_open(writer, "applicationStats");
    for (size_t i = 0; i < status->replica_count; i++)
        buf_printf(text, "%s%s", i > 0 ? ", " : "", status->replicas[i].url);
    write_gathered(writer, "registered-replicas", text);
    add_replicas(text, status, true);
    write_gathered(writer, "available-replicas", text);
    add_replicas(text, status, false);
    write_gathered(writer, "unavailable-replicas", text);
    writer_close(writer, "applicationStats");
}

void wire_render_server_status(struct buf *out, enum wire_format format, const struct wire_server_status *status)
{
    struct wire_style style = {.format = format};
    struct writer writer = writer_start(out, &style, 0);
    struct buf text = {0};
    writer_open_item(&writer, ROOT);
    write_general_stats(&writer, status, &text);
    write_application_stats(&writer, status, &text);
    write_instance(&writer, "instanceInfo", status->self);
    writer_close(&writer, ROOT);
    buf_free(&text);
}
