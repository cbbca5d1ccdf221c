#include "scalar.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "muster/base/text.h"

#define NUMBER_MAX 256 /* a longer scalar is text */

bool scalar_rules_init(struct scalar_rules *rules)
{
    static const char integer[] =
        "^[-+]?(0b_*[01][01_]*|0_*[0-7][0-7_]*|0|0x_*[0-9a-fA-F][0-9a-fA-F_]*|[1-9][0-9_]*(:[0-5]?[0-9])*)$";
    static const char real[] = "^[-+]?(([0-9][0-9_]*\\.[0-9_]*|\\._*[0-9][0-9_]*)([eE][-+]?[0-9]+)?|"
                               "[0-9][0-9_]*[eE][-+]?[0-9]+)$";
    if (regcomp(&rules->integer, integer, REG_EXTENDED | REG_NOSUB) != 0)
        return false;
    if (regcomp(&rules->real, real, REG_EXTENDED | REG_NOSUB) == 0)
        return true;
    regfree(&rules->integer);
    return false;
}

void scalar_rules_free(struct scalar_rules *rules)
{
    regfree(&rules->integer);
    regfree(&rules->real);
}

/* Java's integers have no upper bound, and a password of twenty digits must come out the same. */
struct decimal {
    unsigned char digits[2 * NUMBER_MAX]; /* the least significant first */
    size_t count;
};

static void decimal_push(struct decimal *number, unsigned base, unsigned digit)
{
    for (size_t i = 0; i < number->count || digit > 0; i++) {
        digit += number->digits[i] * base;
        number->digits[i] = digit % 10;
        digit /= 10;
        number->count += i == number->count;
    }
}

static const char *integer_text(struct arena *arena, const char *text)
{
    bool negative = *text == '-';
    text += *text == '-' || *text == '+';
    unsigned base = *text != '0' ? 10 : text[1] == 'x' ? 16 : text[1] == 'b' ? 2 : 8;
    struct decimal number = {0};
    for (text += base == 16 || base == 2 ? 2 : 0; *text != '\0' && *text != ':'; text++)
        decimal_push(&number, base, (unsigned)strtoul((char[]){*text, '\0'}, NULL, 16));
    for (; text != NULL && *text == ':'; text = strchr(text + 1, ':'))
        decimal_push(&number, 60, (unsigned)strtoul(text + 1, NULL, 10));

    struct buf out = {0};
    buf_add_text(&out, number.count == 0 ? "0" : negative ? "-" : "");
    while (number.count > 0)
        buf_add_char(&out, (char)('0' + number.digits[--number.count]));
    return arena_take(arena, &out);
}

const char *scalar_from_real(struct arena *arena, double value)
{
    if (isinf(value))
        return value < 0 ? "-Infinity" : "Infinity";
    char shortest[32];
    int decimals = 0;
    do
        snprintf(shortest, sizeof shortest, "%.*e", ++decimals, value);
    while (strtod(shortest, NULL) != value);
    int mantissa_len = (int)strcspn(shortest, "e"), exponent = (int)strtol(shortest + mantissa_len + 1, NULL, 10);
    if (exponent < -3 || exponent >= 7)
        return arena_printf(arena, "%.*sE%d", mantissa_len, shortest, exponent);
    decimals -= exponent + (shortest[mantissa_len - 1] == '0');
    return arena_printf(arena, "%.*f", decimals > 1 ? decimals : 1, value);
}

/* Lower case, upper case or capitalised. */
static bool is_keyword(const char *text, const char *word)
{
    if (strcasecmp(text, word) != 0)
        return false;
    bool upper = true;
    for (const char *at = text; *at != '\0'; at++)
        upper &= !islower((unsigned char)*at);
    return upper || strcmp(text + 1, word + 1) == 0;
}

const char *scalar_resolve(const struct scalar_rules *rules, struct arena *arena, const char *text)
{
    static const char *const keywords[][2] = {{"~", ""},      {"null", ""},       {"true", "true"}, {"yes", "true"},
                                              {"on", "true"}, {"false", "false"}, {"no", "false"},  {"off", "false"}};
    for (size_t i = 0; i < COUNT_OF(keywords); i++)
        if (is_keyword(text, keywords[i][0]))
            return keywords[i][1];
    if (strlen(text) >= NUMBER_MAX)
        return text;
    char digits[NUMBER_MAX] = "", *end = digits;
    for (const char *at = text; *at != '\0'; at++)
        if (*at != '_')
            *end++ = *at;
    if (regexec(&rules->integer, text, 0, NULL, 0) == 0)
        return integer_text(arena, digits);
    if (regexec(&rules->real, text, 0, NULL, 0) == 0)
        return scalar_from_real(arena, strtod(digits, NULL));
    return text;
}
