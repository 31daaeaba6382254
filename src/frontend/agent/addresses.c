#include "frontend/agent/addresses.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <string.h>

#include "common/strv.h"
#include "common/task.h"

static char *working;

struct lookup {
    const char *name;
    char **addresses;
};

static void add_address(char ***list, const struct sockaddr *address)
{
    char text[NI_MAXHOST];
    socklen_t size =
        address->sa_family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);

    /* One with a scope means nothing on another host. */
    if (getnameinfo(address, size, text, sizeof text, NULL, 0, NI_NUMERICHOST) == 0 &&
        !strchr(text, '%') && !strv_contains(*list, text))
        strv_add(list, text);
}

static int look_up(void *context)
{
    struct lookup *lookup = context;
    struct addrinfo *found;
    int status = getaddrinfo(lookup->name, NULL, NULL, &found);

    if (status != 0)
        return failure(ADDRESS_VARIABLE " is '%s': %s", lookup->name, gai_strerror(status));
    for (const struct addrinfo *at = found; at; at = at->ai_next)
        add_address(&lookup->addresses, at->ai_addr);
    freeaddrinfo(found);
    return 0;
}

static char **interface_addresses(void)
{
    static const int FAMILIES[] = {AF_INET, AF_INET6};
    struct ifaddrs *interfaces = NULL;
    char **list = NULL;

    getifaddrs(&interfaces);
    for (size_t i = 0; i < COUNT_OF(FAMILIES); i++)
        for (const struct ifaddrs *at = interfaces; at; at = at->ifa_next)
            if (at->ifa_addr && at->ifa_addr->sa_family == FAMILIES[i] && at->ifa_flags & IFF_UP &&
                !(at->ifa_flags & IFF_LOOPBACK))
                add_address(&list, at->ifa_addr);
    freeifaddrs(interfaces);
    if (!list)
        strv_add(&list, "127.0.0.1");
    return list;
}

char **addresses_to_offer(const struct context *context)
{
    struct lookup lookup = {.name = env_value(context->env, ADDRESS_VARIABLE)};

    if (!lookup.name)
        return interface_addresses();
    task_offload(look_up, &lookup);
    return lookup.addresses;
}

void addresses_note_working(const char *address)
{
    if (strcmp(address, "127.0.0.1") == 0)
        return;
    free(working);
    working = xstrdup(address);
}

char *addresses_best(void)
{
    if (working)
        return xstrdup(working);

    /* With no evidence yet, the cluster most likely knows us by our own name. */
    AUTO_STRV char **own = interface_addresses();
    struct lookup lookup = {.name = own_host_name()};
    const char *best = own[0];

    if (own[1])
        task_offload(look_up, &lookup);
    for (size_t i = strv_count(own); i-- > 0;)
        if (strv_contains(lookup.addresses, own[i]))
            best = own[i];
    strv_clear(&lookup.addresses);
    return xstrdup(best);
}
