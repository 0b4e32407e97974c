// Solves the service's proof of work: ALTCHA version 2, with SHA-256.
//
// The hash is written out here because crypto.subtle is missing on plain HTTP and in React Native,
// and costs a promise per try. A try is one 64-byte block, so nothing is allocated in the loop.

import { WaitingRoomError, stopped } from "./api.js";

const SLICE_MS = 10;
const TRIES_PER_LOOK_AT_THE_CLOCK = 256;
const LONGEST_SEED_BYTES = 48;
const LAST_COUNTER = 2 ** 32 - 1;

// FIPS 180-4 defines the constants as the fractions of the roots of the first primes.
const PRIMES = [];
for (let n = 2; PRIMES.length < 64; n++) if (PRIMES.every((prime) => n % prime)) PRIMES.push(n);
const fraction = (root) => (root % 1) * 2 ** 32;
const INITIAL = Int32Array.from(PRIMES.slice(0, 8), (prime) => fraction(Math.sqrt(prime)));
const ROUND = Int32Array.from(PRIMES, (prime) => fraction(Math.cbrt(prime)));

const rotate = (word, bits) => (word >>> bits) | (word << (32 - bits));

/** Hashes the padded block in the first 16 of `w`'s 64 words into `digest`. */
function hashBlock(w, digest) {
  for (let i = 16; i < 64; i++) {
    const x = w[i - 15];
    const y = w[i - 2];
    const s0 = rotate(x, 7) ^ rotate(x, 18) ^ (x >>> 3);
    const s1 = rotate(y, 17) ^ rotate(y, 19) ^ (y >>> 10);
    w[i] = (w[i - 16] + s0 + w[i - 7] + s1) | 0;
  }
  let a = INITIAL[0], b = INITIAL[1], c = INITIAL[2], d = INITIAL[3];
  let e = INITIAL[4], f = INITIAL[5], g = INITIAL[6], h = INITIAL[7];
  for (let i = 0; i < 64; i++) {
    const s1 = rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25);
    const s0 = rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22);
    const t1 = (h + s1 + (g ^ (e & (f ^ g))) + ROUND[i] + w[i]) | 0;
    const t2 = (s0 + ((a & b) | (c & (a | b)))) | 0;
    h = g; g = f; f = e; e = (d + t1) | 0;
    d = c; c = b; b = a; a = (t1 + t2) | 0;
  }
  digest[0] = a; digest[1] = b; digest[2] = c; digest[3] = d;
  digest[4] = e; digest[5] = f; digest[6] = g; digest[7] = h;
  for (let i = 0; i < 8; i++) digest[i] += INITIAL[i];
}

const wordsOf = (hex) =>
  Int32Array.from(hex.match(/.{1,8}/g) ?? [], (word) => parseInt(word.padEnd(8, "0"), 16));

const hexOf = (words) =>
  Array.from(words, (word) => (word >>> 0).toString(16).padStart(8, "0")).join("");

function paddedBlock(words, length) {
  const block = new Int32Array(64);
  block.set(words);
  block[length] = 1 << 31;
  block[15] = length * 32;
  return block;
}

/** Returns a function that tries one counter, and gives the derived key if it is a solution. */
function attempt({ salt, nonce, cost, keyPrefix, keyLength }) {
  const seed = wordsOf(salt + nonce);
  const first = paddedBlock(seed, seed.length + 1);
  const repeated = paddedBlock([], 8);
  const digest = new Int32Array(8);
  const prefix = wordsOf(keyPrefix);
  const mask = wordsOf("f".repeat(keyPrefix.length));
  return (counter) => {
    first[seed.length] = counter;
    hashBlock(first, digest);
    for (let round = 1; round < cost; round++) {
      repeated.set(digest);
      hashBlock(repeated, digest);
    }
    for (let i = 0; i < prefix.length; i++) if ((digest[i] & mask[i]) !== prefix[i]) return null;
    return hexOf(digest).slice(0, keyLength * 2);
  };
}

/** Lets the page paint and take input. A background tab slows timers down, but not messages. */
function breathe() {
  return new Promise((resolve) => {
    if (!globalThis.document) return void setTimeout(resolve);
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = () => resolve(port1.close());
    port2.postMessage(null);
  });
}

export async function solve(challenge, { signal } = {}) {
  const { algorithm, salt, nonce } = challenge.parameters;
  const seedBytes = (salt + nonce).length / 2;
  if (algorithm !== "SHA-256" || seedBytes % 4 || seedBytes > LONGEST_SEED_BYTES) {
    const message = `This client cannot solve a ${algorithm} challenge of ${seedBytes} bytes.`;
    throw new WaitingRoomError("unsupported", message);
  }
  const keyFor = attempt(challenge.parameters);
  let sliceEndsMs = 0;
  for (let counter = 0; counter <= LAST_COUNTER; counter++) {
    if (counter % TRIES_PER_LOOK_AT_THE_CLOCK === 0 && Date.now() >= sliceEndsMs) {
      await breathe();
      if (signal?.aborted) throw stopped();
      sliceEndsMs = Date.now() + SLICE_MS;
    }
    const derivedKey = keyFor(counter);
    if (derivedKey) return btoa(JSON.stringify({ challenge, solution: { counter, derivedKey } }));
  }
  throw new WaitingRoomError("invalid_challenge", "The challenge has no solution.");
}
