#include "muster/base/duration.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "muster/base/text.h"

#define LONGEST 0x1p62

/* In milliseconds. Here and below, NAN stands for text that cannot be read. */
static double unit_length(const char *name)
{
    static const struct {
        const char *name;
        double length;
    } units[] = {{"d", 864e5}, {"h", 36e5}, {"m", 6e4}, {"s", 1e3}, {"ms", 1}, {"us", 1e-3}, {"ns", 1e-6}};
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (strcasecmp(units[i].name, name) == 0)
            return units[i].length;
    return NAN;
}

static double read_number_and_unit(const char *text, mono_ms bare_unit)
{
    char *unit;
    double count = (double)strtoll(text, &unit, 10);
    if (unit == text)
        return NAN;
    unit += strspn(unit, " ");
    return trunc(count * (*unit != '\0' ? unit_length(unit) : (double)bare_unit));
}

/* `text` is what follows the P: 1DT2H3M4.5S. */
static double read_iso_8601(const char *text)
{
    double total = NAN;
    for (bool in_time = false; *text != '\0';) {
        if (toupper((unsigned char)*text) == 'T' && !in_time) {
            in_time = true;
            text++;
        }
        char *unit;
        double count = strtod(text, &unit);
        if (!isdigit((unsigned char)*text) || *unit == '\0' || strchr(in_time ? "HMShms" : "Dd", *unit) == NULL)
            return NAN;
        total = (isnan(total) ? 0 : total) + count * unit_length((char[]){*unit, '\0'});
        text = unit + 1;
    }
    return round(total);
}

bool duration_from_text(const char *text, mono_ms bare_unit, mono_ms *duration)
{
    double length = *text == 'P' || *text == 'p' ? read_iso_8601(text + 1) : read_number_and_unit(text, bare_unit);
    if (isnan(length))
        return false;
    *duration = (mono_ms)fmax(-LONGEST, fmin(length, LONGEST));
    return true;
}
