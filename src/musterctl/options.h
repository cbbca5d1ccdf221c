/* options.h: every option, for the parser, --help and completion. Immutable. */
#pragma once
#include <stdint.h>

enum option_id {
    OPTION_SERVER,
    OPTION_JSON,
    OPTION_USER,
    OPTION_PASSWORD_FILE,
    OPTION_CACERT,
    OPTION_TRUST_STORE,
    OPTION_TRUST_PASSWORD_FILE,
    OPTION_CERT,
    OPTION_KEY,
    OPTION_KEY_STORE,
    OPTION_KEY_PASSWORD_FILE,
    OPTION_REQUEST_TIMEOUT,
    OPTION_HELP,
    OPTION_VERSION,
    OPTION_APP, /* the first that only some commands take */
    OPTION_PORT,
    OPTION_SECURE,
    OPTION_HOST,
    OPTION_IP,
    OPTION_ID,
    OPTION_STATUS,
    OPTION_STATE,
    OPTION_ZONE,
    OPTION_METADATA,
    OPTION_SEARCH,
    OPTION_COLUMN,
    OPTION_HEALTH,
    OPTION_HEALTH_INTERVAL,
    OPTION_INTERVAL,
    OPTION_ADDRESS,
    OPTION_BY,
    OPTION_SINCE,
    OPTION_UNTIL,
    OPTION_REASON,
    OPTION_LIMIT,
    OPTION_ALL,
    OPTION_UP,
    OPTION_STABLE,
    OPTION_DRAIN,
    OPTION_SET,
    OPTION_FOR,
    OPTION_DRY_RUN,
    OPTION_FORCE,
    OPTION_FULL,
    OPTION_UNTIL_SAFE,
    OPTION_TIMEOUT,
    OPTION_RETRY_FOR,
    OPTION_COUNT
};

#define OPTION_BIT(id) (UINT64_C(1) << (id))
#define OPTIONS_COMMON (OPTION_BIT(OPTION_APP) - 1)

#define PASSWORD_SOURCES "--password-file or $MUSTER_PASSWORD"
#define STATUS_NAMES "UP, DOWN, STARTING, OUT_OF_SERVICE or UNKNOWN"

/* An option that takes a pair or a name may be repeated. */
enum option_type { TAKES_NOTHING, TAKES_TEXT, TAKES_FILE, TAKES_NUMBER, TAKES_DURATION, TAKES_PAIR, TAKES_NAME };

struct option_row {
    const char *name;
    char letter; /* or 0 */
    enum option_type type;
    const char *placeholder, *help;
    const char *variable; /* gives the value if the option is absent */
    const char *fallback;
    const char *low, *high; /* of a number or a duration */
};

extern const struct option_row ctl_options[OPTION_COUNT];
