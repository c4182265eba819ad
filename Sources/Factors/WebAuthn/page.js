// Asks the browser for a passkey's PRF output, and posts it, or the name of a refusal, to the plugin.

const RELYING_PARTY = "localhost";
// EdDSA, ES256 and RS256. Any will do, since no signature is used.
const ALGORITHMS = [-8, -7, -257];
const FLAGS_OFFSET = 32;
const USER_VERIFIED = 0x04;
const BEFORE_UNLOCKING = "Your browser will ask for the passkey, and for its PIN, fingerprint or screen lock.";
const BEFORE_ENROLLING = "Your browser will ask where to keep the passkey. It can then unlock this vault.";

const main = document.querySelector("main");
const heading = document.querySelector("h1");
const status = document.querySelector("#status");
const proceed = document.querySelector("#continue");
const { user, salt, credential, transports, enrolled } = main.dataset;
// Aborting closes the browser's dialog, and nothing is posted afterwards.
const ceremony = new AbortController();

class Refusal extends Error {}

const random = (count) => crypto.getRandomValues(new Uint8Array(count));
const fromHex = (text) => Uint8Array.from(text.match(/../g), (pair) => parseInt(pair, 16));
const toHex = (bytes) => Array.from(new Uint8Array(bytes), (byte) => byte.toString(16).padStart(2, "0")).join("");
const extensions = { prf: { eval: { first: fromHex(salt) } } };

function show(state, text, title) {
  main.dataset.state = state;
  status.textContent = text;
  proceed.disabled = state !== "ready";
  if (title) {
    heading.textContent = title;
    document.title = `${title} · Mortise`;
    heading.focus();
  }
}

function showExpired() {
  show("ended", "Mortise is no longer waiting for this page. Close it, and start again.", "This page has expired");
}

// A security key has another secret for an unverified user, which must never be taken for this one.
function requireVerified(authenticatorData) {
  if (!(new Uint8Array(authenticatorData)[FLAGS_OFFSET] & USER_VERIFIED)) throw new Refusal("unverified");
}

async function evaluate(credential, transports) {
  const allowed = { type: "public-key", id: fromHex(credential), transports: transports.split(",").filter(Boolean) };
  const assertion = await navigator.credentials.get({
    signal: ceremony.signal,
    publicKey: {
      rpId: RELYING_PARTY,
      challenge: random(32),
      allowCredentials: [allowed],
      userVerification: "required",
      extensions,
    },
  });
  requireVerified(assertion.response.authenticatorData);
  const output = assertion.getClientExtensionResults().prf?.results?.first;
  if (!output) throw new Refusal("passkey-lacks-prf");
  return { credential, transports, output: toHex(output) };
}

async function enroll() {
  const made = await navigator.credentials.create({
    signal: ceremony.signal,
    publicKey: {
      rp: { id: RELYING_PARTY, name: "Mortise" },
      // The same handle twice would overwrite the earlier passkey, and its secret with it.
      user: { id: random(32), name: `${user} (Mortise)`, displayName: `Mortise vault of ${user}` },
      challenge: random(32),
      pubKeyCredParams: ALGORITHMS.map((alg) => ({ type: "public-key", alg })),
      excludeCredentials: enrolled.split(",").filter(Boolean).map((id) => ({ type: "public-key", id: fromHex(id) })),
      authenticatorSelection: { residentKey: "preferred", userVerification: "required" },
      extensions,
    },
  });
  const { prf } = made.getClientExtensionResults();
  if (!prf || prf.enabled === false) {
    // Spares the person a useless passkey in their list, where the browser can.
    PublicKeyCredential.signalUnknownCredential?.({ rpId: RELYING_PARTY, credentialId: made.id }).catch(() => {});
    throw new Refusal(prf ? "passkey-lacks-prf" : "browser-lacks-prf");
  }
  const credential = toHex(made.rawId);
  const transports = made.response.getTransports().join();
  if (prf.results?.first) {
    requireVerified(made.response.getAuthenticatorData());
    return { credential, transports, output: toHex(prf.results.first) };
  }
  show("waiting", "The passkey is made. Confirm once more, so that it gives its secret.");
  return evaluate(credential, transports);
}

async function ask() {
  try {
    const capabilities = await window.PublicKeyCredential?.getClientCapabilities?.();
    if (!window.PublicKeyCredential || capabilities?.["extension:prf"] === false) {
      throw new Refusal("browser-lacks-prf");
    }
    return await (credential ? evaluate(credential, transports) : enroll());
  } catch (error) {
    if (error instanceof Refusal) return { refusal: error.message };
    if (error.name === "InvalidStateError" && !credential) return { refusal: "enrolled" };
    return { refusal: error.name === "NotAllowedError" ? "declined" : "failed" };
  }
}

async function conclude(answer) {
  if (ceremony.signal.aborted) return;
  ceremony.abort();
  let response, message;
  try {
    response = await fetch("answer", { method: "POST", body: JSON.stringify(answer) });
    message = await response.text();
  } catch {
    return showExpired();
  }
  if (!response.ok) {
    show("failed", "Mortise could not read the passkey's answer. Reload this page to try again.", "That did not work");
  } else if (answer.refusal === "cancelled") {
    show("ended", "Nothing was changed. You can close this page.", "Cancelled");
  } else if (answer.refusal) {
    show("failed", message, "That did not work");
  } else if (credential) {
    // Only the vault knows whether the secret fits, so the page claims no more than it saw.
    show("done", "Close this page and return to Mortise, which shows the result.", "Your passkey has answered");
  } else {
    show("done", "One step is left: Mortise gives you a second page, to test the passkey.", "Passkey created");
  }
}

proceed.addEventListener("click", async () => {
  show("waiting", "Follow your browser's prompt.");
  await conclude(await ask());
});
document.querySelector("#cancel").addEventListener("click", () => conclude({ refusal: "cancelled" }));

// This reply lasts as long as the plugin does. After that, anyone could be listening on the port.
try {
  const watch = await fetch("watch", { method: "POST" });
  if (watch.ok && !ceremony.signal.aborted) {
    show("ready", credential ? BEFORE_UNLOCKING : BEFORE_ENROLLING);
    proceed.focus();
    await watch.text();
  }
} catch {
  // A broken connection means the same as a closed one.
}
if (!ceremony.signal.aborted) {
  ceremony.abort();
  showExpired();
}
