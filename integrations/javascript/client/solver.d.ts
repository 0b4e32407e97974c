/** The reply of `GET /queues/{id}/challenge`. */
export interface Challenge {
  parameters: {
    algorithm: string;
    salt: string;
    nonce: string;
    cost: number;
    keyLength: number;
    keyPrefix: string;
  };
  signature: string;
}

/**
 * The value for a join's `challenge` field. Works in slices of 10 ms, so the interface stays alive.
 * `WaitingRoom.join` calls this by itself.
 */
export function solve(challenge: Challenge, options?: { signal?: AbortSignal }): Promise<string>;
