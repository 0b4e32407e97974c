// Shows one screen with sample figures. It joins nothing and stores nothing.

import { settings, show } from "./view.js";

const inMinutes = (minutes) => new Date(Date.now() + minutes * 60_000).toISOString();

const ticket = {
  id: "t0123456789abcdefSampleReference0",
  status: "waiting",
  position: 4521,
  waiting: 45_210,
  estimatedWaitSeconds: 1080,
};
const inLine = { ticket, firstPosition: 12_000 };
const countdown = { opensAt: inMinutes(83), nowMs: Date.now };
const samples = {
  scheduled: countdown,
  prequeue: { ...countdown, ticket: { ...ticket, position: null } },
  waiting: inLine,
  paused: inLine,
  reconnecting: inLine,
  admitted: { ticket: { status: "admitted", sessionExpiresAt: inMinutes(20) }, canEnter: true },
};

export const preview = (screen) => show(screen, samples[screen]);

preview(settings.preview);
