// Lists of instances: one application's, or the results of a search. The node filters and pages them.
import {actionButtons} from './actions.js';
import {get} from './api.js';
import {h} from './dom.js';
import {historyCard} from './history.js';
import {badge, blank, columns, heading, heartbeat, instanceLink, link, pager, statusBadge, table} from './parts.js';
import {href} from './routes.js';
import {condition, total} from './summary.js';
import {number, occurring, STATUSES} from './words.js';

/** @param {Instance} instance */
function address({host, port, securePort}) {
    const name = host.includes(':') && !host.startsWith('[') ? `[${host}]` : host;
    return securePort || port ? `${name}:${securePort || port}` : name;
}

/**
 * Shows why an instance was found, when that was by its metadata.
 * @param {Instance} instance
 * @param {string} [search]
 * @returns {Child}
 */
function matchingMetadata({metadata}, search) {
    const matches = (/** @type {string} */ text) => search && text.toUpperCase().includes(search.toUpperCase());
    const pairs = Object.entries(metadata).filter(pair => pair.some(matches)).slice(0, 3);
    return pairs.map(([name, value]) => h('mark', `${name}=${value}`));
}

/** @type {(instances: Instance[], query: Query) => Element} */
function instanceTable(instances, {app, q}) {
    const identity = (/** @type {Instance} */ each) => [instanceLink(each), h('div.hint', address(each)),
        matchingMetadata(each, q || '')];
    return table(instances, each => JSON.stringify([each.app, each.id]), [
        ['Instance', 'lead', identity],
        ['Status', 'plain', each => statusBadge(each.status)],
        !app && ['Application', 'text', each => link(each.app, href(['apps', each.app]))],
        instances.some(each => each.metadata.version) && ['Version', 'text', each => each.metadata.version],
        instances.some(each => each.zone) && ['Zone', 'text', each => each.zone],
        ['Heartbeat', 'figure', heartbeat],
        ['Actions', 'actions', actionButtons],
    ]);
}

/**
 * Counts are of all instances, so they are left out while anything but the status narrows the list.
 * @type {(route: Route, all: {statuses: Counts, instances: number}) => Element}
 */
function statusFilter({path, query}, {statuses, instances}) {
    const counted = Object.keys(query).every(name => name === 'status' || name === 'after');
    const choices = [{status: '', label: 'All', count: instances}, ...occurring(statuses)];
    const chosen = Object.entries(STATUSES).find(([status]) => status === query.status);
    if (chosen && !choices.some(({status}) => status === query.status))
        choices.push({status: query.status, label: chosen[1].label, count: 0});
    const tabs = choices.map(({status, label, count}) => h('a', [label, counted && h('small', ` ${number(count)}`)], {
        'href': href(path, {...query, status, after: null}),
        'aria-current': status === (query.status || '') && 'true',
        'data-key': status,
    }));
    return h('nav.filter', tabs, {'aria-label': 'Filter by status'});
}

/**
 * @param {Route} route
 * @param {Application[]} apps
 * @param {string} [app]
 */
async function instanceList(route, apps, app) {
    const query = {...route.query, app: app || route.query.app, limit: '100'};
    const {instances, next} = await get('instances', query);
    const list = instances.length > 0 ? instanceTable(instances, query) : blank('No instance matches.');
    return h('section.card', [statusFilter(route, total(apps)), list, pager(route, next)], {'aria-label': 'Instances'});
}

/** @type {(route: Route, summary: Summary) => Promise<View>} */
export async function searchView(route, {apps}) {
    const terms =
        Object.entries(route.query).filter(([name]) => name !== 'status' && name !== 'after').map(([name,
            value]) => name === 'q' ? `“${value}”` : `${name}=${value}`);
    const title = terms.length > 0 ? `Instances with ${terms.join(' and ')}` : 'Instances';
    return {title, content: [heading(title, {}), await instanceList(route, apps)]};
}

/** @type {(route: Route, summary: Summary) => Promise<View>} */
export async function applicationView(route, {apps}) {
    const name = route.path[1].toUpperCase();
    const app = apps.find(each => each.name === name) || {name, statuses: {}, instances: 0};
    const [list, changes] = await Promise.all([instanceList(route, [app], name), historyCard('History', {app: name})]);
    const beside =
        app.instances > 0 ? badge(condition(app).label, condition(app).tone) : badge('Not registered', 'bad');
    return {title: name, content: [heading(name, {above: link('Overview', href([])), beside}), columns(list, changes)]};
}
