/* events.h: what the history tells of a change. No state. */
#pragma once
#include "muster/store/history.h"

/* Tells any number of events, oldest first. They are borrowed. */
typedef void event_fn(void *ctx, const struct history_event *event);
void events_of_change(const struct change *change, event_fn *tell, void *ctx);

/* Whether the type, cause, status and origin are words that an event can have. */
bool event_has_known_words(const struct history_event *event);
