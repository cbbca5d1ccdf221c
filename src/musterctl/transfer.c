/* export and import: Eureka's own JSON listing, out of a registry and into one. */
#include "commands.h"

#include "listing.h"
#include "output.h"

enum err ctl_export(struct ctl *ctl, struct errmsg *why)
{
    struct request request = ctl_listing_request();
    struct ctl_listing listing = {0};
    enum err rc = ctl_ask(&ctl->servers, &request, why);
    /* A proxy's login page must not pass for a backup. */
    if (rc == ERR_OK)
        rc = ctl_listing_read(&listing, &request.call.reply, ctl_current(&ctl->servers)->url, why);
    if (rc == ERR_OK)
        ctl_print_json_text(request.call.reply.data, request.call.reply.len);
    ctl_listing_free(&listing);
    ctl_request_free(&request);
    return rc;
}

struct import_counts {
    size_t imported, skipped;
};

/* 400 and 413 are the instance's own fault, so they are no reason to leave the server. */
static enum err import_instance(struct servers *servers, struct served served, struct import_counts *counts,
                                struct errmsg *why)
{
    if (served.dirty == DIRTY_ABSENT)
        served.dirty = clock_now().wall;
    struct request request = ctl_registration_request(&served);
    request.expected[0] = 400;
    request.expected[1] = 413;
    enum err rc = ctl_ask(servers, &request, why);
    if (rc == ERR_OK && request.call.status / 100 == 2) {
        counts->imported++;
    } else if (rc == ERR_OK) {
        counts->skipped++;
        ctl_server_refusal(ctl_current(servers), &request, why);
        ctl_note("skipped instance '%s' of '%s': %s", served.instance->key->id, served.instance->key->app, why->text);
    }
    ctl_request_free(&request);
    return rc;
}

static enum err import_all(struct servers *servers, const struct ctl_listing *listing, struct import_counts *counts,
                           struct errmsg *why)
{
    size_t count = ctl_listing_count(listing);
    for (size_t i = 0; i < count; i++) {
        ctl_progress("[%zu%%] imported %zu of %zu", 100 * i / count, counts->imported, count);
        enum err rc = import_instance(servers, *ctl_listing_at(listing, i), counts, why);
        if (rc != ERR_OK)
            return err_set(why, rc, "stopped after %zu of %zu (it is safe to import again): %s", counts->imported,
                           count, why->text);
    }
    return ERR_OK;
}

static enum err read_export(const char *path, struct ctl_listing *listing, struct errmsg *why)
{
    struct buf text = {0};
    enum err rc = ctl_read_file(path, REPLY_MAX, &text, why);
    if (rc == ERR_OK && text.len == 0)
        rc = err_set(why, ERR_CONFLICT, "%s is empty", ctl_file_name(path));
    else if (rc == ERR_OK && *text.data == '<')
        rc = err_set(why, ERR_CONFLICT, "%s is XML or HTML, not JSON", ctl_file_name(path));
    else if (rc == ERR_OK)
        rc = ctl_listing_read(listing, &text, ctl_file_name(path), why);
    buf_free(&text);
    return rc == ERR_CONFLICT ? err_set(why, rc, "%s (import takes what `musterctl export` writes)", why->text) : rc;
}

static enum err report_import(const struct ctl *ctl, struct import_counts counts, struct errmsg *why)
{
    enum err rc = ERR_OK;
    if (ctl->json)
        rc = ctl_print_json(
            json_pack("{sI sI}", "imported", (json_int_t)counts.imported, "skipped", (json_int_t)counts.skipped), why);
    else
        ctl_say("Imported %zu instance%s into %s.", counts.imported, ctl_plural(counts.imported),
                ctl_current(&ctl->servers)->url);
    if (rc == ERR_OK && counts.skipped > 0)
        rc = err_set(why, ERR_CONFLICT, "skipped %zu instance%s", counts.skipped, ctl_plural(counts.skipped));
    return rc;
}

enum err ctl_import(struct ctl *ctl, struct errmsg *why)
{
    struct ctl_listing listing = {0};
    enum err rc = read_export(ctl->call->operands[0], &listing, why);
    struct import_counts counts = {.skipped = listing.unreadable};
    if (rc == ERR_OK)
        rc = import_all(&ctl->servers, &listing, &counts, why);
    ctl_listing_free(&listing);
    return rc == ERR_OK ? report_import(ctl, counts, why) : rc;
}
