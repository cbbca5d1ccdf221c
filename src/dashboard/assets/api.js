// Calls to the node that served the page.

const READ_TIMEOUT_MS = 8000;
// A write may wait while the browser asks for a password.
const WRITE_TIMEOUT_MS = 120000;

// Built from parts, since fetch refuses a URL with the credentials that the page's own may have.
export const root = new URL(document.documentElement.dataset.root || '', location.origin + location.pathname);

/** The node did not answer, or something else answered in its place. */
export class Unreachable extends Error {}

export class Refusal extends Error {
    /**
     * @param {number} status
     * @param {string} message
     */
    constructor(status, message) {
        super(message);
        this.status = status;
    }
}

let clockOffset = 0;

/** The time on the node, to which all its timestamps refer. */
export function now() {
    return Date.now() + clockOffset;
}

/** @param {Response} response */
function noteClock(response) {
    const offset = Date.parse(response.headers.get('Date') || '') + 500 - Date.now();
    // The header counts whole seconds, so following it closely would make ages jitter.
    if (Math.abs(offset - clockOffset) > 2000)
        clockOffset = offset;
}

/** @param {Query} query */
export function queryString(query) {
    const pairs = Object.entries(query).flatMap(([name, value]) => value ? [[name, value]] : []);
    return pairs.length > 0 ? `?${new URLSearchParams(pairs)}` : '';
}

/** @type {(app: string, id: string) => string} */
export function instancePath(app, id) {
    return `${encodeURIComponent(app)}/${encodeURIComponent(id)}`;
}

/** @type {(method: string, path: string) => Promise<any>} */
export async function call(method, path) {
    const limit = new AbortController();
    const timer = setTimeout(() => limit.abort(), method === 'GET' ? READ_TIMEOUT_MS : WRITE_TIMEOUT_MS);
    let response, body;
    try {
        const headers = {Accept: 'application/json'};
        response = await fetch(new URL(path, root), {method, headers, cache: 'no-store', signal: limit.signal});
        noteClock(response);
        const text = await response.text();
        body = text ? JSON.parse(text) : null;
    } catch {
        const foreign = response && `Something else answered in its place, with HTTP ${response.status}.`;
        throw new Unreachable(limit.signal.aborted ? 'It does not answer.' : foreign || 'It cannot be reached.');
    } finally {
        clearTimeout(timer);
    }
    if (!response.ok)
        throw new Refusal(response.status, body?.error || `The answer was HTTP ${response.status}.`);
    return body;
}

/**
 * @param {string} path
 * @param {Query} [query]
 */
export function get(path, query = {}) {
    return call('GET', `muster/v1/${path}${queryString(query)}`);
}

/** @param {unknown} error */
export function isMissing(error) {
    return error instanceof Refusal && error.status === 404;
}

/** @param {unknown} error */
export function messageOf(error) {
    const text = error instanceof Error ? error.message : String(error);
    return text.charAt(0).toUpperCase() + text.slice(1) + (text.endsWith('.') ? '' : '.');
}
