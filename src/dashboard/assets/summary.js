// What every view needs: the node's state, who is logged in, and the applications in the order of their trouble.
import {get, now, queryString, whoami} from './api.js';

// An application with no instance drops out of the registry, just when it most needs to be seen. One whose last
// instance signed off may have been retired on purpose.
const GONE_MS = {
    evicted: 24 * 3600000,
    cancelled: 3600000
};
const REUSE_MS = 4000;

/** @type {{cursor: string|null, until: number, replies: Map<string, any>}} */
let kept = {cursor: null, until: 0, replies: new Map()};

/**
 * Like `get`, for what costs the node a walk through the registry: a reply serves until the next change, or a few
 * seconds.
 * @param {string} path
 * @param {Query} [query]
 */
export async function getRecent(path, query = {}) {
    const {replies} = kept, key = path + queryString(query);
    if (!replies.has(key))
        replies.set(key, await get(path, query));
    return replies.get(key);
}

/**
 * @param {Application} app
 * @returns {{rank: number, label: string, tone: Tone}}
 */
export function condition({statuses, instances, late}) {
    if (instances === 0)
        return {rank: 0, label: 'Gone', tone: 'bad'};
    if (!statuses.UP)
        return {rank: 1, label: 'None up', tone: 'bad'};
    if (statuses.DOWN || statuses.UNKNOWN)
        return {rank: 2, label: 'Degraded', tone: 'warn'};
    if (late)
        return {rank: 3, label: 'Late', tone: 'warn'};
    if (statuses.STARTING)
        return {rank: 4, label: 'Starting', tone: 'busy'};
    if (statuses.OUT_OF_SERVICE)
        return {rank: 5, label: 'Partly drained', tone: 'quiet'};
    return {rank: 6, label: 'All up', tone: 'good'};
}

/** @param {Application} app */
export function isTroubled(app) {
    return condition(app).rank <= 3;
}

async function listApps() {
    /** @type {Application[]} */
    const apps = [];
    let after = '';
    do {
        const page = await getRecent('apps', {limit: '10000', after});
        apps.push(...page.apps);
        after = page.next;
    } while (after);
    return apps;
}

/** @returns {Promise<Application[]>} */
async function listGone() {
    /** @type {{events: Change[]}} */
    const {events} = await getRecent('departures', {'whole-apps': 'true', 'since': `${GONE_MS.evicted}ms`});
    return events.filter(({type, time}) => type === 'evicted' || now() - time < GONE_MS.cancelled)
        .map(departure => ({name: departure.app || '', statuses: {}, instances: 0, departure}));
}

/** @returns {Promise<Summary>} */
export async function loadSummary() {
    /** @type {[Cluster, Identity]} */
    const [cluster, identity] = await Promise.all([get('cluster'), whoami()]);
    if (!cluster.node.ready)
        return {cluster, identity, apps: [], late: null, cursor: null};
    // The cursor is taken before anything is read, so that no change falls between reading and watching.
    const {cursor} = await get('watch');
    if (cursor !== kept.cursor || performance.now() > kept.until)
        kept = {cursor, until: performance.now() + REUSE_MS, replies: new Map()};

    /** @type {[Application[], Application[], Census|null]} */
    const [gone, listed, late] = await Promise.all([
        listGone(),
        listApps(),
        cluster.guard.late > 0 ? getRecent('counts', {late: 'true', by: 'app,host,zone', limit: '1000'}) : null,
    ]);
    const names = new Set(listed.map(app => app.name));
    const lateIn = new Map(late?.by[0].values.map(({value, instances}) => [value, instances]));
    const apps =
        [...gone.filter(app => !names.has(app.name)), ...listed.map(app => ({...app, late: lateIn.get(app.name)}))];
    return {cluster, identity, cursor, late, apps: apps.sort((a, b) => condition(a).rank - condition(b).rank)};
}
