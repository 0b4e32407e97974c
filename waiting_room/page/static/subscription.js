// Gets this browser's Web Push subscription.

const SUBSCRIBE_MS = 20000;

/** An iPhone has these only in a page that was added to the Home Screen. */
export const canSubscribe = ["PushManager", "Notification"].every((name) => name in window);

/** @returns {string} A trusted script address, where the browser knows of those. */
function workerAddress() {
  const address = `${location.pathname}/worker.js${location.search}`;
  const { trustedTypes } = /** @type {any} */ (window);
  const policy = trustedTypes?.createPolicy("worker", { createScriptURL: () => address });
  return policy?.createScriptURL("") ?? address;
}

/** @param {string} publicKey In base64url. */
async function subscribeWith(publicKey) {
  const registration = await navigator.serviceWorker.register(workerAddress());
  // The page lies outside the worker's scope, so `serviceWorker.ready` would never come.
  const coming = registration.installing ?? registration.waiting;
  while (coming && !["activated", "redundant"].includes(coming.state)) {
    await new Promise((resolve) => coming.addEventListener("statechange", resolve, { once: true }));
  }
  const bytes = atob(publicKey.replace(/-/g, "+").replace(/_/g, "/"));
  const applicationServerKey = Uint8Array.from(bytes, (each) => each.charCodeAt(0));
  const { pushManager } = registration;
  const subscribe = () => pushManager.subscribe({ userVisibleOnly: true, applicationServerKey });
  return subscribe().catch(async (error) => {
    // One that was made with the tenant's earlier key is in the way.
    if (error.name !== "InvalidStateError") throw error;
    await (await pushManager.getSubscription())?.unsubscribe();
    return subscribe();
  });
}

/**
 * Call it straight from a press. Gives null if the visitor does not allow notifications.
 * @param {string} publicKey
 * @returns {Promise<PushSubscription | null>}
 */
export async function subscription(publicKey) {
  if ((await Notification.requestPermission()) !== "granted") return null;
  return new Promise((resolve, reject) => {
    setTimeout(reject, SUBSCRIBE_MS, new Error("The push service did not answer."));
    subscribeWith(publicKey).then(resolve, reject);
  });
}
