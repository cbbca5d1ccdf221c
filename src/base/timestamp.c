#include "muster/base/timestamp.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "muster/base/duration.h"
#include "muster/base/text.h"

/* Returns what follows, or NULL. */
static const char *read_time_of_day(const char *text, struct tm *parts, int *millis)
{
    text = strptime(text, "%H:%M", parts);
    if (text != NULL && *text == ':')
        text = strptime(text, ":%S", parts);
    if (text == NULL || *text != '.')
        return text;
    for (int scale = 100; isdigit((unsigned char)*++text); scale /= 10)
        *millis += (*text - '0') * scale;
    return text;
}

/* A plus sign that was not escaped in a URL arrives as a space. */
static bool read_zone(const char *text, long *offset)
{
    char zone[8];
    struct tm parts = {0};
    text_copy(zone, sizeof zone, text);
    if (zone[0] == ' ' && isdigit((unsigned char)zone[1]))
        zone[0] = '+';
    const char *rest = strlen(text) < sizeof zone ? strptime(zone, "%z", &parts) : NULL;
    *offset = parts.tm_gmtoff;
    return rest != NULL && *rest == '\0';
}

static bool read_date(const char *text, wall_ms *time)
{
    struct tm parts = {.tm_isdst = -1};
    int millis = 0;
    long offset = 0;
    text = strptime(text, "%Y-%m-%d", &parts);
    if (text != NULL && (*text == 'T' || *text == ' '))
        text = read_time_of_day(text + 1, &parts, &millis);
    if (text == NULL || (*text != '\0' && !read_zone(text, &offset)))
        return false;
    int month = parts.tm_mon;
    *time = SECONDS(*text != '\0' ? timegm(&parts) - offset : mktime(&parts)) + millis;
    return parts.tm_mon == month && parts.tm_year >= 70; /* 30 February would become a day in March */
}

bool timestamp_from_text(const char *text, wall_ms now, wall_ms *time)
{
    mono_ms age;
    bool valid;
    if (text_to_int(text, time)) {
        valid = *time == 0 || *time >= TIMESTAMP_LEAST;
    } else if (duration_from_text(text, 1, &age)) {
        *time = now - age;
        valid = age >= 0;
    } else {
        valid = read_date(text, time);
    }
    if (valid)
        *time = MAX(*time, 1);
    return valid;
}
