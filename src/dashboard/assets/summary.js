// What every view needs: the node's state, and the applications in the order of their trouble.
import {get, now} from './api.js';

// An application with no instance drops out of the registry, just when it most needs to be seen.
const EMPTIED_SHOWN_MS = 15 * 60000;
const EMPTIED_MAX = 100;

/** @type {{cursor: string|null, apps: Application[]}} */
let known = {cursor: null, apps: []};

/**
 * @param {Application} app
 * @returns {{rank: number, label: string, tone: Tone}}
 */
export function condition({statuses, instances}) {
    if (!statuses.UP)
        return {rank: 0, label: instances > 0 ? 'None up' : 'Gone', tone: 'bad'};
    if (statuses.DOWN || statuses.UNKNOWN)
        return {rank: 1, label: 'Degraded', tone: 'warn'};
    if (statuses.STARTING)
        return {rank: 2, label: 'Starting', tone: 'busy'};
    if (statuses.OUT_OF_SERVICE)
        return {rank: 3, label: 'Partly drained', tone: 'quiet'};
    return {rank: 4, label: 'All up', tone: 'good'};
}

/** @param {Application} app */
export function isTroubled(app) {
    return condition(app).rank <= 1;
}

/** @param {Application[]} apps */
export function total(apps) {
    /** @type {Counts} */
    const statuses = {};
    for (const app of apps)
        for (const status of /** @type {Status[]} */ (Object.keys(app.statuses)))
            statuses[status] = (statuses[status] || 0) + (app.statuses[status] || 0);
    return {statuses, instances: apps.reduce((sum, app) => sum + app.instances, 0)};
}

async function listApps() {
    /** @type {Application[]} */
    const apps = [];
    let after = '';
    do {
        const page = await get('apps', {limit: '10000', after});
        apps.push(...page.apps);
        after = page.next;
    } while (after);
    return apps;
}

/** @param {Application[]} listed */
function withEmptied(listed) {
    const names = new Set(listed.map(app => app.name));
    const emptied = known.apps.filter(app => !names.has(app.name))
                        .map(app => ({name: app.name, statuses: {}, instances: 0, emptied: app.emptied || now()}));
    return [...emptied.sort((a, b) => b.emptied - a.emptied).slice(0, EMPTIED_MAX), ...listed];
}

/** @returns {Promise<Summary>} */
export async function loadSummary() {
    /** @type {Cluster} */
    const cluster = await get('cluster');
    if (!cluster.node.ready)
        return {cluster, apps: [], cursor: null};
    // The cursor is taken before anything is read, so that no change falls between reading and watching.
    const {cursor} = await get('watch');
    if (cursor !== known.cursor)
        known = {cursor, apps: withEmptied(await listApps()).sort((a, b) => condition(a).rank - condition(b).rank)};
    return {cluster, cursor, apps: known.apps.filter(app => !app.emptied || now() - app.emptied < EMPTIED_SHOWN_MS)};
}
