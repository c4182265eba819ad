// A PKCS#11 module that passes everything on to SoftHSM, and adds what a card has and SoftHSM lacks: a PIN of 6 to 8
// bytes that locks after three misses, and a PIN pad. It keeps its state in the folder CARD:
//
//   misses   a byte for each wrong PIN since the last right one
//   logins   a letter for each C_Login: u for the user's, c for a context-specific one
//   pad      if present, the reader has a pad, and this is typed on it; if empty, its cancel key is pressed

#include <dlfcn.h>
#include <p11-kit/pkcs11.h>
#include <stdio.h>
#include <sys/stat.h>

static CK_FUNCTION_LIST *softhsm, card;

// -1 if there is no such file.
static long size_of(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 ? status.st_size : -1;
}

static void append(const char *path, char letter) {
    FILE *file = fopen(path, "a");
    fputc(letter, file);
    fclose(file);
}

static CK_RV get_token_info(CK_SLOT_ID slot, CK_TOKEN_INFO *info) {
    CK_RV result = softhsm->C_GetTokenInfo(slot, info);
    long misses = size_of(CARD "/misses");
    info->ulMinPinLen = 6;
    info->ulMaxPinLen = 8;
    if (misses == 2) info->flags |= CKF_USER_PIN_FINAL_TRY;
    if (misses >= 3) info->flags |= CKF_USER_PIN_LOCKED;
    if (size_of(CARD "/pad") >= 0) info->flags |= CKF_PROTECTED_AUTHENTICATION_PATH;
    return result;
}

static CK_RV login(CK_SESSION_HANDLE session, CK_USER_TYPE role, CK_UTF8CHAR *pin, CK_ULONG length) {
    append(CARD "/logins", role == CKU_USER ? 'u' : 'c');
    if (size_of(CARD "/misses") >= 3) return CKR_PIN_LOCKED;

    CK_UTF8CHAR typed[8];
    FILE *pad = fopen(CARD "/pad", "r");
    if (pad) {
        length = fread(typed, 1, sizeof typed, pad);
        fclose(pad);
        if (pin) return CKR_ARGUMENTS_BAD;
        if (length == 0) return CKR_FUNCTION_CANCELED;
        pin = typed;
    }
    CK_RV result = softhsm->C_Login(session, role, pin, length);
    if (result == CKR_PIN_INCORRECT) append(CARD "/misses", 'x');
    if (result == CKR_OK) remove(CARD "/misses");
    return result;
}

CK_RV C_GetFunctionList(CK_FUNCTION_LIST **list) {
    void *library = dlopen(SOFTHSM, RTLD_NOW | RTLD_DEEPBIND);
    if (!library) return CKR_GENERAL_ERROR;
    ((CK_C_GetFunctionList)dlsym(library, "C_GetFunctionList"))(&softhsm);
    card = *softhsm;
    card.C_GetTokenInfo = get_token_info;
    card.C_Login = login;
    *list = &card;
    return CKR_OK;
}
