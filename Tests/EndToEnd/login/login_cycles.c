// A PAM host for valgrind. Each cycle loads the module, takes it through every call and unloads it, with a
// conversation function that misbehaves in one of several ways. Arguments: the stack's folder, the number of cycles.
#include <security/pam_appl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum habit { ANSWERS, FAILS, GIVES_NO_LIST, GIVES_NO_TEXT, HABITS };

static int converse(int count, const struct pam_message **messages, struct pam_response **responses, void *data) {
    enum habit habit = *(enum habit *)data;
    if (habit == FAILS) return PAM_CONV_ERR;
    *responses = habit == GIVES_NO_LIST ? NULL : calloc(count, sizeof **responses);
    for (int index = 0; habit == ANSWERS && index < count; index++)
        if (messages[index]->msg_style == PAM_PROMPT_ECHO_OFF) (*responses)[index].resp = strdup("123456");
    return PAM_SUCCESS;
}

int main(int count, char **arguments) {
    if (count != 3) return 2;
    int logins[HABITS] = {0}, denials = 0;
    for (int cycle = 0; cycle < atoi(arguments[2]); cycle++) {
        enum habit habit = cycle % HABITS;
        pam_handle_t *handle;
        if (pam_start_confdir("test", "alice", &(struct pam_conv){converse, &habit}, arguments[1], &handle)) return 1;
        logins[habit] += pam_authenticate(handle, 0) == PAM_SUCCESS;
        denials += pam_acct_mgmt(handle, 0) == PAM_PERM_DENIED;
        pam_chauthtok(handle, 0);
        // Some hosts leave out steps, and the module's notes must then go with the handle.
        if (cycle % 3 != 0) pam_setcred(handle, PAM_ESTABLISH_CRED);
        if (cycle % 5 != 0) pam_open_session(handle, 0);
        if (cycle % 7 != 0) pam_close_session(handle, 0);
        pam_end(handle, PAM_SUCCESS);
    }
    printf("%d\n", denials);
    for (enum habit habit = 0; habit < HABITS; habit++) printf("%d\n", logins[habit]);
    return 0;
}
