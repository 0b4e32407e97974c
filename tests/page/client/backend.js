// The real service, as a tenant's backend uses it. pytest starts it, and names it in the environment.

import assert from "node:assert/strict";
import { setTimeout as pause } from "node:timers/promises";

const PATIENCE_MS = 30_000;

export const { WAITING_ROOM_URL: baseUrl, PUBLISHABLE_KEY: publishableKey } = process.env;

export async function backend(method, path, body) {
  const reply = await fetch(baseUrl + path, {
    method,
    headers: { Authorization: `Bearer ${process.env.API_KEY}`, "Content-Type": "application/json" },
    body: body && JSON.stringify(body),
  });
  const text = await reply.text();
  assert.ok(reply.ok, text);
  return text && JSON.parse(text);
}

export const createQueue = async (settings) =>
  (await backend("POST", "/queues", { name: "Final", capacity: 0, ...settings })).id;

export const change = (queueId, settings) => backend("PATCH", `/queues/${queueId}`, settings);

export const joinsOf = async (queueId) =>
  (await backend("GET", `/queues/${queueId}/stats`)).totals.joined;

export const access = (token, queueId) =>
  fetch(`${baseUrl}/access?queueId=${queueId}`, { headers: { Authorization: `Bearer ${token}` } });

export async function until(check) {
  const deadlineMs = Date.now() + PATIENCE_MS;
  for (;;) {
    const result = await check();
    if (result) return result;
    assert.ok(Date.now() < deadlineMs, `still false: ${check}`);
    await pause(20);
  }
}

export function asyncStorage() {
  const items = new Map();
  return {
    getItem: async (key) => items.get(key) ?? null,
    setItem: async (key, value) => void items.set(key, value),
  };
}
