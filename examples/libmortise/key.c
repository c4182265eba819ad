// Gets this program's key, and forgets it when the vault locks.
//
//     cc key.c $(pkg-config --cflags --libs mortise) -o key && ./key
#include <mortise.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void say(void *context, const char *text) { fprintf(context, "%s\n", text); }

static int ask(void *context, const char *prompt, int hidden, char *answer, size_t size) {
    (void)hidden;
    fprintf(context, "%s: ", prompt);
    char *typed = getpass("");
    if (!typed) return -1;
    snprintf(answer, size, "%s", typed);
    explicit_bzero(typed, strlen(typed));
    return 0;
}

int main(void) {
    struct mortise_conversation terminal = {say, ask, stderr};
    struct pollfd lock = {.events = POLLIN};
    unsigned char key[32];

    int status = mortise_key("example", MORTISE_CREATE, &terminal, key);
    if (status == MORTISE_OK) status = mortise_watch(&lock.fd);
    if (status != MORTISE_OK) {
        fprintf(stderr, "%s\n", mortise_error());
        return status;
    }
    puts("I have my key, and would open my database with it. Run `mortise lock` elsewhere.");
    fflush(stdout);

    poll(&lock, 1, -1);
    explicit_bzero(key, sizeof key);
    puts("The vault has locked, so I have wiped it.");
    return 0;
}
