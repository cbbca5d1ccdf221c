#include "output.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unictype.h>
#include <unistd.h>
#include <unistr.h>

#include "muster/base/text.h"

#define LINE_SIZE 4096
#define USUAL_WIDTH 80
#define PROGRESS_PERIOD 100
#define ESCAPE_SIZE 8

static size_t progress_len;
static mono_ms progress_drawn;
static bool printed_json;

/* Spells the first character of `text` into `out`, and returns how many bytes it had. */
static size_t spell(char out[ESCAPE_SIZE], const char *text, size_t len)
{
    ucs4_t c;
    int taken = u8_mbtouc(&c, (const uint8_t *)text, len);
    if (uc_is_cntrl(c) || uc_is_property_bidi_control(c))
        snprintf(out, ESCAPE_SIZE, "\\u%04x", (unsigned)(uint16_t)c);
    else
        out[u8_uctomb((uint8_t *)out, c, ESCAPE_SIZE)] = '\0';
    return (size_t)taken;
}

void ctl_add_printable(struct buf *out, const char *text)
{
    char spelt[ESCAPE_SIZE];
    for (const char *end = strchr(text, '\0'); text < end; buf_add_text(out, spelt))
        text += spell(spelt, text, (size_t)(end - text));
}

/* The characters of `spaces` are written as a space. */
static void put_printable(FILE *stream, const char *text, size_t len, const char *spaces)
{
    char spelt[ESCAPE_SIZE];
    for (const char *end = text + len; text < end;) {
        if (*text >= ' ' && *text <= '~') {
            putc_unlocked(*text++, stream);
        } else if (*text != '\0' && strchr(spaces, *text) != NULL) {
            putc_unlocked(' ', stream);
            text++;
        } else {
            text += spell(spelt, text, (size_t)(end - text));
            fputs(spelt, stream);
        }
    }
}

__attribute__((format(printf, 3, 0))) static size_t put_formatted(FILE *stream, size_t size, const char *format,
                                                                  va_list args)
{
    char line[LINE_SIZE];
    vsnprintf(line, size, format, args);
    put_printable(stream, line, strlen(line), "");
    return strlen(line);
}

void ctl_progress_clear(void)
{
    if (progress_len > 0)
        fprintf(stderr, "\r%*s\r", (int)progress_len, "");
    fflush(stderr);
    progress_len = 0;
}

void ctl_say(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    ctl_progress_clear();
    put_formatted(stdout, LINE_SIZE, format, args);
    putchar('\n');
    va_end(args);
}

void ctl_note(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    fflush(stdout);
    ctl_progress_clear();
    fputs("musterctl: ", stderr);
    put_formatted(stderr, LINE_SIZE, format, args);
    fputc('\n', stderr);
    va_end(args);
}

enum err ctl_flush(struct errmsg *why)
{
    ctl_progress_clear();
    return fflush(stdout) == 0 && !ferror(stdout) ? ERR_OK : err_errno(why, "cannot write the output");
}

bool ctl_shows_progress(void)
{
    return isatty(STDERR_FILENO);
}

size_t ctl_terminal_width(int fd)
{
    struct winsize size;
    return ioctl(fd, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

/* A line that wraps cannot be replaced. */
static size_t progress_width(void)
{
    size_t width = ctl_terminal_width(STDERR_FILENO);
    return width > 0 && width < LINE_SIZE ? width : USUAL_WIDTH;
}

void ctl_progress(const char *format, ...)
{
    mono_ms now = clock_now().mono;
    if ((progress_len > 0 && now - progress_drawn < PROGRESS_PERIOD) || !ctl_shows_progress())
        return;
    va_list args;
    va_start(args, format);
    ctl_progress_clear();
    progress_len = put_formatted(stderr, progress_width(), format, args);
    progress_drawn = now;
    fflush(stderr);
    va_end(args);
}

/* In JSON, tabs and line ends are white space, and any other control stands in a string, where its escape is valid. */
void ctl_print_json_text(const char *text, size_t len)
{
    ctl_progress_clear();
    put_printable(stdout, text, len, "\t\r\n");
    putchar('\n');
    printed_json = true;
}

bool ctl_has_printed_json(void)
{
    return printed_json;
}

static int add_piece(const char *bytes, size_t len, void *out)
{
    buf_add(out, bytes, len);
    return 0;
}

void ctl_add_json(struct buf *out, const json_t *value)
{
    out->failed |= json_dump_callback(value, add_piece, out, JSON_COMPACT | JSON_ENCODE_ANY) != 0;
}

enum err ctl_print_json(json_t *value, struct errmsg *why)
{
    struct buf text = {0};
    ctl_add_json(&text, value);
    enum err rc = text.failed ? err_nomem(why) : ERR_OK;
    if (rc == ERR_OK)
        ctl_print_json_text(text.data, text.len);
    buf_free(&text);
    json_decref(value);
    return rc;
}

void ctl_add_time(struct buf *out, wall_ms time)
{
    char text[64];
    struct tm local;
    if (localtime_r(&(time_t){time / 1000}, &local) != NULL && strftime(text, sizeof text, "%F %T", &local) > 0)
        buf_add_text(out, text);
}

struct duration_text ctl_duration(mono_ms duration)
{
    static const struct {
        mono_ms size;
        const char *name;
    } units[] = {{MINUTES(24 * 60), "d"}, {MINUTES(60), "h"}, {MINUTES(1), "m"}, {SECONDS(1), "s"}, {1, "ms"}};
    size_t i = 0;
    while (i + 1 < COUNT_OF(units) && duration < units[i].size)
        i++;
    struct duration_text out;
    int len = snprintf(out.text, sizeof out.text, "%" PRId64 "%s", duration / units[i].size, units[i].name);
    if (units[i].size > SECONDS(1) && duration % units[i].size >= units[i + 1].size)
        snprintf(out.text + len, sizeof out.text - (size_t)len, "%d%s",
                 (int)(duration % units[i].size / units[i + 1].size), units[i + 1].name);
    return out;
}

/* ---- Deadlines ---- */

struct deadline ctl_deadline_after(mono_ms limit)
{
    return (struct deadline){clock_now().mono, limit};
}

mono_ms ctl_deadline_left(const struct deadline *deadline, mono_ms at_most)
{
    mono_ms left = deadline->start + deadline->limit - clock_now().mono;
    return left < 0 ? 0 : left < at_most ? left : at_most;
}

void ctl_deadline_show(const struct deadline *deadline, const char *state)
{
    ctl_progress("[%" PRId64 "s of %s] %s", (clock_now().mono - deadline->start) / 1000,
                 ctl_duration(deadline->limit).text, state);
}

void ctl_sleep(mono_ms duration)
{
    nanosleep(&(struct timespec){duration / 1000, duration % 1000 * 1000000}, NULL);
}

bool ctl_deadline_pause(const struct deadline *deadline, mono_ms pause)
{
    mono_ms left = ctl_deadline_left(deadline, pause);
    ctl_sleep(left);
    return left > 0;
}
