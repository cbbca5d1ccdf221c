/* profiles.h: which profiles are active, and which documents they bring into force. Part of a load. */
#pragma once
#include "sources.h"

/* Sets the active profiles from the sources in force. */
void profiles_activate(struct load *load);

/* Whether a document is in force. One that depends on a profile is not until the profiles are known. */
bool profiles_admit(struct load *load, const struct source *document);

/* Refuses a choice of profiles in a document that a profile brought in. */
void profiles_verify(struct load *load);
