#include "trust.h"

#include <stdlib.h>

struct transport_trust {
    pthread_mutex_t lock;
    struct trust_version *current;
};

struct transport_trust *transport_trust_new(void)
{
    struct transport_trust *trust = calloc(1, sizeof *trust);
    if (trust != NULL)
        pthread_mutex_init(&trust->lock, NULL);
    return trust;
}

void transport_trust_free(struct transport_trust *trust)
{
    if (trust == NULL)
        return;
    trust_version_unref(trust->current);
    pthread_mutex_destroy(&trust->lock);
    free(trust);
}

enum err transport_trust_load(struct transport_trust *trust, const struct credential_files *files, struct errmsg *why)
{
    struct trust_version *fresh = calloc(1, sizeof *fresh);
    enum err rc = fresh != NULL ? credentials_load(files, &fresh->credentials, why) : err_nomem(why);
    if (rc != ERR_OK) {
        free(fresh);
        return rc;
    }
    fresh->refs = 1;
    pthread_mutex_lock(&trust->lock);
    struct trust_version *old = trust->current;
    trust->current = fresh;
    pthread_mutex_unlock(&trust->lock);
    trust_version_unref(old);
    return ERR_OK;
}

struct trust_version *trust_current(struct transport_trust *trust)
{
    if (trust == NULL)
        return NULL;
    pthread_mutex_lock(&trust->lock);
    struct trust_version *version = trust->current;
    if (version != NULL)
        version->refs++;
    pthread_mutex_unlock(&trust->lock);
    return version;
}

void trust_version_unref(struct trust_version *version)
{
    if (version == NULL || --version->refs > 0)
        return;
    credentials_free(version->credentials);
    free(version);
}
