/* shared.h: what the tests need to run a handler without a socket. */
#pragma once
#include "exchange.h"
#include "wait.h"
