/* libmortise: keep a program's key behind the user's password, PIN or security key.
 *
 *     unsigned char key[32];
 *     if (mortise_key("notes", MORTISE_CREATE, NULL, key) != MORTISE_OK) fprintf(stderr, "%s\n", mortise_error());
 *
 * Build with `pkg-config --cflags --libs mortise`.
 *
 * The library is a client of the user's agent, which it finds as the `mortise` command does. If no personal agent is
 * running, it runs that command to start one, so the program may get a SIGCHLD. It links only libc, starts no thread,
 * installs no signal handler and never ends the program. Any thread may call it, and so may the child of a fork.
 *
 * Each call blocks until it is done, which may take as long as a person does. It returns MORTISE_OK, or the exit code
 * that the command would give. All text is UTF-8.
 */
#ifndef MORTISE_H
#define MORTISE_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What a call returns. */
enum {
    MORTISE_OK = 0,
    MORTISE_FAILED = 1,       /* Anything that no other code covers. */
    MORTISE_BAD_INPUT = 2,    /* A bad name, flag or pointer. */
    MORTISE_WRONG_SECRET = 3, /* The person's answer was wrong. */
    MORTISE_WAIT = 4,         /* After wrong answers, a delay is running. */
    MORTISE_RECONNECT = 5,    /* A managed vault must reach its authority first. */
    MORTISE_UNENROLLED = 6,   /* The user has no vault. */
    MORTISE_UNAVAILABLE = 7,  /* The agent, a factor or the TPM cannot be used now. */
    MORTISE_DAMAGED = 8,      /* What was asked for exists, and cannot be read. Do not make it anew. */
    MORTISE_INPUT_NEEDED = 9, /* The vault is locked, and nobody could be asked. */
    MORTISE_REFUSED = 10,     /* The policy does not allow it. */
    MORTISE_NOT_FOUND = 11,   /* There is no such key, record or field. */
    MORTISE_CANCELLED = 130   /* The person backed out, or a lock came first. */
};

/* Flags, joined with |. */
enum {
    /* Make the key if it is missing. It is given while the vault is unlocked, unless one of the next two says otherwise. */
    MORTISE_CREATE = 1,
    /* Have the person give a factor now, whatever the key's lifetime, and leave the vault as locked as it was. A key
     * that is made with this flag always takes one. */
    MORTISE_FRESH = 2,
    /* A key that is made with this flag is still given after a screen lock, sleep or the idle lock. */
    MORTISE_SESSION = 4,
    /* Never turn to the person, not even for a touch. Return MORTISE_INPUT_NEEDED instead. */
    MORTISE_NO_PROMPT = 8
};

/* How the library talks to the person. Either function may be null, and so may the whole. Without `ask`, Mortise's
 * desktop service prompts on the screen. If that is not running, a security key can still be touched, and a prompt that
 * needs an answer gives MORTISE_INPUT_NEEDED. Both are called on the calling thread, and their text lasts only until
 * they return. */
struct mortise_conversation {
    /* Shows a sentence, such as a request to touch the key, or a link. Text of several lines is a QR code, drawn for a
     * fixed-width font, light on dark. The code's own text comes next. */
    void (*say)(void *context, const char *text);
    /* Asks, and writes the answer with a final NUL and no line ending into the `size` bytes at `answer`, which the
     * library wipes. If `hidden` is not 0, do not show what is typed. Returns 0, or anything else to cancel. */
    int (*ask)(void *context, const char *prompt, int hidden, char *answer, size_t size);
    void *context;
};

/* Gets the named key. It is random, and the same for as long as the user keeps their vault or a backup of it.
 *
 * If the vault is locked, the person is asked to unlock it. On failure `key` is zeroed. Any program of the user's can
 * ask for any key, and a key that was given cannot be taken back: wipe it when mortise_watch says so. */
int mortise_key(const char *name, unsigned flags, const struct mortise_conversation *conversation, unsigned char key[32]);

/* Reads a field of a record, such as the "password" of "mail". The only flag that it takes is MORTISE_NO_PROMPT.
 *
 * `*value` gets `*size` bytes and then a NUL, or null on failure. Release it with mortise_free. */
int mortise_field(const char *record, const char *field, unsigned flags, const struct mortise_conversation *conversation,
                  char **value, size_t *size);

/* Wipes and frees what mortise_field gave. Null is allowed. */
void mortise_free(char *value, size_t size);

/* Where the vault stands. Later releases may add states. */
enum {
    MORTISE_STATE_UNAVAILABLE = 0, /* It is damaged, or its device key is gone. */
    MORTISE_STATE_UNENROLLED = 1,  /* There is none. */
    MORTISE_STATE_LOCKED = 2,
    MORTISE_STATE_UNLOCKED = 3,
    MORTISE_STATE_STALE = 4 /* It is a managed vault that has been offline for too long. */
};

/* Gives one of those. It asks nobody, and does not keep the vault from locking when idle. */
int mortise_state(int *state);

/* Gives a descriptor that is readable once the vault has locked, for whatever reason, or the agent has ended. If the
 * vault is locked already, that is at once. Poll it, and close it when done. It is closed on exec. */
int mortise_watch(int *descriptor);

/* Why this thread's last call failed, in a sentence for the person. It is never null, and lasts until the next call. */
const char *mortise_error(void);

#ifdef __cplusplus
}
#endif

#endif
