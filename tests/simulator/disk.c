#include "disk.h"

#include <stdlib.h>

#include "muster/base/hash.h"

struct row {
    struct replica replica;
    mono_ms written_at;
    UT_hash_handle hh;
};

static struct disk {
    struct row *rows;
    uint64_t sequence;
    bool whole;
} disks[MAX_NODES];

static void row_free(struct row *row)
{
    record_release(&row->replica.record);
    free(row);
}

static void save(struct disk *disk, const struct node *node, const struct key *key)
{
    struct row *row;
    HASH_FIND(hh, disk->rows, key->app, key->size, row);
    if (row != NULL) {
        HASH_DELETE(hh, disk->rows, row);
        row_free(row);
    }
    struct replica replica;
    if (registry_export(node->registry, key->app, key->id, node_now(node), &replica) != ERR_OK)
        return;
    must((row = malloc(sizeof *row)) != NULL);
    *row = (struct row){.replica = replica, .written_at = world.now};
    HASH_ADD_KEYPTR(hh, disk->rows, replica.record.key->app, key->size, row);
    must(HASH_ADDED(hh, row));
}

void disk_commit(struct node *node)
{
    struct disk *disk = &disks[node->index];
    while (disk->sequence < registry_head(node->registry)) {
        struct change change;
        size_t count;
        must(registry_read_changes(node->registry, disk->sequence++, &change, 1, &count) == ERR_OK);
        save(disk, node, change.key);
        change_release(&change);
    }
    disk->whole |= cluster_is_ready(node->cluster);
}

/* As src/store/restore.c has them. */
static struct ages restored_ages(const struct row *row)
{
    struct ages ages = row->replica.ages;
    mono_ms away = world.now - row->written_at;
    return ages.listed ? (struct ages){.restored = true, .listed = true}
                       : (struct ages){.lease = ages.lease + away, .idle = ages.idle + away, .restored = true};
}

bool disk_restore(struct node *node)
{
    struct disk *disk = &disks[node->index];
    for (const struct row *row = disk->rows; row != NULL; row = row->hh.next) {
        struct replica replica = {row->replica.record, restored_ages(row)};
        struct write write = {.now = node_now(node), .author.origin = ORIGIN_DISK};
        must(registry_merge(node->registry, &replica, write.now.mono, &write, NULL) == ERR_OK);
    }
    disk->sequence = registry_head(node->registry);
    return disk->whole;
}

void disk_wipe(const struct node *node)
{
    struct disk *disk = &disks[node->index];
    struct row *row = disk->rows;
    HASH_CLEAR(hh, disk->rows);
    for (struct row *next; row != NULL; row = next) {
        next = row->hh.next;
        row_free(row);
    }
    disk->whole = false;
}
