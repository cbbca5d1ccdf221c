/* The machine's own name and address, from the kernel: no resolver is asked. */
#include <arpa/inet.h>
#include <ifaddrs.h>
#include <limits.h>
#include <net/if.h>
#include <unistd.h>

#include "load.h"
#include "mask.h"

static const char *first_address(struct arena *arena)
{
    char text[INET_ADDRSTRLEN] = "127.0.0.1";
    struct ifaddrs *all = NULL;
    for (const struct ifaddrs *each = getifaddrs(&all) == 0 ? all : NULL; each != NULL; each = each->ifa_next) {
        bool usable = (each->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP;
        if (usable && each->ifa_addr != NULL && each->ifa_addr->sa_family == AF_INET) {
            inet_ntop(AF_INET, &((const struct sockaddr_in *)each->ifa_addr)->sin_addr, text, sizeof text);
            break;
        }
    }
    freeifaddrs(all);
    return arena_copy(arena, text, strlen(text));
}

void host_detect(struct load *load)
{
    char name[HOST_NAME_MAX + 1];
    bool named = gethostname(name, sizeof name) == 0 && *name != '\0';
    load->settings->detected_hostname = named ? mask_controls(load->arena, name) : "localhost";
    load->settings->detected_ip = first_address(load->arena);
}
