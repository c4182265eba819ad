// The TPM software stack, loaded when it is first needed, so that a machine with no TPM needs none of it.
#pragma once
#include <tss2/tss2_esys.h>
#include <tss2/tss2_mu.h>
#include <tss2/tss2_tctildr.h>

// clang-format off
#define MORTISE_TSS_FUNCTIONS(X) \
    X(Esys_, Initialize) X(Esys_, Finalize) X(Esys_, Free) X(Esys_, TR_Close) \
    X(Esys_, TR_FromTPMPublic) X(Esys_, TR_Serialize) X(Esys_, TR_Deserialize) X(Esys_, TR_GetName) X(Esys_, TR_SetAuth) \
    X(Esys_, StartAuthSession) X(Esys_, TRSess_SetAttributes) X(Esys_, TRSess_GetNonceTPM) X(Esys_, FlushContext) \
    X(Esys_, ReadPublic) X(Esys_, CreatePrimary) X(Esys_, EvictControl) X(Esys_, Create) X(Esys_, Load) \
    X(Esys_, MakeCredential) X(Esys_, ActivateCredential) X(Esys_, HMAC) X(Esys_, Sign) \
    X(Esys_, PolicySecret) X(Esys_, PolicySigned) X(Esys_, PolicyCommandCode) X(Esys_, PolicyGetDigest) \
    X(Esys_, NV_DefineSpace) X(Esys_, NV_UndefineSpace) X(Esys_, NV_ReadPublic) \
    X(Esys_, NV_Read) X(Esys_, NV_Write) X(Esys_, NV_Extend) X(Esys_, GetCapability) X(Esys_, ReadClock) \
    X(Tss2_, MU_TPM2B_PUBLIC_Marshal) X(Tss2_, MU_TPM2B_PUBLIC_Unmarshal) \
    X(Tss2_, TctiLdr_Initialize) X(Tss2_, TctiLdr_Finalize)
// clang-format on

struct mortise_tss {
#define X(prefix, name) __typeof__(prefix##name) *name;
    MORTISE_TSS_FUNCTIONS(X)
#undef X
};

/// Returns the functions, or null if the libraries are not installed.
const struct mortise_tss *mortise_load_tss(void);

/// A custom TCTI context for ESAPI. `owner` points to the Swift object that implements it.
struct mortise_relay {
    TSS2_TCTI_CONTEXT_COMMON_V1 common;
    void *owner;
};
