// Asking the server again and again, whatever happens to the connection meanwhile.

const FIRST_RETRY_SECONDS = 0.5;
const LONGEST_RETRY_SECONDS = 5;
const failing = new Set(); // a token for each request that waits to be tried again

/** Waits, and throws if the view has been left meanwhile. */
export async function pause(seconds, signal) {
  await new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
  signal.throwIfAborted();
}

/** Gives the answer of `ask`, which is repeated after each temporary failure. It must only read. */
export async function persistently(ask, signal) {
  const token = Symbol();
  let seconds = FIRST_RETRY_SECONDS;
  try {
    while (true) {
      try {
        return await ask();
      } catch (error) {
        if (!error.isTemporary) throw error;
      }
      failing.add(token);
      showOutage();
      await pause(seconds, signal);
      seconds = Math.min(2 * seconds, LONGEST_RETRY_SECONDS);
    }
  } finally {
    failing.delete(token);
    showOutage();
  }
}

/**
 * Yields an answer of `ask` every so many seconds, until the loop is left or `signal` is aborted:
 * `for await (const job of poll(() => api(path, { signal }), 1, signal))`.
 */
export async function* poll(ask, seconds, signal) {
  while (true) {
    yield await persistently(ask, signal);
    do await pause(seconds, signal);
    while (document.hidden);
  }
}

function showOutage() {
  document.querySelector("#outage").hidden = failing.size === 0;
}
