// Draws the view that the URL names, and again whenever the registry changes. The page never holds the registry:
// a watch only wakes it, and it reads again what is on the screen.
import {listenForActions} from './actions.js';
import {get, LoggedOut, messageOf, Refusal} from './api.js';
import {callersView} from './callers.js';
import {checksView} from './checks.js';
import {clusterView} from './cluster.js';
import {draftView} from './draft.js';
import {showLive, showLoggedOut, showLost, showSections} from './frame.js';
import {historyView} from './history.js';
import {instanceView} from './instance.js';
import {applicationView, searchView} from './instances.js';
import {overview} from './overview.js';
import {link, messageView} from './parts.js';
import {currentVisit, isShown, show} from './place.js';
import {currentRoute, href} from './routes.js';
import {ruleView} from './rules.js';
import {listenForSearches} from './search.js';
import {loadSummary} from './summary.js';

// Heartbeats, peers and tasks wake no watcher, so they are read this often.
const QUIET_MS = 2000;
const HIDDEN_MS = 30000;
// Between refreshes the page rests several times as long as one took, so a storm of changes costs the node little.
const REST = {
    least: 250,
    factor: 3,
    most: 5000
};

let newestRefresh = 0;
// From then on nothing is asked: each request would count as a failed login.
let loggedOut = false;

/** @type {[string, (route: Route, summary: Summary) => Promise<View>][]} */
const SECTIONS = [
    ['instances', searchView],
    ['callers', callersView],
    ['checks', checksView],
    ['rules', ruleView],
    ['new-rule', draftView],
    ['history', historyView],
];

/** @type {(route: Route, summary: Summary) => Promise<View>|View} */
function chooseView(route, summary) {
    const [section = 'apps', app, id] = route.path;
    if (section === 'cluster')
        return clusterView(route, summary);
    if (!summary.cluster.node.ready)
        return messageView(
            'Starting', ['The registry appears once it is here. ', link('See the peers', href(['cluster']))]);
    if (section === 'apps')
        return id ? instanceView(route, summary) : app ? applicationView(route, summary) : overview(route, summary);
    const view = new Map(SECTIONS).get(section);
    return view ? view(route, summary) : messageView('No such page', link('Go to the overview', href([])));
}

/** @type {(route: Route, summary: Summary) => Promise<View>} */
async function loadView(route, summary) {
    try {
        return await chooseView(route, summary);
    } catch (error) {
        if (!(error instanceof Refusal))
            throw error;
        return messageView('This cannot be shown', messageOf(error));
    }
}

/** @param {unknown} error */
function showFailure(error) {
    loggedOut ||= error instanceof LoggedOut;
    if (loggedOut)
        showLoggedOut();
    else
        showLost(error);
}

/** Returns the cursor to watch from, if there is one. Of refreshes that overlap, only the newest is drawn. */
async function refresh() {
    const mine = ++newestRefresh, visit = currentVisit(), route = currentRoute();
    try {
        if (loggedOut)
            throw new LoggedOut();
        const summary = await loadSummary();
        const view = await loadView(route, summary);
        if (mine === newestRefresh) {
            show(visit, view.content);
            showLive(route, summary, view.title);
        }
        return summary.cursor;
    } catch (error) {
        if (mine === newestRefresh) {
            showFailure(error);
            if (!isShown(visit)) {
                showSections(route);
                show(visit,
                    messageView('Not loaded',
                        loggedOut ? 'Log in to see this view.' : 'This view appears once the node answers.')
                        .content);
            }
        }
        return null;
    }
}

/**
 * Ends early when the tab is shown or hidden.
 * @param {number} ms
 */
function rest(ms) {
    const over = new AbortController();
    document.addEventListener('visibilitychange', () => over.abort(), {signal: over.signal});
    setTimeout(() => over.abort(), ms);
    return new Promise(resolve => over.signal.addEventListener('abort', resolve));
}

/** @param {string|null} cursor */
async function nextChange(cursor) {
    // A browser has six connections to a host for all its tabs, so a hidden one must not hold any.
    if (document.hidden || !cursor)
        return rest(document.hidden ? HIDDEN_MS : QUIET_MS);
    try {
        await get('watch', {cursor, wait: `${QUIET_MS}ms`});
    } catch (error) {
        if (!(error instanceof Refusal))
            showFailure(error);
        else if (error.status !== 410)
            await rest(QUIET_MS);
    }
}

async function follow() {
    while (!loggedOut) {
        const began = performance.now();
        const cursor = await refresh();
        await rest(Math.min(REST.most, Math.max(REST.least, REST.factor * (performance.now() - began))));
        await nextChange(cursor);
    }
}

showSections(currentRoute());
listenForSearches(refresh);
listenForActions(refresh);
addEventListener('hashchange', refresh);
follow();
