/* output.h: what musterctl prints. Results go to stdout; notes and progress go to stderr. Everything here escapes
 * control characters, so that text from a registry cannot steer the terminal. For the main thread only. */
#pragma once
#include <jansson.h>

#include "muster/base/buf.h"
#include "muster/base/clock.h"
#include "muster/base/err.h"

void ctl_say(const char *format, ...) __attribute__((format(printf, 1, 2)));
void ctl_note(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* One line that each call replaces and any other output clears. Only on a terminal. */
void ctl_progress(const char *format, ...) __attribute__((format(printf, 1, 2)));
void ctl_progress_clear(void);
bool ctl_shows_progress(void);
size_t ctl_terminal_width(int fd); /* 0 if that is no terminal, or one of unknown size */

/* Fails if any result could not be written. */
enum err ctl_flush(struct errmsg *why);

/* Both print a line. The first takes over `value`, which is NULL if memory ran out. */
enum err ctl_print_json(json_t *value, struct errmsg *why);
void ctl_print_json_text(const char *text, size_t len);
bool ctl_has_printed_json(void);

/* Writes control characters as \u001b, and what is not UTF-8 as U+FFFD. */
void ctl_add_printable(struct buf *out, const char *text);
void ctl_add_json(struct buf *out, const json_t *value);
void ctl_add_time(struct buf *out, wall_ms time); /* local */

struct duration_text {
    char text[48];
};

/* In its two largest units, such as "1m30s". */
struct duration_text ctl_duration(mono_ms duration);

static inline void ctl_cut(struct buf *text, size_t len)
{
    text->len = len;
    buf_add_text(text, ""); /* for its NUL */
}

static inline const char *ctl_plural(size_t count)
{
    return count == 1 ? "" : "s";
}

/* ---- The time that a command may go on trying ---- */

struct deadline {
    mono_ms start, limit;
};

struct deadline ctl_deadline_after(mono_ms limit);
mono_ms ctl_deadline_left(const struct deadline *deadline, mono_ms at_most); /* 0 once it has run out */

/* Shows `state` as progress, with the time spent and allowed. */
void ctl_deadline_show(const struct deadline *deadline, const char *state);

/* Sleeps for `pause`, or for what is left. False, at once, if nothing is. */
bool ctl_deadline_pause(const struct deadline *deadline, mono_ms pause);
void ctl_sleep(mono_ms duration);
