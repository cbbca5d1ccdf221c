/* exposition.h: writes Prometheus's text format. Start from {0}; a failure shows in `text`. Not thread-safe. */
#pragma once
#include "muster/base/buf.h"

#define EXPOSITION_TYPE "text/plain; version=0.0.4; charset=utf-8"

struct exposition {
    struct buf text;
    const char *family; /* the metric that samples belong to */
};

/* Names and values in turn. Values may be any UTF-8. */
#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* A name that ends in "_total" makes a counter, and any other a gauge. Both texts are constants. */
void exposition_open(struct exposition *out, const char *name, const char *help);
void exposition_add(struct exposition *out, const char *const *labels, double value); /* `labels` may be NULL */

/* A metric with one sample and no labels. */
void exposition_single(struct exposition *out, const char *name, const char *help, double value);

/* A histogram's samples have a suffix, such as "_bucket". */
void exposition_open_histogram(struct exposition *out, const char *name, const char *help);
void exposition_add_part(struct exposition *out, const char *suffix, const char *const *labels, double value);

/* The usual `process_*`, but for those that the system will not tell. Reads /proc. */
void exposition_add_process(struct exposition *out, double started);
