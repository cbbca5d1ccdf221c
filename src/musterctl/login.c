#include "login.h"

#include <stdlib.h>

#include "muster/base/text.h"

#define SECRET_MAX 4096

static enum err read_secret_file(const char *path, struct buf *secret, struct errmsg *why)
{
    struct buf content = {0};
    enum err rc = ctl_read_file(path, SECRET_MAX, &content, why);
    const char *text = buf_text(&content);
    if (rc == ERR_OK && strlen(text) != content.len)
        rc = err_set(why, ERR_INVALID, "%s is not plain text; save it as UTF-8", path);
    text = text_skip_bom(text);
    buf_add(secret, text, strcspn(text, "\r\n"));
    if (rc == ERR_OK && secret->len == 0)
        rc = err_set(why, ERR_INVALID, "%s has no password on its first line", path);
    buf_free(&content);
    return rc;
}

static enum err read_secret(const char *path, const char *variable, struct buf *secret, struct errmsg *why)
{
    const char *inherited = getenv(variable);
    enum err rc = ERR_OK;
    if (path != NULL)
        rc = read_secret_file(path, secret, why);
    else if (inherited != NULL)
        buf_add_text(secret, inherited);
    return secret->failed ? err_nomem(why) : rc;
}

static enum err read_user(struct login *login, const struct invocation *call, struct errmsg *why)
{
    const char *user = call->text[OPTION_USER], *file = call->text[OPTION_PASSWORD_FILE];
    if (user == NULL)
        return file == NULL ? ERR_OK : err_set(why, ERR_INVALID, "--password-file needs --user");
    if (strchr(user, ':') != NULL)
        return err_set(why, ERR_INVALID, "--user takes a name alone; the password goes into " PASSWORD_SOURCES);
    struct buf password = {0};
    enum err rc = read_secret(file, "MUSTER_PASSWORD", &password, why);
    if (rc == ERR_OK && password.len == 0)
        rc = err_set(why, ERR_INVALID, "--user needs a password, in " PASSWORD_SOURCES);
    transport_add_escaped(&login->userinfo, user);
    buf_add_char(&login->userinfo, ':');
    transport_add_escaped(&login->userinfo, buf_text(&password));
    buf_add_char(&login->userinfo, '@');
    buf_free(&password);
    return login->userinfo.failed ? err_nomem(why) : rc;
}

static enum err read_certificates(struct login *login, const struct invocation *call, struct errmsg *why)
{
    const char *const *text = call->text;
    struct buf key_password = {0}, trust_password = {0};
    enum err rc = read_secret(text[OPTION_KEY_PASSWORD_FILE], "MUSTER_KEY_PASSWORD", &key_password, why);
    if (rc == ERR_OK)
        rc = read_secret(text[OPTION_TRUST_PASSWORD_FILE], "MUSTER_TRUST_PASSWORD", &trust_password, why);
    struct credential_files files = {.certificate = text[OPTION_CERT],
                                     .private_key = text[OPTION_KEY],
                                     .trust_certificate = text[OPTION_CACERT],
                                     .key_store = text[OPTION_KEY_STORE],
                                     .key_store_password = key_password.data,
                                     .trust_store = text[OPTION_TRUST_STORE],
                                     .trust_store_password = trust_password.data};
    if (rc == ERR_OK)
        rc = transport_trust_load(login->transport.trust, &files, why);
    buf_free(&key_password);
    buf_free(&trust_password);
    return rc;
}

/* Waiting for a silent server for longer than a heartbeat's interval would cost the lease before the fail-over. */
static mono_ms request_timeout(const struct invocation *call)
{
    mono_ms timeout = call->number[OPTION_REQUEST_TIMEOUT], interval = call->number[OPTION_INTERVAL];
    return (call->command->options & OPTION_BIT(OPTION_INTERVAL)) && interval < timeout ? interval : timeout;
}

enum err ctl_login_open(struct login *login, const struct invocation *call, struct errmsg *why)
{
    mono_ms timeout = request_timeout(call);
    *login = (struct login){.transport = {transport_trust_new(), timeout, timeout}};
    enum err rc = login->transport.trust != NULL ? read_user(login, call, why) : err_nomem(why);
    if (rc == ERR_OK)
        rc = read_certificates(login, call, why);
    return rc == ERR_OK || rc == ERR_NOMEM ? rc : ERR_INVALID;
}

void ctl_login_close(struct login *login)
{
    transport_trust_free(login->transport.trust);
    buf_free(&login->userinfo);
}
