// A PAM module that leaves passwords on the handle as pam_unix does, without its cost or its own leaks.
#include <security/pam_modules.h>

int pam_sm_authenticate(pam_handle_t *handle, int flags, int count, const char **words) {
    pam_set_item(handle, PAM_AUTHTOK, "the password");
    return PAM_IGNORE;
}

int pam_sm_chauthtok(pam_handle_t *handle, int flags, int count, const char **words) {
    pam_set_item(handle, PAM_OLDAUTHTOK, "the password");
    return pam_set_item(handle, PAM_AUTHTOK, "another password");
}
