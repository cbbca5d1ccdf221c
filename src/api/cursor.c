#include "cursor.h"

#include "muster/base/text.h"
#include "muster/wire/peer_message.h"

void cursor_add(struct buf *out, uint64_t node, uint64_t sequence)
{
    char id[PEER_ID_SIZE];
    peer_format_id(id, node);
    buf_add_text(out, id);
    buf_add_char(out, '-');
    buf_add_int(out, (int64_t)sequence);
}

enum err cursor_parse(const char *text, uint64_t node, uint64_t *sequence)
{
    char id[PEER_ID_SIZE];
    uint64_t owner;
    int64_t number;
    text_copy(id, sizeof id, text);
    const char *rest = text + strlen(id);
    if (!peer_parse_id(id, &owner) || *rest != '-' || !text_to_int(rest + 1, &number) || number < 0)
        return ERR_INVALID;
    *sequence = (uint64_t)number;
    return owner == node ? ERR_OK : ERR_NOT_FOUND;
}
