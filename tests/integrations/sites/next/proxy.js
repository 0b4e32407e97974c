// The conformance suite's shop on Next.js. `/checkout` is left to the guide's example.

import { NextResponse } from "next/server";
import { proxy as fromTheGuide } from "./guide.js";
import { shopGuard } from "./shop.js";

const guard = shopGuard(process.env, ({ headers }) =>
  headers.get("x-forwarded-for").split(",").at(-1).replace("::ffff:", ""),
);

export function proxy(request) {
  if (request.nextUrl.pathname === "/checkout") return fromTheGuide(request);
  return guard(request, (session) => {
    const headers = new Headers(request.headers);
    headers.set("x-waiting-room-ticket", session?.ticketId ?? "");
    return NextResponse.next({ request: { headers } });
  });
}
