/* assets.h: the files in assets/, from which scripts/make/dashboard.mk writes this table. Constant. */
#pragma once

struct dashboard_asset {
    const char *name, *text;
};

/* Ends with a NULL name. */
extern const struct dashboard_asset dashboard_assets[];
