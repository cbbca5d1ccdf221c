/* steps.h: the steps of a load, in the order in which load.c runs them. No step calls another, and each has the file
 * that it is named after. rows_bind, in bind.h, comes after the second. */
#pragma once
#include "sources.h"

/* Reads the sources that beat every file: the environment, Java options, JSON in variables, the arguments. */
void overrides_read(struct config_load *load);
/* MODE_SERVE for an argument that is no mode's flag. */
enum run_mode argument_mode(const char *argument);

/* Reads the files and what they import, and brings their documents into force in Spring's order. */
void imports_load(struct config_load *load);

/* Derives the users, and checks TLS. Half a set-up stops the start, so that it never leaves a node open. */
void access_derive(struct config_load *load);

/* Derives the list of peers, and checks the settings that name other servers: zones, DNS records, remote regions. */
void peers_derive(struct config_load *load);

/* Derives the addresses to listen on, and the actuator's port and paths. */
void listeners_derive(struct config_load *load);

/* Derives the DNS server's address, domain and networks. */
void dns_server_derive(struct config_load *load);

/* Derives the health checks. They need networks, so that no address is called that the operator has not named. */
void health_derive(struct config_load *load);

/* Says what becomes of each key that was given: used, not needed, warned of or refused. */
void verdicts_give(struct config_load *load);
