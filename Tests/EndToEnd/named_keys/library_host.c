// A program that uses libmortise. Its first argument says what it does, and it prints what came of that.
#define _GNU_SOURCE
#include <assert.h>
#include <dirent.h>
#include <mortise.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void say(void *context, const char *text) {
    (void)context;
    fprintf(stderr, "said: %s\n", text);
}

// Its context is the answer. The answer "cancel" backs out, and "wait" first waits for a line of input.
static int ask(void *context, const char *prompt, int hidden, char *answer, size_t size) {
    fprintf(stderr, "asked%s: %s\n", hidden ? " in secret" : "", prompt);
    if (strcmp(context, "wait") == 0) getchar();
    snprintf(answer, size, "%s", (char *)context);
    return strcmp(context, "cancel") == 0;
}

static pid_t child = -1;

static int ask_and_fork(void *context, const char *prompt, int hidden, char *answer, size_t size) {
    child = fork();
    return ask(context, prompt, hidden, answer, size);
}

static int report(int status) {
    assert((status == 0) == (*mortise_error() == 0));
    fprintf(stderr, "%s\n", mortise_error());
    return status;
}

static int count_entries(const char *path) {
    DIR *folder = opendir(path);
    int count = 0;
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

static void read_signals(char lines[256]) {
    char line[128];
    FILE *status = fopen("/proc/self/status", "r");
    for (*lines = 0; fgets(line, sizeof line, status);) {
        if (!strncmp(line, "SigBlk", 6) || !strncmp(line, "SigIgn", 6) || !strncmp(line, "SigCgt", 6)) strcat(lines, line);
    }
    fclose(status);
}

// Every function, with and without success. Each thread must see only its own message.
static void *call_everything(void *rounds) {
    char missing[32];
    snprintf(missing, sizeof missing, "missing-%d.", gettid());
    for (long round = 0; round < (long)rounds; round++) {
        unsigned char key[32], again[32];
        char *value;
        size_t size;
        int state, watch;
        assert(mortise_key("shared", MORTISE_CREATE, NULL, key) == 0);
        assert(mortise_key("shared", 0, NULL, again) == 0 && memcmp(key, again, 32) == 0);
        assert(mortise_key(missing, 0, NULL, key) == MORTISE_NOT_FOUND && strstr(mortise_error(), missing));
        assert(mortise_field("mail", "password", 0, NULL, &value, &size) == 0 && strcmp(value, "hunter2") == 0);
        mortise_free(value, size);
        assert(mortise_state(&state) == 0 && state == MORTISE_STATE_UNLOCKED);
        assert(mortise_watch(&watch) == 0 && close(watch) == 0);
    }
    return NULL;
}

int main(int count, char **words) {
    struct mortise_conversation conversation = {say, ask, count > 4 ? words[4] : NULL};
    const struct mortise_conversation *person = count > 4 ? &conversation : NULL;
    unsigned char key[32];
    const char *task = words[1];

    if (!strcmp(task, "key")) {
        memset(key, 1, sizeof key);
        int status = mortise_key(words[2], atoi(words[3]), person, key);
        fwrite(key, 1, sizeof key, stdout);
        return report(status);
    } else if (!strcmp(task, "field")) {
        char *value;
        size_t size;
        int status = mortise_field(words[2], "password", atoi(words[3]), person, &value, &size);
        assert(status == 0 ? value[size] == 0 : !value);
        if (value) fwrite(value, 1, size, stdout);
        mortise_free(value, size);
        return report(status);
    } else if (!strcmp(task, "state")) {
        int state, status = mortise_state(&state);
        printf("%d", state);
        return report(status);
    } else if (!strcmp(task, "watch")) {
        struct pollfd lock = {.events = POLLIN};
        if (report(mortise_watch(&lock.fd))) return 1;
        puts(poll(&lock, 1, atoi(words[2])) ? "locked" : "watching");
        fflush(stdout);
        assert(poll(&lock, 1, -1) == 1 && lock.revents & POLLIN);
    } else if (!strcmp(task, "nulls")) {
        assert(mortise_key(NULL, 0, NULL, key) == 2 && mortise_key("a", 0, NULL, NULL) == 2);
        assert(mortise_state(NULL) == 2 && mortise_watch(NULL) == 2 && mortise_field("a", "b", 0, NULL, NULL, NULL) == 2);
        mortise_free(NULL, 0);
    } else if (!strcmp(task, "repeat")) {
        char before[256], after[256];
        int descriptors = count_entries("/proc/self/fd"), threads = count_entries("/proc/self/task");
        read_signals(before);
        call_everything((void *)atol(words[2]));
        read_signals(after);
        assert(count_entries("/proc/self/fd") == descriptors && count_entries("/proc/self/task") == threads);
        assert(strcmp(before, after) == 0);
    } else if (!strcmp(task, "threads")) {
        pthread_t threads[64];
        for (int index = 0; index < 64; index++) assert(!pthread_create(&threads[index], NULL, call_everything, (void *)10));
        // Each child is forked in the middle of the other threads' calls.
        for (int round = 0; round < 10; round++) {
            int status;
            if ((child = fork()) == 0) _exit(mortise_key("shared", MORTISE_CREATE, NULL, key));
            assert(waitpid(child, &status, 0) == child && status == 0);
        }
        for (int index = 0; index < 64; index++) pthread_join(threads[index], NULL);
    } else if (!strcmp(task, "fork")) {
        conversation.ask = ask_and_fork;
        int status = mortise_key(words[2], atoi(words[3]), &conversation, key), childs;
        if (child == 0) _exit(status == MORTISE_UNAVAILABLE && mortise_state(&childs) == 0 ? 0 : 1);
        assert(waitpid(child, &childs, 0) == child && childs == 0);
        fwrite(key, 1, sizeof key, stdout);
        return report(status);
    }
    return 0;
}
