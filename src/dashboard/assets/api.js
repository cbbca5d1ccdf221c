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

/** The login is missing, or no longer holds. */
export class LoggedOut extends Error {}

let clockOffset = 0;
let mayLogIn = false;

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

/**
 * A space becomes %20, so that a plus sign can stand for itself.
 * @param {Query} query
 */
export function queryString(query) {
    const pairs = Object.entries(query).flatMap(([name, value]) => value ? [[name, value]] : []);
    return pairs.length > 0 ? `?${new URLSearchParams(pairs)}`.replaceAll('+', '%20') : '';
}

/** @type {(name: string, query: Query) => string} */
export function rulePath(name, query) {
    return `muster/v1/rules/${encodeURIComponent(name)}${queryString(query)}`;
}

/** @type {(app: string, id: string) => string} */
export function instancePath(app, id) {
    return `${encodeURIComponent(app)}/${encodeURIComponent(id)}`;
}

/** @type {(path: string, options: RequestInit, limitMs: number) => Promise<[Response, string]>} */
async function exchange(path, options, limitMs) {
    const limit = new AbortController(), {signal} = limit;
    const timer = setTimeout(() => limit.abort(), limitMs);
    try {
        const response = await fetch(new URL(path, root), {...options, cache: 'no-store', signal});
        noteClock(response);
        return [response, await response.text()];
    } catch {
        throw new Unreachable(signal.aborted ? 'The node does not answer.' : 'The node cannot be reached.');
    } finally {
        clearTimeout(timer);
    }
}

/**
 * Undefined if it is no JSON, and so not the node's.
 * @param {string} text
 */
function parse(text) {
    try {
        return text ? JSON.parse(text) : null;
    } catch {
        return undefined;
    }
}

/** @type {(exchanged: [Response, string]) => any} */
function readReply([{ok, status}, text]) {
    const body = parse(text);
    if (status === 401)
        throw new LoggedOut('The login was not accepted. Log in again.');
    // Only a proxy gives 502 or 504, whatever its body looks like.
    if (body === undefined || status === 502 || status === 504 || (status >= 500 && !body?.error))
        throw new Unreachable(`Something else answered in the node’s place, with HTTP ${status}.`);
    if (!ok)
        throw new Refusal(status, body?.error || `The answer was HTTP ${status}.`);
    return body;
}

/** Has the browser ask for a login, and send it with the page's reads from then on. */
export async function logIn() {
    readReply(await exchange('muster/v1/whoami?login=true', {}, WRITE_TIMEOUT_MS));
}

/** @type {(method: string, path: string, body?: object) => Promise<any>} */
export async function call(method, path, body = undefined) {
    const options = {method, headers: {'Accept': 'application/json', 'Content-Type': 'application/json'}};
    const reply = readReply(await exchange(path, {...options, body: JSON.stringify(body)}, WRITE_TIMEOUT_MS));
    // This write has brought up the prompt, but the browser sends that login only along the same path.
    if (mayLogIn)
        await logIn().catch(() => {});
    return reply;
}

/**
 * @param {string} path
 * @param {Query} [query]
 */
export async function get(path, query = {}) {
    // With this header an outdated password gets a plain 401, and not the browser's prompt.
    const headers = {'Accept': 'application/json', 'X-Requested-With': 'XMLHttpRequest'};
    return readReply(await exchange(`muster/v1/${path}${queryString(query)}`, {headers}, READ_TIMEOUT_MS));
}

/** @returns {Promise<Identity>} */
export async function whoami() {
    const identity = await get('whoami');
    mayLogIn = !identity.user && !identity.mayWrite;
    return identity;
}

/** @param {unknown} error */
export function isMissing(error) {
    return error instanceof Refusal && error.status === 404;
}

/** @type {(reply: Promise<any>) => Promise<any>} */
export function orNull(reply) {
    return reply.catch(error => isMissing(error) ? null : Promise.reject(error));
}

/** @type {(app: string, id: string) => Promise<FullInstance|null>} */
export function loadInstance(app, id) {
    return orNull(get(`instances/${instancePath(app, id)}`));
}

/** @param {unknown} error */
export function messageOf(error) {
    const text = error instanceof Error ? error.message : String(error);
    return text.charAt(0).toUpperCase() + text.slice(1) + (text.endsWith('.') ? '' : '.');
}
