/* profiles.h: the cloud platform and the active profiles, and which documents they bring into force. Part of a load. */
#pragma once
#include "sources.h"

/* Each decides from the sources in force. The platform comes first. */
void profiles_choose_platform(struct config_load *load);
void profiles_activate(struct config_load *load);

/* Whether a document is in force. One that depends on the platform or on a profile is not, until that is known. */
bool profiles_admit(struct config_load *load, const struct source *document);

/* Spring Boot 4 takes `spring.profiles.active`, `.default` and `.group` from a document that is not in force. */
bool profiles_may_choose(struct config_load *load, const struct source *skipped);

/* Refuses a choice of profiles in a document that a profile brought in, and warns of a profile that brings nothing. */
void profiles_verify(struct config_load *load);
