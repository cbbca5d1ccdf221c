/* verdicts.h: says what becomes of each key that was given: used, not needed, warned of or refused. Part of a load. */
#pragma once
#include "sources.h"

void verdicts_give(struct load *load);
