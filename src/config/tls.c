/* Checks the rows of TLS together. Half a set-up stops the start, and never leaves a node on plain HTTP. */
#include <errno.h>
#include <unistd.h>

#include "load.h"

static void require_readable(struct load *load, enum row_id id, const char *path)
{
    if (path != NULL && access(path, R_OK) != 0) {
        const char *cause = strerrordesc_np(errno);
        load_problem(load, row_property(load->settings, id), "cannot read %s: %s", path, cause);
    }
}

static void refuse_if_given(struct load *load, enum row_id id, const char *needs)
{
    const struct property *property = row_property(load->settings, id);
    if (property != NULL)
        load_problem(load, property, "needs %s", needs);
}

static void listener_tls_check(struct load *load)
{
    static const char identity[] = "server.ssl.certificate or server.ssl.key-store";
    const struct settings *settings = load->settings;
    bool asks_clients = strcmp(settings->ssl_client_auth, "none") != 0;
    if (!settings->serves_tls) {
        refuse_if_given(load, ROW_ssl_enabled, identity);
        refuse_if_given(load, ROW_ssl_private_key, identity);
        refuse_if_given(load, ROW_ssl_key_store_password, identity);
    }
    if (asks_clients && !settings->serves_tls)
        refuse_if_given(load, ROW_ssl_client_auth, identity);
    else if (asks_clients && settings->ssl_trust_certificate == NULL && settings->ssl_trust_store == NULL)
        refuse_if_given(load, ROW_ssl_client_auth, "server.ssl.trust-certificate or server.ssl.trust-store");
    if (settings->ssl_private_key == NULL)
        refuse_if_given(load, ROW_ssl_certificate, rows[ROW_ssl_private_key].name);
    require_readable(load, ROW_ssl_certificate, settings->ssl_certificate);
    require_readable(load, ROW_ssl_private_key, settings->ssl_private_key);
    require_readable(load, ROW_ssl_trust_certificate, settings->ssl_trust_certificate);
    require_readable(load, ROW_ssl_key_store, settings->ssl_key_store);
    require_readable(load, ROW_ssl_trust_store, settings->ssl_trust_store);
}

void tls_derive(struct load *load)
{
    struct settings *settings = load->settings;
    if (settings->ssl_enabled && load->arena->failure == ERR_OK) {
        settings->serves_tls = settings->ssl_certificate != NULL || settings->ssl_key_store != NULL;
        listener_tls_check(load);
    }
    if (settings->client_tls_enabled) {
        require_readable(load, ROW_client_key_store, settings->client_key_store);
        require_readable(load, ROW_client_trust_store, settings->client_trust_store);
    }
}
